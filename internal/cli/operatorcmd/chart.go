package operatorcmd

import (
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/operator/deploy"
	"github.com/kubepkg/kubepkg/internal/version"
)

func newChartCmd(env *app.Env) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "chart",
		Short: "Write the operator's chart, for helm or a GitOps tool",
		Example: `  kubepkg operator chart
  helm show values kubepkg-operator.tgz
  helm install kubepkg-operator kubepkg-operator.tgz -n kubepkg-system --create-namespace`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			tgz, err := deploy.Archive(version.String(), env.Group)
			if err == nil {
				err = atomicfile.Write(output, tgz, 0o644)
			}
			if err == nil {
				env.Out.Printf("Wrote %s\n", ui.Line(output))
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", deploy.ChartName+".tgz", "the `file` to write")
	return cmd
}
