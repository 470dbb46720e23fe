package repo

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/manifest"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/candidate"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// ReadSources reads the PackageSources below dir. It is an error if there are none.
func ReadSources(dir, group string, warn func(string)) ([]manifest.Item[api.PackageSource], error) {
	set, err := manifest.Load(manifest.Options{Group: group, Kinds: []string{manifest.KindSource}}, dir)
	if err != nil {
		return nil, err
	}
	for _, warning := range set.Warnings {
		warn(warning.String())
	}
	if len(set.Sources) == 0 {
		return nil, hint.With(fmt.Errorf("%w in %s", ErrNoSources, dir), "name a directory of .yaml or .json files of that kind; an index is named by its file")
	}
	return set.Sources, nil
}

// ErrNoSources is the error of a directory without PackageSources.
var ErrNoSources = errors.New("there is no PackageSource")

func (l *loader) loadDirectory(dir string) (*Loaded, error) {
	if !l.Policy.AllowUnsigned {
		return &Loaded{}, hint.With(fmt.Errorf("%s is a directory, which counts as unsigned", dir),
			"pass --allow-unsigned, or sign an index of it with `kubepkg repo index`")
	}
	sources, err := ReadSources(dir, l.Group, l.Warn)
	if err != nil {
		return &Loaded{}, err
	}
	catalog, err := CatalogOf(sources)
	return &Loaded{Catalog: catalog, Trust: trust.Result{Mode: trust.ModeUnsigned}}, err
}

// CatalogOf offers sources as a repository does. It refuses two specs for one version and build.
func CatalogOf(sources []manifest.Item[api.PackageSource]) (*Catalog, error) {
	byName := map[string][]manifest.Item[api.PackageSource]{}
	for _, item := range sources {
		byName[item.Object.Name] = append(byName[item.Object.Name], item)
	}
	return catalogInMemory(func(to io.Writer) error {
		w := newCatalogWriter(to, nil)
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			pkg, err := packageOf(name, byName[name])
			if err == nil {
				err = w.add(pkg)
			}
			if err != nil {
				return err
			}
		}
		return w.finish("", trust.Dates{})
	}, "")
}

func packageOf(name string, items []manifest.Item[api.PackageSource]) (*readPackage, error) {
	pkg := &readPackage{name: name}
	for _, item := range items {
		spec := &item.Object.Spec
		entry, err := EntryOf(spec, item.Object.Annotations)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", item.Position, err)
		}
		version := readVersion{Entry: entry, candidate: candidate.FromSpec(spec, entry.Digest), annotations: item.Object.Annotations, file: item.Position.String()}
		if version.candidate.Version != "" {
			version.order, _ = api.ParseVersion(spec.Version) // The source was validated.
		}
		pkg.versions = append(pkg.versions, version)
	}
	if err := pkg.sort(); err != nil {
		return nil, hint.With(err, "give one of them a higher spec.build, or remove it")
	}
	for _, version := range slices.Backward(pkg.versions) {
		if text := version.annotations[api.AnnotationDescription]; text != "" {
			pkg.description = text
		}
		if text := version.annotations[api.AnnotationHome]; text != "" {
			pkg.home = text
		}
	}
	return pkg, nil
}
