package pkgcmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install"
)

func newApproveCmd(env *app.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve NAME[@VERSION]",
		Short: "Let the operator upgrade a package whose upgrade.mode is Manual",
		Long: `Let the operator upgrade a package to the version that waits, or to the one that is
named. The approval holds for that version only. It also gives an upgrade that has
used up its attempts as many again.`,
		Example:           "  kubepkg approve postgres@16.4.0",
		GroupID:           app.GroupPackages,
		Args:              onePackage,
		ValidArgsFunction: env.CompleteInstalled,
		RunE: func(cmd *cobra.Command, args []string) error {
			name, version, err := app.ParseRequest(args[0])
			if err != nil {
				return err
			}
			engine, done, err := openEngine(cmd.Context(), env, &app.SourceFlags{}, nil, true)
			if err != nil {
				return err
			}
			defer done()
			approval, err := install.Approve(cmd.Context(), engine.Store, engine.Sources, name, version)
			if err != nil {
				return err
			}
			env.Out.Printf("Approved %s %s.\n", name, versionText(approval.Version))
			if wait, _ := approval.Package.Spec.Window().UntilOpen(time.Now()); wait > 0 {
				env.Infof("Its upgrade window opens at %s; `kubepkg upgrade %s` does not wait for that.", time.Now().Add(wait).Round(time.Minute).UTC().Format(time.RFC3339), name)
			}
			if approval.NoOperator {
				env.Warn(fmt.Sprintf("no operator runs, so nothing moves until one does; `kubepkg upgrade %s` needs none", name))
			}
			return nil
		},
	}
	app.AcceptYes(cmd)
	return cmd
}
