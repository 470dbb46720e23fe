package pkgcmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/charttest"
)

func newTestCmd(env *app.Env) *cobra.Command {
	var format app.Format
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "test NAME",
		Short: "Run the tests of a package's charts, and show their logs",
		Long: `Run the test hooks of a package's charts, and show their logs with secrets blanked.
A chart's tests run in order, and stop at the first that fails.`,
		Example:           "  kubepkg test shop\n  kubepkg test shop --timeout 15m -o json",
		GroupID:           app.GroupInspect,
		Args:              onePackage,
		ValidArgsFunction: env.CompleteInstalled,
		RunE: func(cmd *cobra.Command, args []string) error {
			if timeout <= 0 {
				return app.Usagef("--timeout must be above zero")
			}
			p, err := findInstalled(cmd.Context(), env, args[0])
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), timeout, fmt.Errorf("timed out after %s", timeout))
			defer cancel()
			results := []charttest.Result{}
			failure := charttest.Run(ctx, p.store, p.state.Settings, p.record, func(result charttest.Result) {
				if results = append(results, result); format == "" {
					printResult(env.Out, result)
				}
			})
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				failure = hint.With(failure, "give the tests more time with --timeout")
			}
			if len(results) == 0 && failure == nil {
				env.Infof("The charts of %s have no tests.", args[0])
			}
			return errors.Join(failure, app.Report(env, format, results, func() {}))
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long all tests may take")
	app.AddOutput(cmd, &format)
	app.AcceptYes(cmd)
	return cmd
}

func printResult(out *ui.Stream, result charttest.Result) {
	verdict := out.Paint(ui.Green, "passed")
	if !result.Passed {
		verdict = out.Paint(ui.Red, "failed")
	}
	out.Printf("%s  %s\n", verdict, ui.Line(result.Object))
	for _, log := range result.Logs {
		out.Printf("  log of container %s in pod %s:\n%s\n", ui.Line(log.Container), ui.Line(log.Pod), ui.Indent(log.Text, "  | "))
	}
}
