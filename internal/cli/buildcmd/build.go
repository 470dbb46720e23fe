// Package buildcmd has the commands that make packages from upstream charts and manifests.
package buildcmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/manifest"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
)

// Commands returns init, validate, images, build and push.
func Commands(env *app.Env) []*cobra.Command {
	commands := []*cobra.Command{newInitCmd(env), newValidateCmd(env), newImagesCmd(env), newBuildCmd(env), newPushCmd(env)}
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

func newBuildCmd(env *app.Env) *cobra.Command {
	var flags app.RegistryFlags
	var registry, output string
	cmd := &cobra.Command{
		Use:   "build DIR... --registry oci://REGISTRY/PATH",
		Short: "Build recipes, push their charts, and write their PackageSources",
		Long: `The same recipe always gives the same charts. A version that is published stays as it is:
to change one, raise spec.build.`,
		Example: "  kubepkg build recipes/cert-manager --registry oci://registry.example.org/packages -o dist",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, dirs []string) error {
			if ref, err := artifact.ParseOCI(strings.TrimRight(registry, "/") + "/a"); err != nil || ref.Tag != "" {
				return app.Usagef("--registry must be given, as oci://HOST[:PORT][/PATH]")
			}
			builder, err := newBuilder(env, &flags)
			if err != nil {
				return err
			}
			for _, dir := range dirs {
				files, err := recipesIn(dir)
				if len(files) == 0 {
					files = []string{dir} // Loading it says what is missing.
				}
				for _, file := range files {
					if err == nil {
						err = buildOne(cmd.Context(), env, builder, file, registry, output)
					}
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags.Add(cmd)
	cmd.Flags().StringVar(&registry, "registry", "", "the `oci://` path that charts are pushed below")
	cmd.Flags().StringVarP(&output, "output", "o", "dist", "the `directory` for the PackageSources")
	return cmd
}

func buildOne(ctx context.Context, env *app.Env, builder *build.Builder, file, registry, output string) error {
	pkg, err := makeChecked(ctx, builder, file)
	if err != nil {
		return err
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
	text, err := yaml.Marshal(source)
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
	before, _ := repo.NewEntry(&earlier.Spec) // An error makes them differ.
	after, _ := repo.NewEntry(&source.Spec)
	if before.Digest != after.Digest {
		env.Warn(fmt.Sprintf("%s had another spec; if that one is in an index, raise spec.build", path))
	} else if signatures := earlier.Annotations[api.AnnotationSignatures]; signatures != "" {
		annotations := map[string]string{api.AnnotationSignatures: signatures}
		maps.Copy(annotations, source.Annotations)
		source.Annotations = annotations
	}
}

func newPushCmd(env *app.Env) *cobra.Command {
	var flags app.RegistryFlags
	var origin artifact.Origin
	cmd := &cobra.Command{
		Use:     "push DIR oci://REGISTRY/PATH[:TAG]",
		Short:   "Push a package tree, and print the url for its sourceRef",
		Example: "  kubepkg push packages oci://registry.example.org/trees/platform:1.4.0",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := artifact.ParseOCI(args[1]); err != nil {
				return &app.UsageError{Err: err}
			}
			client, err := env.Artifacts(&flags, "")
			if err != nil {
				return err
			}
			files, err := artifact.ReadFiles(os.DirFS(args[0]))
			if errors.Is(err, fs.ErrNotExist) || err == nil && len(files) == 0 {
				err = errors.New("there are no files")
			}
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			published, err := client.PushTree(cmd.Context(), args[1], files, origin)
			if err != nil {
				return err
			}
			published.Reference.Tag = ""
			env.Out.Printf("%s\n", published.Reference.URL())
			return nil
		},
	}
	flags.Add(cmd)
	cmd.Flags().StringVar(&origin.Source, "source", "", "the `URL` of the tree's origin, for the artifact's annotations")
	cmd.Flags().StringVar(&origin.Revision, "revision", "", "the origin's `revision`, for the artifact's annotations")
	return cmd
}
