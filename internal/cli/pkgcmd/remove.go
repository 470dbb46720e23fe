package pkgcmd

import (
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install"
)

func newRemoveCmd(env *app.Env) *cobra.Command {
	var sources app.SourceFlags
	var request install.Request
	changer := &changer{env: env}
	cmd := &cobra.Command{
		Use:     "remove NAME...",
		Aliases: []string{"uninstall"},
		Short:   "Remove packages that nothing else needs",
		Long: `Remove packages, each before those it needs. Their CRDs and custom resources stay,
unless the Package says crdPolicy: Delete. No repository is needed.`,
		Example: `  kubepkg remove shop --autoremove
  kubepkg remove --autoremove`,
		GroupID:           app.GroupPackages,
		ValidArgsFunction: env.CompleteInstalled,
		Args: func(cmd *cobra.Command, names []string) error {
			if request.Autoremove {
				return nil
			}
			return needsPackages(cmd, names)
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			request.Remove = names
			return changer.meet(cmd.Context(), &sources, request)
		},
	}
	sources.RegistryFlags.Add(cmd)
	changer.addFlags(cmd)
	changer.addDiff(cmd)
	cmd.Flags().BoolVar(&request.Autoremove, "autoremove", false, "also remove the dependencies that nothing needs any more")
	return cmd
}

func newRollbackCmd(env *app.Env) *cobra.Command {
	var sources app.SourceFlags
	var request install.Rollback
	changer := &changer{env: env}
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Return a package to an earlier revision, and hold it there",
		Long: `Return a package to an earlier revision, without asking. It needs no repository
and no chart. The package stays there until upgrade, or a change to its Package.`,
		Example: `  kubepkg rollback shop
  kubepkg rollback shop --to 3 --force`,
		GroupID:           app.GroupPackages,
		Args:              onePackage,
		ValidArgsFunction: env.CompleteInstalled,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("to") && request.To < 1 {
				return app.Usagef("--to takes a revision's number, from 1")
			}
			ctx := cmd.Context()
			request.Name, changer.yes = args[0], true
			engine, done, err := openEngine(ctx, env, &sources, true)
			if err != nil {
				return err
			}
			defer done()
			_, err = changer.run(ctx, engine, func() (*install.Plan, error) { return engine.PlanRollback(ctx, request) })
			return err
		},
	}
	sources.RegistryFlags.Add(cmd)
	changer.addFlags(cmd)
	_ = cmd.Flags().MarkHidden("yes") // Scripts pass it to every command that changes something.
	cmd.Flags().Int64Var(&request.To, "to", 0, "the `number` of the revision to return to (default the previous good one)")
	cmd.Flags().BoolVar(&request.Force, "force", false, "leave a version that is not rollback-safe, or break a dependent")
	return cmd
}
