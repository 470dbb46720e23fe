// Package checkcmd has the commands that examine what is installed: drift and check.
package checkcmd

import (
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/inspect"
	"github.com/kubepkg/kubepkg/internal/install/kube/kubeversion"
	"github.com/kubepkg/kubepkg/internal/platform"
)

// Commands returns them all.
func Commands(env *app.Env) []*cobra.Command {
	return []*cobra.Command{newDriftCmd(env), newCheckCmd(env)}
}

type checkView struct {
	KubeVersion string             `json:"kubeVersion"`
	Problems    []inspect.Breakage `json:"problems"`
}

func newCheckCmd(env *app.Env) *cobra.Command {
	var (
		format   app.Format
		flags    app.SourceFlags
		wanted   string
		exitCode bool
	)
	cmd := &cobra.Command{
		Use:   "check --kube-version VERSION",
		Short: "Show what a Kubernetes version would break, and the fix",
		Long: "Check lists the installed objects whose APIs a Kubernetes version removes, and the charts whose\n" +
			"kubeVersion excludes it. For each it names the nearest available version that does not have the problem.",
		Example: "  kubepkg check --kube-version 1.36\n  kubepkg check --kube-version 1.36 --exit-code -o json",
		GroupID: app.GroupInspect,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wanted == "" {
				return app.Usagef("check needs --kube-version, such as --kube-version 1.36")
			}
			target, err := kubeversion.Parse(wanted)
			if err != nil {
				return app.Usagef("--kube-version: %w", err)
			}
			set, err := env.Sources(cmd.Context(), &flags, true)
			if err != nil {
				return err
			}
			defer set.Close()
			from, err := env.Store()
			if err != nil {
				return err
			}
			broken, warnings, err := inspect.Forecast(cmd.Context(), from, platform.New(set, platform.Options{}), target)
			if err != nil {
				return err
			}
			for _, warning := range warnings {
				env.Warn(warning)
			}
			view := checkView{KubeVersion: wanted, Problems: append([]inspect.Breakage{}, broken...)}
			if err := app.Report(env, format, view, func() { printCheck(env.Out, view) }); err != nil || !exitCode || len(broken) == 0 {
				return err
			}
			return app.ErrDifferences
		},
	}
	cmd.Flags().StringVar(&wanted, "kube-version", "", "the Kubernetes `version` to check against, such as 1.36")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with status 3 if anything would break")
	flags.Add(cmd)
	app.AddOutput(cmd, &format)
	return cmd
}

func printCheck(out *ui.Stream, view checkView) {
	if len(view.Problems) == 0 {
		out.Printf("Nothing that is installed breaks on Kubernetes %s.\n", ui.Line(view.KubeVersion))
		return
	}
	for i, problem := range view.Problems {
		if i == 0 || view.Problems[i-1].Package != problem.Package {
			out.Printf("%s %s\n", out.Paint(ui.Bold, problem.Package), ui.Line(problem.Version))
		}
		out.Printf("  %s\n", ui.Line(problem.String()))
		if problem.MendedBy == "" {
			out.Printf("    %s\n", out.Paint(ui.Red, "no available version fixes it"))
		} else {
			out.Printf("    %s%s\n", out.Paint(ui.Green, "fixed in "+problem.MendedBy), ui.Line(out.Advice(": "+problem.Command)))
		}
	}
	out.Printf("\n%s on Kubernetes %s.\n", ui.Count(len(view.Problems), "problem"), ui.Line(view.KubeVersion))
}
