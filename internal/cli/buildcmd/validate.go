package buildcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/pkgcmd"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
)

type validation struct {
	env             *app.Env
	builder         *build.Builder
	strict, install bool
	// warnings counts those of the recipe or the directory at hand.
	warnings atomic.Int32
	// valid are the packages to try on a cluster.
	valid []pkgcmd.Subject
}

func newValidateCmd(env *app.Env) *cobra.Command {
	v := &validation{env: env}
	var trial pkgcmd.Trial
	var rendering valuesFiles
	cmd := &cobra.Command{
		Use:   "validate DIR...",
		Short: "Check recipes, or PackageSources, without publishing anything",
		Long: `Validate does all that build does but push: it fetches and verifies the sources, makes the
charts and renders them. A directory without recipes is checked as one of PackageSources,
whose charts and trees are fetched and rendered too.

With --install it then installs each package on the current cluster, and removes it again.
With --upgrade-from it also upgrades each from the version before it in that index, which
supplies requirements too. Use a cluster that you can throw away.`,
		Example: "  kubepkg validate recipes --strict\n  kubepkg validate recipes/cert-manager --install --upgrade-from site/index.yaml --public-key release.pub",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, dirs []string) (err error) {
			if err := trial.CheckUsage(v.install); err != nil {
				return err
			}
			if v.install && slices.Contains(rendering, "-") {
				return app.Usagef("--install reads the values again for each package, so give --values a file instead of -")
			}
			if v.builder, err = newBuilder(env, &trial.Sources.RegistryFlags); err != nil {
				return err
			}
			v.builder.Warn = func(text string) {
				v.warnings.Add(1)
				env.Warn(text)
			}
			if err := rendering.giveTo(v.builder); err != nil {
				return err
			}
			if err := v.all(cmd.Context(), dirs); err != nil || !v.install {
				return err
			}
			trial.ValuesFiles = rendering
			return trial.Run(cmd.Context(), env, v.valid)
		},
	}
	cmd.Flags().BoolVar(&v.strict, "strict", false, "fail on warnings")
	cmd.Flags().BoolVar(&v.install, "install", false, "install each package on the current cluster and remove it again, after asking")
	rendering.add(cmd)
	trial.AddFlags(cmd)
	return cmd
}

func (v *validation) all(ctx context.Context, dirs []string) error {
	var failures []error
	for _, dir := range dirs {
		files, err := recipesIn(dir)
		if err == nil && len(files) == 0 {
			err = v.sources(ctx, dir)
		}
		if err != nil {
			failures = append(failures, err)
			continue
		}
		for _, file := range files {
			failures = append(failures, v.recipe(ctx, file))
		}
	}
	return errors.Join(failures...)
}

func (v *validation) recipe(ctx context.Context, file string) error {
	v.warnings.Store(0)
	pkg, err := makeChecked(ctx, v.builder, file)
	if err != nil {
		return err
	}
	r := pkg.Recipe
	if err := cmp.Or(r.CheckNames(), v.judgeWarnings(file)); err != nil {
		return err
	}
	v.env.Out.Printf("%s: %s %s is valid\n", ui.Line(file), r.Metadata.Name, repo.Label(r.Spec.Version, r.Spec.Build))
	if pkg.LacksEntries(&r.Spec.Package) {
		v.env.Infof("kubepkg 1.3 fails on a CRD or an image that is not listed, and so does --strict.")
	}
	if v.install {
		v.valid = append(v.valid, pkgcmd.Subject{Source: pkg.Unpublished(v.env.Group), Charts: pkg})
	}
	return nil
}

func (v *validation) judgeWarnings(where string) error {
	if count := int(v.warnings.Load()); v.strict && count > 0 {
		return fmt.Errorf("%s has %s, and --strict allows none", where, ui.Count(count, "warning"))
	}
	return nil
}

func (v *validation) sources(ctx context.Context, dir string) error {
	env, builder := v.env, v.builder
	v.warnings.Store(0)
	sources, err := repo.ReadSources(dir, env.Group, builder.Warn)
	if errors.Is(err, repo.ErrNoSources) {
		return hint.With(fmt.Errorf("%s has no %s and no PackageSource", dir, recipe.FileName), "start a recipe with `kubepkg init`")
	} else if err != nil {
		return err
	}
	catalog, err := repo.CatalogOf(sources)
	if err != nil {
		return err
	}
	var failures []error
	unchecked := 0
	for _, item := range sources {
		where, spec := item.Position.String(), &item.Object.Spec
		if err := spec.CheckNames(); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", where, err))
		}
		failures = append(failures, builder.CheckAnnotations(where, item.Object.Annotations))
		if checked, err := builder.CheckSource(ctx, where, spec); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failures = append(failures, err)
		} else if !checked {
			unchecked++
		}
		v.valid = append(v.valid, pkgcmd.Subject{Source: item.Object})
	}
	if err := cmp.Or(errors.Join(failures...), v.judgeWarnings(dir)); err != nil {
		return err
	}
	caveat := ""
	if unchecked > 0 {
		caveat = fmt.Sprintf(", but the charts of %s could not be fetched", ui.Count(unchecked, "source"))
	}
	env.Out.Printf("%s: the PackageSources of %s are valid%s\n", ui.Line(dir), ui.Count(catalog.Len(), "package"), caveat)
	return nil
}
