// Package operatorcmd has the commands that run, install and uninstall the operator.
package operatorcmd

import (
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
)

// Commands returns `operator`.
func Commands(env *app.Env) []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Install, run or remove the operator",
		Long: `The operator keeps a cluster at what its Package objects say, and follows new
versions within their constraints. It can be added or taken away at any time:
nothing is reinstalled.`,
		GroupID: app.GroupClusters,
	}
	cmd.AddCommand(newInstallCmd(env), newUninstallCmd(env), NewRunCmd(env), newChartCmd(env))
	return []*cobra.Command{cmd}
}
