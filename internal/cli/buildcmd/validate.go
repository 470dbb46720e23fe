package buildcmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
)

func newValidateCmd(env *app.Env) *cobra.Command {
	var flags app.RegistryFlags
	cmd := &cobra.Command{
		Use:   "validate DIR...",
		Short: "Check recipes, or PackageSources, without publishing anything",
		Long: `Validate does all that build does but push: it fetches and verifies the sources, makes the
charts and renders them. A directory without recipes is checked as one of PackageSources.`,
		Example: "  kubepkg validate recipes/cert-manager\n  kubepkg validate recipes",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, dirs []string) error {
			builder, err := newBuilder(env, &flags)
			if err != nil {
				return err
			}
			var failures []error
			for _, dir := range dirs {
				files, err := recipesIn(dir)
				if err == nil && len(files) == 0 {
					err = validateSources(cmd.Context(), env, builder.Client, dir)
				}
				if err != nil {
					failures = append(failures, err)
					continue
				}
				for _, file := range files {
					if pkg, err := makeChecked(cmd.Context(), builder, file); err != nil {
						failures = append(failures, err)
					} else {
						r := pkg.Recipe
						env.Out.Printf("%s: %s %s is valid\n", ui.Line(file), r.Metadata.Name, repo.Label(r.Spec.Version, r.Spec.Build))
					}
				}
			}
			return errors.Join(failures...)
		},
	}
	flags.Add(cmd)
	return cmd
}

func validateSources(ctx context.Context, env *app.Env, client *artifact.Client, dir string) error {
	request := repo.Request{Location: dir, Client: client, Group: env.Group, Warn: env.Warn}
	request.Policy.AllowUnsigned = true
	loaded, err := repo.Load(ctx, request)
	if errors.Is(err, repo.ErrNoSources) {
		return hint.With(fmt.Errorf("%s has no %s and no PackageSource", dir, recipe.FileName), "start a recipe with `kubepkg init`")
	} else if err != nil {
		return err
	}
	env.Out.Printf("%s: the PackageSources of %s are valid\n", ui.Line(dir), ui.Count(loaded.Len(), "package"))
	return nil
}
