// Package repocmd has the commands that manage repositories and look into them.
package repocmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

const addHint = "add one with `kubepkg repo add NAME URL --public-key FILE`"

// Commands returns repo, search and show.
func Commands(env *app.Env) []*cobra.Command {
	repo := &cobra.Command{Use: "repo", Aliases: []string{"repository"}, Short: "Manage the cluster's repositories, and publish your own", GroupID: app.GroupPublish}
	repo.AddCommand(newAddCmd(env), newListCmd(env), newRemoveCmd(env), newUpdateCmd(env), newKeygenCmd(env), newIndexCmd(env), newPublishCmd(env),
		newYankCmd(env), newAdviseCmd(env), newDeprecateCmd(env), newSiteCmd(env))
	return []*cobra.Command{repo, newSearchCmd(env), newShowCmd(env)}
}

// openForWriting lists the cluster's Repositories, among which the wanted ones must be.
// It refuses a cluster that an operator of kubepkg 1.3 runs.
func openForWriting(ctx context.Context, env *app.Env, wanted []string) (*store.Store, []api.Repository, error) {
	s, err := env.Store()
	if err != nil {
		return nil, nil, err
	}
	if err := lease.RefuseLegacyOperator(ctx, s.Cluster, s.Group); err != nil {
		return nil, nil, err
	}
	stored, err := s.Repositories(ctx)
	if err != nil {
		return nil, nil, err
	}
	return s, stored, checkKnown(wanted, stored)
}

func names(repositories []api.Repository) []string {
	var all []string
	for _, r := range repositories {
		all = append(all, r.Name)
	}
	return all
}

func checkKnown(wanted []string, repositories []api.Repository) error {
	known := names(repositories)
	for _, name := range wanted {
		if !slices.Contains(known, name) {
			err := hint.With(fmt.Errorf("the cluster has no repository %q", name), "see `kubepkg repo list`")
			return hint.With(err, "%s", hint.DidYouMean(name, known))
		}
	}
	return nil
}

func completeRepositories(env *app.Env) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), app.CompletionTimeout)
		defer cancel()
		var repositories []api.Repository
		if s, err := env.Store(); err == nil {
			repositories, _ = s.Repositories(ctx) // A shell has no place for an error.
		}
		return names(repositories), cobra.ShellCompDirectiveNoFileComp
	}
}
