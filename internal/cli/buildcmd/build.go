package buildcmd

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/manifest"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
)

func newBuildCmd(env *app.Env) *cobra.Command {
	var flags app.RegistryFlags
	var registry, output, workDir string
	cmd := &cobra.Command{
		Use:   "build DIR... [--registry oci://REGISTRY/PATH]",
		Short: "Build recipes, push their charts, and write their PackageSources",
		Long: `Build makes the charts of each recipe, pushes them, and writes a PackageSource that pins them.
The same recipe always gives the same charts. A version that is published stays as it is:
to change one, raise spec.build. Without --registry it only builds and verifies.`,
		Example: "  kubepkg build recipes/cert-manager --registry oci://registry.example.org/packages -o dist",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, dirs []string) error {
			if ref, err := artifact.ParseOCI(strings.TrimRight(registry, "/") + "/a"); cmd.Flags().Changed("registry") && (err != nil || ref.Tag != "") {
				return app.Usagef("--registry is written as oci://HOST[:PORT][/PATH]")
			}
			tree, err := emptyTree(workDir)
			if err != nil {
				return err
			}
			builder, err := newBuilder(env, &flags)
			if err != nil {
				return err
			}
			for _, dir := range dirs {
				files, err := recipesIn(dir)
				if err != nil {
					return err
				}
				if len(files) == 0 {
					files = []string{dir} // Loading it says what is missing.
				}
				for _, file := range files {
					if err := buildOne(cmd.Context(), env, builder, file, registry, output, tree); err != nil {
						return err
					}
				}
			}
			return nil
		},
	}
	flags.Add(cmd)
	cmd.Flags().StringVar(&registry, "registry", "", "the oci:// `prefix` that charts are pushed below")
	cmd.Flags().StringVarP(&output, "output", "o", "dist", "the `directory` for the PackageSources")
	cmd.Flags().StringVar(&workDir, "work-dir", "", "keep the charts unpacked below tree/ in this `directory`, in place of those of the last run")
	return cmd
}

// emptyTree clears the place for the charts, and returns "" if they are not to be kept. A mark beside the tree says
// that an earlier build has made it, since a user's own charts may lie in a directory of that name.
func emptyTree(workDir string) (string, error) {
	if workDir == "" {
		return "", nil
	}
	tree, mark := filepath.Join(workDir, "tree"), filepath.Join(workDir, ".kubepkg-work-dir")
	entries, _ := os.ReadDir(tree) // Most often there is none yet.
	if _, err := os.Stat(mark); err != nil && len(entries) > 0 {
		return "", hint.With(fmt.Errorf("%s was not made by this command, so it is not emptied", tree), "delete it, or choose another --work-dir")
	}
	if err := atomicfile.Write(mark, nil, 0o644); err != nil {
		return "", err
	}
	return tree, os.RemoveAll(tree)
}

func buildOne(ctx context.Context, env *app.Env, builder *build.Builder, file, registry, output, tree string) error {
	pkg, err := makeChecked(ctx, builder, file)
	if err != nil {
		return err
	}
	if err := pkg.Recipe.CheckNames(); err != nil {
		env.Warn(err.Error())
	}
	if tree != "" {
		if err := pkg.WriteCharts(tree); err != nil {
			return err
		}
	}
	if r := pkg.Recipe; registry == "" {
		env.Out.Printf("Built and verified %s %s; without --registry, nothing is published\n", r.Metadata.Name, repo.Label(r.Spec.Version, r.Spec.Build))
		return nil
	}
	source, pushed, err := builder.Publish(ctx, pkg, registry, env.Group)
	if err != nil {
		return err
	}
	for _, p := range pushed {
		verb := "Pushed"
		if p.Reused {
			verb = "Already published:"
		}
		env.Infof("%s %s/%s:%s", verb, p.Chart.Repository, p.Chart.Name, p.Chart.Version)
	}
	path := filepath.Join(output, fmt.Sprintf("%s-%s-%d.yaml", source.Name, source.Spec.Version, source.Spec.Build))
	keepSignatures(env, path, source)
	text, err := yamlfile.Marshal(source)
	if err == nil {
		err = atomicfile.Write(path, text, 0o644)
	}
	if err == nil {
		env.Out.Printf("Wrote %s\n", ui.Line(path))
	}
	return err
}

// keepSignatures carries over what was signed at path, if the spec is still the same.
func keepSignatures(env *app.Env, path string, source *api.PackageSource) {
	set, err := manifest.Load(manifest.Options{Group: env.Group}, path)
	if err != nil || len(set.Sources) != 1 {
		return
	}
	earlier := set.Sources[0].Object
	before, _ := repo.EntryOf(&earlier.Spec, earlier.Annotations) // An error makes them differ.
	after, _ := repo.EntryOf(&source.Spec, source.Annotations)
	if before.Signed(source.Name) != after.Signed(source.Name) {
		env.Warn(fmt.Sprintf("%s had another spec; if that one is in an index, raise spec.build", path))
	} else if signatures := earlier.Annotations[api.AnnotationSignatures]; signatures != "" {
		annotations := map[string]string{api.AnnotationSignatures: signatures}
		maps.Copy(annotations, source.Annotations)
		source.Annotations = annotations
	}
}
