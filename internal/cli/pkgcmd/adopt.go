package pkgcmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

func newAdoptCmd(env *app.Env) *cobra.Command {
	var flags planFlags
	var named wantFlags
	var components []string
	changer := &changer{env: env, toApply: "Pass --yes to adopt."}
	cmd := &cobra.Command{
		Use:   "adopt (NAME | CHART)[@CONSTRAINT]",
		Short: "Take over Helm releases or bare objects as a package, in place",
		Long: `Take over Helm releases or bare objects as a package, in place. A release's values
move into the Package, and those that may be secret into a Secret. Where the
repository has the chart version that already runs, that one is taken. The plan
names the objects that would differ. Without --yes it only shows the plan.`,
		Example: `  kubepkg adopt cert-manager --diff
  kubepkg adopt jetstack/cert-manager --name certs -n cert-manager --allow-unsigned
  kubepkg adopt ingress-nginx --component controller=ingress/nginx --yes`,
		GroupID:           app.GroupPackages,
		Args:              onePackage,
		ValidArgsFunction: env.CompletePackages(&flags.sources),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request := flags.request()
			if request.Wants, err = named.wants(args); err != nil {
				return err
			}
			releases, err := parseReleases(components)
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			engine, done, err := openEngine(ctx, env, &flags.sources, &named.charts, true)
			if err != nil {
				return err
			}
			defer done()
			changer.dryRun = !changer.yes
			_, err = changer.run(ctx, engine, func() (*plan.Plan, error) { return engine.PlanAdoption(ctx, request, releases) })
			return err
		},
	}
	flags.add(cmd)
	flags.addKept(cmd)
	named.add(cmd)
	cmd.Flags().BoolVarP(&changer.yes, "yes", "y", false, "adopt, rather than only show the plan")
	changer.addRunFlags(cmd)
	addDiff(cmd, &changer.diff)
	cmd.Flags().StringArrayVar(&components, "component", nil, "say which release a component takes over: `NAME=NS/RELEASE` (repeatable)")
	return cmd
}

func parseReleases(arguments []string) (map[string]release.Ref, error) {
	releases := map[string]release.Ref{}
	for _, argument := range arguments {
		component, ref, _ := strings.Cut(argument, "=")
		namespace, name, _ := strings.Cut(ref, "/")
		if component == "" || namespace == "" || name == "" {
			return nil, app.Usagef("--component %q is not NAME=NAMESPACE/RELEASE", argument)
		}
		releases[component] = release.Ref{Namespace: namespace, Name: name}
	}
	return releases, nil
}
