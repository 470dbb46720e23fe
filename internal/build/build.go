// Package build turns a recipe into charts in a registry and a PackageSource that pins them.
package build

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/repo"
)

// Builder holds what every recipe needs.
type Builder struct {
	Client *artifact.Client
	Warn   func(string)
	// Log takes what plugins print.
	Log io.Writer
	// Values, if set, are those that every chart is rendered with, as JSON.
	Values json.RawMessage
}

// Package is a recipe's charts, made and not yet published.
type Package struct {
	Recipe *recipe.Recipe
	Charts map[string]artifact.Archive
	Survey
	sources map[string]artifact.Files
}

// Make fetches a recipe's sources, checks their digests and provenance, and makes and renders its charts.
func (b *Builder) Make(ctx context.Context, r *recipe.Recipe) (*Package, error) {
	pkg, err := b.assembleAll(ctx, r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.File, err)
	}
	return pkg, nil
}

func (b *Builder) assembleAll(ctx context.Context, r *recipe.Recipe) (*Package, error) {
	sources, err := b.fetchAll(ctx, r)
	if err != nil {
		return nil, err
	}
	pkg := &Package{Recipe: r, Charts: map[string]artifact.Archive{}, sources: sources}
	for _, name := range slices.Sorted(maps.Keys(r.Spec.Charts)) {
		files, err := b.assemble(ctx, r, name, sources, renameAsHelm)
		if err == nil {
			pkg.Charts[name], err = artifact.Pack(files, name)
		}
		if err != nil {
			return nil, fmt.Errorf("chart %s: %w", name, err)
		}
	}
	unused := maps.Clone(pkg.Charts)
	pkg.Survey, err = b.survey(ctx, r.File, &r.Spec.Package, func(_ *api.Variant, component *api.Component) (*chart.Chart, error) {
		delete(unused, component.Path)
		loaded, err := b.load(ctx, pkg, component)
		return loaded, inComponent(component, err)
	})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		b.Warn(fmt.Sprintf("%s: no component has the path %s, so that chart is not published", r.File, name))
		delete(pkg.Charts, name)
	}
	return pkg, nil
}

// load gives a component's chart. It pins one that is published already.
func (b *Builder) load(ctx context.Context, pkg *Package, component *api.Component) (*chart.Chart, error) {
	if component.Chart == nil {
		return chart.FromArchive(pkg.Charts[component.Path].Data)
	}
	loaded, _, err := content.Published(ctx, b.Client, *component.Chart)
	if err == nil {
		component.Chart.Digest = loaded.Digest
	}
	return loaded, err
}

// Check warns of what the charts have and the recipe does not declare, and verifies the images' signatures.
func (b *Builder) Check(ctx context.Context, pkg *Package) error {
	r, spec := pkg.Recipe, &pkg.Recipe.Spec.Package
	for _, image := range spec.Images {
		if !strings.Contains(image, "@") {
			return hint.With(fmt.Errorf("%s: the image %s is not pinned by a digest", r.File, image), "`kubepkg images --write` pins it")
		}
	}
	if err := b.CheckAnnotations(r.File, r.Metadata.Annotations); err != nil {
		return err
	}
	for _, line := range pkg.stale(spec) {
		b.Warn(r.File + ": package." + line)
	}
	for _, line := range pkg.staleImages(spec) {
		b.Warn(r.File + ": package." + line + "; `kubepkg images --write` fixes that")
	}
	if err := b.verifyImages(ctx, r); err != nil {
		return fmt.Errorf("%s: %w", r.File, err)
	}
	return nil
}

// CheckAnnotations refuses those that no index takes, and warns of those that look mistyped.
func (b *Builder) CheckAnnotations(where string, annotations map[string]string) error {
	known := []string{api.AnnotationUpgradeFrom, api.AnnotationReleaseNotes, api.AnnotationDescription, api.AnnotationSkipPlatformValues}
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if similar := hint.DidYouMean(name, known); similar != "" && !slices.Contains(known, name) {
			b.Warn(fmt.Sprintf("%s: the annotation %s has no effect; %s", where, name, similar))
		}
	}
	if _, err := repo.MarksOf(annotations); err != nil {
		return fmt.Errorf("%s: %w", where, err)
	}
	return nil
}
