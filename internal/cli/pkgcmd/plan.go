package pkgcmd

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
)

func newPlanCmd(env *app.Env) *cobra.Command {
	var (
		flags                     planFlags
		named                     wantFlags
		format                    app.Format
		save                      string
		diff, exitCode, noCluster bool
	)
	cmd := &cobra.Command{
		Use:   "plan (NAME | CHART)[@CONSTRAINT]...",
		Short: "Show what install would do",
		Long: `Show what install would do, and change nothing. Every chart that changes is
rendered and tried on the server, so a plan that passes should apply.`,
		Example: `  kubepkg plan shop --diff
  kubepkg plan shop@~2.1 --set replicas=3 --save shop.plan
  kubepkg plan shop --no-cluster --repo ./sources --allow-unsigned`,
		GroupID:           app.GroupPackages,
		Args:              needsPackages,
		ValidArgsFunction: env.CompletePackages(&flags.sources),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx, request := cmd.Context(), flags.request()
			if request.Wants, err = named.wants(args); err != nil {
				return err
			}
			flags.sources.OnlyCharts = len(request.Wants) == 0 && !cmd.Flags().Changed("needs")
			engine, done, err := openEngine(ctx, env, &flags.sources, &named.charts, !noCluster)
			if err != nil {
				return err
			}
			defer done()
			engine.Whole = save == ""
			planned, err := engine.Plan(ctx, request)
			if err != nil {
				return err
			}
			if err := show(ctx, env, planned, format, diff); err != nil {
				return err
			}
			if save != "" {
				saved, err := planned.Save(ctx, engine.Store)
				if err != nil {
					return err
				}
				data, err := json.MarshalIndent(saved, "", "  ")
				if err == nil {
					err = atomicfile.Write(save, append(data, '\n'), 0o600)
				}
				if err != nil {
					return fmt.Errorf("save the plan: %w", err)
				}
				env.Infof("Saved the plan. Apply it with `kubepkg apply %s`.", save)
			}
			if save != "" && len(planned.Steps) > 0 {
				env.Warn("the saved plan has only the first step; make the next one once that is applied")
			}
			if exitCode && !planned.Empty() {
				return app.ErrDifferences
			}
			return nil
		},
	}
	flags.add(cmd)
	flags.addKept(cmd)
	named.add(cmd)
	app.AddOutput(cmd, &format)
	addDiff(cmd, &diff)
	cmd.Flags().StringVar(&save, "save", "", "write the plan to a `file` for apply")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with status 3 if the plan changes anything")
	cmd.Flags().BoolVar(&noCluster, "no-cluster", false, "solve for an empty cluster from the index alone, and render no chart")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"diff", "save", "strict-permissions", "delete-data", "no-hooks", "replace", "skip-dry-run", "rerender", "wait", "pre-pull", "rewrite-images", "image-pull-secret"} {
			if noCluster && cmd.Flags().Changed(name) {
				return app.Usagef("--%s needs a cluster, so it cannot go with --no-cluster", name)
			}
		}
		return nil
	}
	return cmd
}
