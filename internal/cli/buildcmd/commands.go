// Package buildcmd has the commands that make packages from upstream charts and manifests.
package buildcmd

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/content/values/edit"
)

// Commands returns those that make recipes, keep them current and publish them.
func Commands(env *app.Env) []*cobra.Command {
	commands := []*cobra.Command{newInitCmd(env), newValidateCmd(env), newImagesCmd(env), newBuildCmd(env), newPushCmd(env), newOutdatedCmd(env), newBumpCmd(env)}
	for _, cmd := range commands {
		cmd.GroupID = app.GroupPublish
	}
	return commands
}

func newBuilder(env *app.Env, flags *app.RegistryFlags) (*build.Builder, error) {
	client, err := env.Artifacts(flags, "")
	return &build.Builder{Client: client, Warn: env.Warn, Log: env.Err}, err
}

// recipesIn lists the recipes that a path names or holds.
func recipesIn(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	return recipe.Find(path)
}

func makeChecked(ctx context.Context, builder *build.Builder, file string) (*build.Package, error) {
	r, err := recipe.Load(file, builder.Warn)
	if err != nil {
		return nil, err
	}
	pkg, err := builder.Make(ctx, r)
	if err != nil {
		return nil, err
	}
	return pkg, builder.Check(ctx, pkg)
}

// valuesFiles are what charts are rendered with when their defaults hide an image or do not suffice.
type valuesFiles []string

func (v *valuesFiles) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar((*[]string)(v), "values", nil, "render every chart with the values in this `file`, as with a cluster's platform values (repeatable)")
}

func (v valuesFiles) giveTo(builder *build.Builder) error {
	if len(v) == 0 {
		return nil
	}
	table, err := app.EditValues(&edit.Edit{Files: v, Stdin: os.Stdin}, "", nil, builder.Warn)
	if err == nil {
		builder.Values, err = values.Encode(table)
	}
	return err
}
