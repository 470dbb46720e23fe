package buildcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/plan/rbac"
)

func newBumpCmd(env *app.Env) *cobra.Command {
	var flags app.RegistryFlags
	var rendering valuesFiles
	var o build.BumpOptions
	cmd := &cobra.Command{
		Use:   "bump DIR [--to VERSION]",
		Short: "Move a recipe to a new version of its upstream",
		Long: `Bump moves the sources that name the recipe's version, takes their new digests, and makes the
images, CRDs and permissions follow the new charts. Comments stay, and so do the entries
that were added by hand. If anything fails, the recipe stays as it was.`,
		Example: "  kubepkg bump recipes/cert-manager\n  kubepkg bump recipes/cert-manager --to 1.19.2",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := api.ParseVersion(o.Version); err != nil && cmd.Flags().Changed("to") {
				return app.Usagef("--to: %w", err)
			}
			builder, err := newBuilder(env, &flags)
			if err == nil {
				err = rendering.giveTo(builder)
			}
			if err != nil {
				return err
			}
			return bump(cmd.Context(), env, builder, args[0], o)
		},
	}
	flags.Add(cmd)
	rendering.add(cmd)
	cmd.Flags().StringVar(&o.Version, "to", "", "the `version` to move to (default the newest)")
	cmd.Flags().BoolVar(&o.NoImages, "no-images", false, "leave the pinned images as they are")
	return cmd
}

func bump(ctx context.Context, env *app.Env, builder *build.Builder, dir string, o build.BumpOptions) error {
	r, err := recipe.Load(dir, env.Warn)
	if err != nil {
		return err
	}
	if o.Version == "" {
		if o.Version, err = builder.Newest(ctx, r); err != nil {
			return hint.With(fmt.Errorf("%s: %w", r.File, err), "name the version with --to")
		}
	}
	if strings.TrimPrefix(o.Version, "v") == strings.TrimPrefix(r.Spec.Version, "v") {
		env.Out.Printf("%s is at %s already\n", r.Metadata.Name, r.Spec.Version)
		return nil
	}
	before, after, err := builder.Bump(ctx, r.File, o)
	if err != nil {
		return err
	}
	env.Out.Printf("Moved %s from %s to %s in %s\n", r.Metadata.Name, before.Spec.Version, after.Spec.Version, ui.Line(r.File))
	was, is := declarations(&before.Spec.Package), declarations(&after.Spec.Package)
	for _, line := range was {
		if !slices.Contains(is, line) {
			env.Out.Printf("  - %s\n", ui.Line(line))
		}
	}
	for _, line := range is {
		if !slices.Contains(was, line) {
			env.Out.Printf("  + %s\n", ui.Line(line))
		}
	}
	if before.Metadata.Annotations[api.AnnotationReleaseNotes] != "" {
		env.Infof("The release notes were those of %s, and are gone; write new ones in the annotation %s.", before.Spec.Version, api.AnnotationReleaseNotes)
	}
	if after.Spec.Package.RollbackSafe() || after.Metadata.Annotations[api.AnnotationUpgradeFrom] != "" {
		env.Infof("Check that rollback.safe and %s still hold for this version.", api.AnnotationUpgradeFrom)
	}
	return nil
}

// declarations has a line for each thing in a spec that a bump may change.
func declarations(spec *api.PackageSourceSpec) (lines []string) {
	add := func(what string, entries ...string) {
		for _, entry := range entries {
			lines = append(lines, what+" "+entry)
		}
	}
	add("image", spec.Images...)
	add("CRD", spec.CRDs...)
	add("provides", spec.Provides...)
	permissions := cmp.Or(spec.Permissions, &api.Permissions{})
	if permissions.ClusterWide {
		add("permission", "cluster-wide")
	}
	for _, rule := range permissions.Rules {
		add("permission", rbac.Describe(rule))
	}
	return lines
}
