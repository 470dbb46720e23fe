// Package pkgcmd has the commands that plan, change and list packages.
package pkgcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install"
	"github.com/kubepkg/kubepkg/internal/install/sources"
)

// Commands returns them all.
func Commands(env *app.Env) []*cobra.Command {
	return []*cobra.Command{
		newPlanCmd(env), newInstallCmd(env), newUpgradeCmd(env), newApplyCmd(env), newDiffCmd(env), newTemplateCmd(env), newRemoveCmd(env), newRollbackCmd(env), newAdoptCmd(env),
		newHoldCmd(env), newUnholdCmd(env), newApproveCmd(env),
		newListCmd(env), newAuditCmd(env), newStatusCmd(env), newGetCmd(env), newTestCmd(env), newHistoryCmd(env), newWhyCmd(env), newGraphCmd(env),
	}
}

// openEngine returns an engine and what releases it. named is nil for a command that takes no chart.
func openEngine(ctx context.Context, env *app.Env, flags *app.SourceFlags, named *app.ChartFlags, withCluster bool, amend ...func(*sources.Options)) (*install.Engine, func(), error) {
	flags.TakesCharts = true
	set, err := env.Sources(ctx, flags, withCluster, amend...)
	if err != nil {
		return nil, nil, err
	}
	charts, err := env.Charts(set, flags, named)
	if err != nil {
		return nil, nil, err
	}
	engine := &install.Engine{Sources: set, Charts: charts}
	if withCluster {
		engine.Store, _ = env.Store() // The sources have just used it.
	}
	return engine, set.Close, nil
}
