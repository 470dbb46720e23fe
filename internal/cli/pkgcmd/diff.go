package pkgcmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
)

func newDiffCmd(env *app.Env) *cobra.Command {
	var (
		wanted             desired
		format             app.Format
		markdown, exitCode bool
	)
	cmd := &cobra.Command{
		Use:   "diff [-f FILE_OR_DIR]",
		Short: "Show what apply would do, object by object",
		Long: `Show what apply would do with a platform file or with manifests, and write nothing, not even
the lock. It needs only the right to read, and names the checks that it could not make.`,
		Example: `  kubepkg diff --env production --prune
  kubepkg diff --env production --locked -o markdown > comment.md`,
		GroupID: app.GroupPlatform,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("diff takes no argument: name a file with -f, or a package of the platform with --only")
			}
			return wanted.checkUsage(cmd)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			opened, err := wanted.open(ctx, env, true)
			if err != nil {
				return err
			}
			defer opened.close()
			opened.engine.Whole = true
			planned, err := opened.plan()
			switch {
			case err != nil:
			case markdown:
				var view planView
				if view, err = planViewOf(ctx, env, planned, true); err == nil {
					env.Out.Printf("%s", markdownOf(opened.title, headline(planned, view), besides(planned), view))
				}
			default:
				err = show(ctx, env, planned, format, true)
			}
			if err == nil && exitCode && !planned.Empty() {
				return app.ErrDifferences
			}
			return err
		},
	}
	wanted.add(cmd)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with status 3 if apply would change anything")
	cmd.Flags().FuncP("output", "o", "print this `format` instead of text: json, yaml, or markdown for a pull request", func(text string) error {
		if markdown = text == "markdown"; !markdown && format.Set(text) != nil {
			return errors.New("use json, yaml or markdown")
		}
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml", "markdown"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
