package pkgcmd

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
)

func newRollbackCmd(env *app.Env) *cobra.Command {
	var sources app.SourceFlags
	var request intent.Rollback
	changer := &changer{env: env, yes: true}
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Return a package to an earlier revision, and hold it there",
		Long: `Return a package to an earlier revision, without asking. It needs no repository
and no chart, unless packages that it requires must go back with it.
The package stays there until upgrade, or a change to its Package or its source.`,
		Example: `  kubepkg rollback shop
  kubepkg rollback shop --to 3 --force`,
		GroupID:           app.GroupPackages,
		Args:              onePackageAndNoRevision,
		ValidArgsFunction: env.CompleteInstalled,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("to") && request.To < 1 {
				return app.Usagef("--to takes a revision's number, from 1")
			}
			ctx := cmd.Context()
			request.Name = args[0]
			engine, done, err := openEngine(ctx, env, &sources, nil, true)
			if err != nil {
				return err
			}
			defer done()
			_, err = changer.run(ctx, engine, func() (*plan.Plan, error) { return engine.PlanRollback(ctx, request) })
			return err
		},
	}
	sources.RegistryFlags.Add(cmd)
	changer.addRunFlags(cmd)
	changer.addDryRun(cmd)
	addDiff(cmd, &changer.diff)
	app.AcceptYes(cmd)
	addDeleteData(cmd, &request.Disposal)
	addNoHooks(cmd, &request.Options)
	addReplace(cmd, &request.Options)
	addWait(cmd, &request.Options.Wait, "`when` to wait for the objects this once: before-hooks, after-hooks or never")
	cmd.Flags().Int64Var(&request.To, "to", 0, "the `number` of the revision to return to (default the previous good one)")
	cmd.Flags().BoolVar(&request.Force, "force", false, "roll back even from a version that is not rollback-safe, or if that breaks a dependent package")
	return cmd
}

// onePackageAndNoRevision is onePackage, with a hint for those who name the revision as Helm has them do.
func onePackageAndNoRevision(cmd *cobra.Command, args []string) error {
	err := onePackage(cmd, args)
	if len(args) != 2 {
		return err
	}
	if revision, notNumber := strconv.Atoi(args[1]); notNumber == nil {
		return hint.With(err, "name the revision with --to, as in `kubepkg rollback %s --to %d`", hint.Word(args[0]), revision)
	}
	return err
}
