package repocmd

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
)

func newRemoveCmd(env *app.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "remove NAME...",
		Aliases:           []string{"rm"},
		Short:             "Remove repositories; what was installed from them keeps running",
		Example:           "  kubepkg repo remove main",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeRepositories(env),
		RunE: func(cmd *cobra.Command, wanted []string) error {
			ctx := cmd.Context()
			s, stored, err := openForWriting(ctx, env, wanted)
			if err != nil {
				return err
			}
			installed, err := s.Sources(ctx)
			if err != nil {
				return err
			}
			for _, r := range stored {
				if !slices.Contains(wanted, r.Name) {
					continue
				}
				if err := s.Delete(ctx, &r); err != nil {
					return err
				}
				env.Out.Printf("Removed repository %s\n", r.Name)
				warnOrphans(env, r.Name, installed)
			}
			return nil
		},
	}
	app.AcceptYes(cmd)
	return cmd
}

func warnOrphans(env *app.Env, repository string, installed []api.PackageSource) {
	var orphans []string
	for _, source := range installed {
		if source.Labels[api.LabelRepository] == repository && source.Annotations[api.AnnotationOrigin] == "" {
			orphans = append(orphans, source.Name)
		}
	}
	if len(orphans) > 0 {
		env.Warn(fmt.Sprintf("what came from %s stays installed, and gets no more upgrades from it: %s", repository, ui.Some(orphans, 5)))
	}
}
