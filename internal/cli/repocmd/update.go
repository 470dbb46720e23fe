package repocmd

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

func newUpdateCmd(env *app.Env) *cobra.Command {
	var registry app.RegistryFlags
	cmd := &cobra.Command{
		Use:   "update [NAME...]",
		Short: "Fetch the indexes, and have the cluster remember them",
		Long: `Update fetches and verifies each index and records it in the cluster, after which no
machine accepts an older one. Other commands look for a new index on their own.`,
		Example:           "  kubepkg repo update",
		ValidArgsFunction: completeRepositories(env),
		RunE: func(cmd *cobra.Command, wanted []string) error {
			ctx := cmd.Context()
			s, stored, err := openForWriting(ctx, env, wanted)
			if err != nil {
				return err
			}
			set, err := env.Sources(ctx, &app.SourceFlags{RegistryFlags: registry}, true, func(o *sources.Options) {
				o.Fresh = true
				o.Without = slices.DeleteFunc(names(stored), func(name string) bool { return len(wanted) == 0 || slices.Contains(wanted, name) })
			})
			if err != nil {
				return err
			}
			defer set.Close()
			return update(ctx, env, s, set, stored)
		},
	}
	registry.Add(cmd)
	app.AcceptYes(cmd)
	return cmd
}

func update(ctx context.Context, env *app.Env, s *store.Store, set *sources.Set, before []api.Repository) error {
	reports, failures, err := inspect(ctx, env, set)
	if err != nil {
		return err
	}
	if len(reports) == 0 {
		printRepositories(env, reports)
		return nil
	}
	if err := s.EnsureCRDs(ctx); err != nil {
		return err
	}
	if err := set.RememberFetch(ctx); err != nil {
		return err
	}
	stack, err := set.Stack(ctx)
	if err != nil {
		return err
	}
	for _, r := range before {
		if layer, ok := stack.Layer(r.Name); ok && layer.Err == nil {
			change := "new index"
			if layer.Trust.Accepted.IndexDigest == r.Status.IndexDigest {
				change = "unchanged"
			}
			env.Out.Printf("%s: %s, %s\n", r.Name, ui.Count(layer.Len(), "package"), change)
		}
	}
	return errors.Join(failures...)
}
