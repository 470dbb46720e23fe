package buildcmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
)

func newInitCmd(env *app.Env) *cobra.Command {
	var flags app.RegistryFlags
	var o build.InitOptions
	cmd := &cobra.Command{
		Use:   "init DIR (--chart CHART | --manifest URL... --version V)",
		Short: "Start a recipe from a chart or manifests, with everything pinned",
		Long: `Init renders the upstream files and writes DIR/recipe.yaml with what it sees: CRDs, the
APIs that they provide and need, permissions, and images with their digests.`,
		Example: `  kubepkg init recipes/cert-manager --chart https://charts.jetstack.io/cert-manager@v1.20.2
  kubepkg init recipes/shop --chart ./shop-1.0.0.tgz --namespace shop
  kubepkg init recipes/tool --manifest https://example.org/v2.1.0/install.yaml --version 2.1.0`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case (o.Chart == "") == (len(o.Manifests) == 0):
				return app.Usagef("give either --chart or --manifest")
			case o.Chart != "" && len(args) > 1:
				return app.Usagef("init takes one directory")
			case o.Chart == "" && o.Version == "":
				return app.Usagef("--manifest needs --version")
			}
			o.Dir, o.Manifests = args[0], append(o.Manifests, args[1:]...)
			o.OnCopy = func(from, to string) {
				env.Infof("Copying %s to %s. The recipe builds the copy; to build the original, point the source's dir at it.", from, to)
			}
			builder, err := newBuilder(env, &flags)
			if err != nil {
				return err
			}
			r, err := builder.Init(cmd.Context(), o)
			if err != nil {
				return err
			}
			spec := r.Spec.Package
			env.Out.Printf("Wrote %s: %s %s, with %s and %s\n", ui.Line(r.File), r.Metadata.Name, r.Spec.Version, ui.Count(len(spec.CRDs), "CRD"), ui.Count(len(spec.Images), "pinned image"))
			var needs []string
			for _, requirement := range spec.Variants[0].Requires {
				needs = append(needs, requirement.Capability)
			}
			if len(needs) > 0 {
				env.Out.Printf("It requires %s\n", ui.Line(strings.Join(needs, ", ")))
			}
			env.Infof("Read it over, then run: kubepkg build %s --registry oci://REGISTRY/PATH", o.Dir)
			return nil
		},
	}
	flags.Add(cmd)
	f := cmd.Flags()
	f.StringVar(&o.Chart, "chart", "", "a chart, as `REPOSITORY/NAME@VERSION` or the path of its directory or archive")
	f.StringArrayVar(&o.Manifests, "manifest", nil, "plain manifests, by `URL` or path (repeatable)")
	f.StringVar(&o.Version, "version", "", "the package's `version` (default the chart's)")
	f.StringVar(&o.Name, "name", "", "the package's `name` (default the chart's, or the directory's)")
	f.StringVar(&o.Namespace, "namespace", "", "the `namespace` to install into (default the manifests', or the package's name)")
	f.StringVar(&o.Description, "description", "", "the `text` that search shows (default the chart's)")
	f.BoolVar(&o.NoImages, "no-images", false, "do not ask registries for the images' digests")
	return cmd
}
