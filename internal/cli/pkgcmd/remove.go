package pkgcmd

import (
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install/intent"
)

func newRemoveCmd(env *app.Env) *cobra.Command {
	var sources app.SourceFlags
	var request intent.Request
	changer := &changer{env: env}
	cmd := &cobra.Command{
		Use:     "remove NAME...",
		Aliases: []string{"uninstall"},
		Short:   "Remove packages that nothing else needs",
		Long: `Remove packages, each before those it needs. The volume claims of their charts go
with them, unless you pass --keep-data or the Package says dataPolicy: Retain. Their
CRDs, and the custom resources that others made, stay unless it says crdPolicy: Delete.
No repository is needed.`,
		Example: `  kubepkg remove shop --autoremove
  kubepkg remove db --keep-data
  kubepkg remove --autoremove`,
		GroupID:           app.GroupPackages,
		ValidArgsFunction: env.CompleteInstalled,
		Args: func(cmd *cobra.Command, names []string) error {
			if request.Autoremove {
				return nil
			}
			return needsPackages(cmd, names)
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			request.Remove = names
			return changer.meet(cmd.Context(), &sources, nil, request)
		},
	}
	sources.RegistryFlags.Add(cmd)
	changer.addFlags(cmd)
	changer.addDryRun(cmd)
	cmd.Flags().BoolVar(&request.Autoremove, "autoremove", false, "also remove the dependencies that nothing needs any more")
	addNoHooks(cmd, &request.Options)
	addWait(cmd, &request.Options.Wait, "with `never`, do not wait until the objects have gone")
	addDisposal(cmd, &request.Disposal, api.KeepData, "leave their volume claims, volumes and namespaces in place, with the Secrets")
	addDisposal(cmd, &request.Disposal, api.KeepReleases, "stop managing the packages, and leave their releases running")
	addDisposal(cmd, &request.Disposal, api.DeleteData, "delete their data even if the Package says dataPolicy: Retain")
	return cmd
}
