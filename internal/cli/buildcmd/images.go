package buildcmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/images"
)

type imagesOptions struct {
	flags                 app.RegistryFlags
	format                app.Format
	cluster, audit, write bool
	namespaces, keep      []string
	values                valuesFiles
}

func newImagesCmd(env *app.Env) *cobra.Command {
	var o imagesOptions
	cmd := &cobra.Command{
		Use:   "images [DIR] [--cluster]",
		Short: "Pin the images that a recipe renders, or that a cluster runs",
		Long: `Images prints the list for a recipe's package.images. Pins that the recipe has are kept,
but for old tags of an image that is now used under another.
With --cluster it adds what runs in the recipe's namespaces, which finds the images that an
operator deploys on its own. Without DIR, it lists what runs in the whole cluster.
--cluster --audit lists the containers in the packages' namespaces whose images no package
pins, and fails if there are any.`,
		Example: "  kubepkg images recipes/cert-manager --write\n  kubepkg images --cluster -n kubevirt\n  kubepkg images --cluster --audit",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 && (!o.cluster || o.write):
				return app.Usagef("name a recipe's directory, or give --cluster alone")
			case len(o.namespaces) > 0 && !o.cluster:
				return app.Usagef("--namespace needs --cluster")
			case len(args) == 0 && len(o.keep)+len(o.values) > 0:
				return app.Usagef("--keep and --values need a recipe's directory")
			case o.audit && len(args) > 0:
				return app.Usagef("--audit is for --cluster alone")
			case len(args) == 0:
				return o.ofCluster(cmd.Context(), env)
			}
			return o.ofRecipe(cmd.Context(), env, args[0])
		},
	}
	o.flags.Add(cmd)
	o.values.add(cmd)
	app.AddOutput(cmd, &o.format)
	cmd.Flags().BoolVar(&o.cluster, "cluster", false, "take the images of the cluster's pods")
	cmd.Flags().BoolVar(&o.audit, "audit", false, "with --cluster, list the images in the packages' namespaces that no package pins, and fail if there are any")
	cmd.Flags().StringSliceVarP(&o.namespaces, "namespace", "n", nil, "with --cluster, look only in this `namespace` (repeatable)")
	cmd.Flags().StringArrayVar(&o.keep, "keep", nil, "pin this `NAME:TAG` although no chart renders it (repeatable)")
	cmd.Flags().BoolVarP(&o.write, "write", "w", false, "put the list into the recipe")
	return cmd
}

func (o *imagesOptions) ofRecipe(ctx context.Context, env *app.Env, dir string) error {
	builder, err := newBuilder(env, &o.flags)
	if err == nil {
		err = o.values.giveTo(builder)
	}
	if err != nil {
		return err
	}
	r, err := recipe.Load(dir, env.Warn)
	if err != nil {
		return err
	}
	pkg, err := builder.Make(ctx, r)
	if err != nil {
		return err
	}
	found := images.Of(pkg.Objects)
	if namespaces := o.namespacesOf(r); o.cluster && len(namespaces) > 0 {
		pods, err := listPods(ctx, env, namespaces)
		if err != nil {
			return err
		}
		found = append(found, build.RunningImages(pods)...)
	}
	kept := r.Spec.Package.Images
	// An image that is only named with --keep supersedes no other.
	for _, old := range images.Superseded(images.Superseded(kept, found), slices.Concat(found, o.keep)) {
		env.Warn(fmt.Sprintf("%s is dropped, since another version of it is in use; --keep keeps it", old))
		kept = slices.DeleteFunc(kept, func(image string) bool { return image == old })
	}
	found = append(found, o.keep...)
	pinned, err := builder.PinImages(ctx, slices.Concat(found, kept))
	if err != nil {
		return hint.With(err, "an image that package.images lists as NAME:TAG@DIGEST is not looked up")
	}
	for _, image := range pinned {
		if !slices.ContainsFunc(found, images.PinsOf([]string{image}).Has) {
			env.Warn(fmt.Sprintf("%s is kept, though no chart renders it; remove it unless an operator deploys it", image))
		}
	}
	if !o.write {
		return o.print(env, pinned)
	}
	if err := recipe.Edit(r.File, func(r *recipe.Recipe) { r.Spec.Package.Images = pinned }); err != nil {
		return err
	}
	return app.Report(env, o.format, append([]string{}, pinned...), func() {
		env.Out.Printf("Pinned %s in %s\n", ui.Count(len(pinned), "image"), ui.Line(r.File))
	})
}

func (o *imagesOptions) namespacesOf(r *recipe.Recipe) []string {
	if len(o.namespaces) > 0 {
		return o.namespaces
	}
	var namespaces []string
	for _, variant := range r.Spec.Package.Variants {
		for _, component := range variant.Components {
			if component.Install != nil && !slices.Contains(namespaces, component.Install.Namespace) {
				namespaces = append(namespaces, component.Install.Namespace)
			}
		}
	}
	return namespaces
}

func (o *imagesOptions) print(env *app.Env, images []string) error {
	return app.Report(env, o.format, append([]string{}, images...), func() {
		if len(images) == 0 {
			env.Out.Printf("images: []\n")
			return
		}
		env.Out.Printf("images:\n")
		for _, image := range images {
			env.Out.Printf("- %s\n", image)
		}
	})
}
