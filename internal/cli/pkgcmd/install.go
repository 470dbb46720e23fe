package pkgcmd

import (
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/platform"
)

func newInstallCmd(env *app.Env) *cobra.Command {
	var flags planFlags
	var named wantFlags
	changer := &changer{env: env}
	cmd := &cobra.Command{
		Use:   "install (NAME | CHART)[@CONSTRAINT]...",
		Short: "Install or change packages or charts, with all that they need",
		Long: `Install packages with all that they need, and wait until everything is ready.

A request with a slash is a chart: REPOSITORY/CHART for a Helm repository by its name
or its URL, oci://HOST/PATH/CHART, an archive, or a folder that holds a chart, a
kustomization or manifests. An unsigned remote chart needs your consent once.

For an installed package, a constraint moves it to another version, and values are
added to those that it has. Without a constraint it keeps its version.
If a run is interrupted, the same command finishes it.`,
		Example: `  kubepkg install cert-manager
  kubepkg install oci://registry.example.org/charts/redis@~20 -n cache -f values.yaml
  kubepkg install ./issuers --needs cert-manager
  kubepkg install 'shop@>=2.1 <3' --variant ha --yes
  kubepkg install shop --set web:replicas=3 -f db:db-values.yaml`,
		GroupID:           app.GroupPackages,
		Args:              needsPackages,
		ValidArgsFunction: env.CompletePackages(&flags.sources),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 2 && api.ValidateName(args[0]) == nil && platform.IsReference(args[1]) {
				// Helm takes the release's name first. Here that is a request of its own, which may well be meant.
				env.Infof("Taking %s and %s as two packages. To give the chart that name, pass --name %[1]s instead.", args[0], artifact.Redact(args[1]))
			}
			request := flags.request()
			if request.Wants, err = named.wants(args); err != nil {
				return err
			}
			return changer.meet(cmd.Context(), &flags.sources, &named.charts, request)
		},
	}
	flags.add(cmd)
	flags.addKept(cmd)
	named.add(cmd)
	changer.addFlags(cmd)
	changer.addDryRun(cmd)
	return cmd
}
