package pkgcmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

func newUpgradeCmd(env *app.Env) *cobra.Command {
	var flags planFlags
	var keys app.ChartFlags
	var latest bool
	var repository string
	changer := &changer{env: env}
	cmd := &cobra.Command{
		Use:   "upgrade [NAME...]",
		Short: "Move packages to the newest versions that their constraints allow",
		Long: `Move the named packages, or all, to the newest versions that their constraints and
their dependents allow. This lifts the hold that a rollback or a lock file left.
A package that was made of a chart gets its versions from that chart's repository.`,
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
				if platform.IsReference(name) {
					return hint.With(app.Usagef("upgrade takes the names of installed packages, and no charts"), "give new content to `kubepkg install`; `kubepkg list` shows the names")
				}
				if strings.Contains(name, "@") {
					return hint.With(app.Usagef("upgrade takes names without constraints"), "change a constraint with `kubepkg install %s`", name)
				}
				request.Wants = append(request.Wants, intent.Want{Name: name, Mode: mode, Repository: repository})
			}
			return changer.meet(cmd.Context(), &flags.sources, &keys, request)
		},
	}
	flags.add(cmd)
	keys.AddKeys(cmd)
	flags.addKept(cmd)
	changer.addFlags(cmd)
	changer.addDryRun(cmd)
	cmd.Flags().BoolVar(&latest, "latest", false, "ignore the version constraints, and update them to the new versions")
	cmd.Flags().StringVar(&repository, "repository", "", "from now on, take the named packages from the repository with this `name`")
	return cmd
}
