package pkgcmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// meet plans a request and applies it.
func (c *changer) meet(ctx context.Context, sources *app.SourceFlags, request install.Request) error {
	engine, done, err := openEngine(ctx, c.env, sources, true)
	if err != nil {
		return err
	}
	defer done()
	_, err = c.run(ctx, engine, func() (*install.Plan, error) { return engine.Plan(ctx, request) })
	return err
}

func newInstallCmd(env *app.Env) *cobra.Command {
	var flags planFlags
	var named wantFlags
	changer := &changer{env: env}
	cmd := &cobra.Command{
		Use:   "install NAME[@CONSTRAINT]...",
		Short: "Install packages with all that they need, or change installed ones",
		Long: `Install packages with all that they need, and wait until everything is ready.

For an installed package, a constraint moves it to another version, and values are
added to those that it has. Without a constraint it keeps its version.
If a run is interrupted, the same command finishes it.`,
		Example: `  kubepkg install cert-manager
  kubepkg install 'shop@>=2.1 <3' --variant ha --yes
  kubepkg install shop --set web:replicas=3 -f db:db-values.yaml`,
		GroupID:           app.GroupPackages,
		Args:              needsPackages,
		ValidArgsFunction: env.CompletePackages(&flags.sources),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request := flags.request()
			if request.Wants, err = named.wants(args); err != nil {
				return err
			}
			return changer.meet(cmd.Context(), &flags.sources, request)
		},
	}
	flags.add(cmd)
	named.add(cmd)
	changer.addFlags(cmd)
	changer.addDiff(cmd)
	return cmd
}

func newUpgradeCmd(env *app.Env) *cobra.Command {
	var flags planFlags
	var latest bool
	var repository string
	changer := &changer{env: env}
	cmd := &cobra.Command{
		Use:   "upgrade [NAME...]",
		Short: "Move packages to the newest versions that their constraints allow",
		Long: `Move the named packages, or all, to the newest versions that their constraints and
their dependents allow. This lifts the hold that a rollback or a lock file left.`,
		Example: `  kubepkg upgrade
  kubepkg upgrade cert-manager --latest`,
		GroupID:           app.GroupPackages,
		ValidArgsFunction: env.CompleteInstalled,
		RunE: func(cmd *cobra.Command, names []string) error {
			request, mode := flags.request(), resolve.Newest
			if latest {
				mode = resolve.Latest
			}
			if len(names) == 0 {
				request.UpgradeAll = mode
			}
			if len(names) == 0 && repository != "" {
				return app.Usagef("--repository needs the names of the packages to bind to it")
			}
			for _, name := range names {
				if strings.Contains(name, "@") {
					return hint.With(app.Usagef("upgrade takes names without constraints"), "change a constraint with `kubepkg install %s`", name)
				}
				request.Wants = append(request.Wants, install.Want{Name: name, Mode: mode, Repository: repository})
			}
			return changer.meet(cmd.Context(), &flags.sources, request)
		},
	}
	flags.add(cmd)
	changer.addFlags(cmd)
	changer.addDiff(cmd)
	cmd.Flags().BoolVar(&latest, "latest", false, "go past the constraints, and move them to the new versions")
	cmd.Flags().StringVar(&repository, "repository", "", "take the named packages from this `repository` from now on")
	return cmd
}

func newAdoptCmd(env *app.Env) *cobra.Command {
	var flags planFlags
	var named wantFlags
	var components []string
	changer := &changer{env: env}
	cmd := &cobra.Command{
		Use:   "adopt NAME[@CONSTRAINT]",
		Short: "Take over Helm releases or bare objects as a package, in place",
		Long: `Take over Helm releases or bare objects as a package, in place. A release's values
move into the Package. Where the repository has the chart version that already
runs, that one is taken, so nothing restarts. Without --yes it only shows the plan.`,
		Example: `  kubepkg adopt cert-manager --diff
  kubepkg adopt ingress-nginx --component controller=ingress/nginx --yes`,
		GroupID:           app.GroupPackages,
		Args:              onePackage,
		ValidArgsFunction: env.CompletePackages(&flags.sources),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx, request := cmd.Context(), flags.request()
			if request.Wants, err = named.wants(args); err != nil {
				return err
			}
			request.Wants[0].Adopt = true
			if request.Wants[0].Releases, err = parseReleases(components); err != nil {
				return err
			}
			if changer.yes {
				return changer.meet(ctx, &flags.sources, request)
			}
			engine, done, err := openEngine(ctx, env, &flags.sources, true)
			if err != nil {
				return err
			}
			defer done()
			plan, err := engine.Plan(ctx, request)
			if err == nil {
				err = show(ctx, env, plan, "", changer.diff)
			}
			if err == nil && !plan.Empty() {
				env.Infof("Nothing was changed. Pass --yes to adopt.")
			}
			return err
		},
	}
	flags.add(cmd)
	named.add(cmd)
	changer.addFlags(cmd)
	changer.addDiff(cmd)
	cmd.Flags().StringArrayVar(&components, "component", nil, "say which release a component takes over: `NAME=NS/RELEASE` (repeatable)")
	return cmd
}

func parseReleases(arguments []string) (map[string]backend.Ref, error) {
	releases := map[string]backend.Ref{}
	for _, argument := range arguments {
		component, release, _ := strings.Cut(argument, "=")
		namespace, name, _ := strings.Cut(release, "/")
		if component == "" || namespace == "" || name == "" {
			return nil, app.Usagef("--component %q is not NAME=NAMESPACE/RELEASE", argument)
		}
		releases[component] = backend.Ref{Namespace: namespace, Name: name}
	}
	return releases, nil
}
