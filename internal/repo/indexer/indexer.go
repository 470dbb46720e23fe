// Package indexer builds an index from PackageSources.
package indexer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/manifest"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Options say what goes into an index.
type Options struct {
	Sources []manifest.Item[api.PackageSource]
	// Earlier is an index whose entries are kept. It may be nil.
	Earlier *repo.Index
	// Relocations apply to the sources and to the earlier entries.
	Relocations []Relocation
	// Tree, if set, is the oci:// URL of the package tree that all the sources' paths lie in. Version is for the sources that have none.
	Tree, Version string
	// Verify fetches what is pinned already, too, and checks it.
	Verify bool
	// CheckTree reports a path that a spec names and its tree lacks. Verify needs it.
	CheckTree func(context.Context, *artifact.Client, *api.PackageSourceSpec) error
	Client    *artifact.Client
	Warn      func(string)
}

// version is an entry on its way into the index.
type version struct {
	name string
	// where is a file and line, or says that the entry is from the earlier index.
	where       string
	spec        *api.PackageSourceSpec
	annotations map[string]string
	signatures  []trust.Signature
	// marks are those of an entry from the earlier index.
	marks resolve.Marks
	// changed says that the spec is no longer the one that was signed.
	changed bool
}

func (v *version) String() string { return v.name + " " + repo.Label(v.spec.Version, v.spec.Build) }

const fromEarlier = "the merged index"

// Build returns an index without dates. It changes the sources' specs.
func Build(ctx context.Context, options Options) (*repo.Index, error) {
	index := &repo.Index{Packages: map[string]*repo.Package{}}
	versions, err := earlierVersions(options.Earlier, index)
	if err != nil {
		return nil, err
	}
	if err := complete(ctx, options); err != nil {
		return nil, err
	}
	for _, item := range options.Sources {
		v, err := fromSource(item)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", item.Position, err)
		}
		if err := v.spec.CheckNames(); err != nil {
			options.Warn(fmt.Sprintf("%s: %v", v.where, err))
		}
		versions = append(versions, v)
	}
	relocate(versions, options.Relocations, options.Warn)
	if err := pin(ctx, options, versions); err != nil {
		return nil, err
	}
	byName := map[string][]*version{}
	for _, v := range versions {
		byName[v.name] = append(byName[v.name], v)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if index.Packages[name] == nil {
			index.Packages[name] = &repo.Package{}
		}
		if err := fill(index.Packages[name], byName[name], options.Warn); err != nil {
			return nil, err
		}
	}
	warnUninstallable(versions, byName, options.Warn)
	return index, nil
}

// earlierVersions decodes the entries that this kubepkg understands, and copies the rest into index as they are.
func earlierVersions(earlier, index *repo.Index) ([]*version, error) {
	if earlier == nil {
		return nil, nil
	}
	var versions []*version
	for _, name := range slices.Sorted(maps.Keys(earlier.Packages)) {
		old := earlier.Packages[name]
		pkg := &repo.Package{Description: old.Description, Home: old.Home, Bulletin: old.Bulletin}
		index.Packages[name] = pkg
		for _, entry := range old.Versions {
			v := &version{name: name, where: fromEarlier, spec: &api.PackageSourceSpec{}, annotations: entry.Annotations(), signatures: entry.Signatures, marks: entry.Marks}
			if err := json.Unmarshal(entry.Spec, v.spec); err != nil {
				return nil, err
			}
			if digest, err := api.SpecDigest(v.spec); err != nil || digest != entry.Digest {
				pkg.Versions = append(pkg.Versions, entry)
			} else {
				versions = append(versions, v)
			}
		}
	}
	return versions, nil
}

func fromSource(item manifest.Item[api.PackageSource]) (*version, error) {
	source := item.Object
	v := &version{name: source.Name, where: item.Position.String(), spec: &source.Spec, annotations: source.Annotations}
	if source.Spec.Version == "" {
		return nil, hint.With(fmt.Errorf("%s has no spec.version, which an index needs", source.Name), "set one, or give --version")
	}
	if text := source.Annotations[api.AnnotationSignatures]; text != "" && json.Unmarshal([]byte(text), &v.signatures) != nil {
		return nil, hint.With(fmt.Errorf("the annotation %s is not a JSON list of signatures", api.AnnotationSignatures), "remove it, and sign again with `kubepkg trust sign`")
	}
	return v, nil
}

// fill adds one package's versions, the earlier index's first.
func fill(pkg *repo.Package, versions []*version, warn func(string)) error {
	type key struct {
		version string
		build   int32
	}
	at, origins := map[key]int{}, map[key]string{}
	for i, entry := range pkg.Versions {
		at[key{entry.Version, entry.Build}], origins[key{entry.Version, entry.Build}] = i, fromEarlier
	}
	for _, v := range versions {
		if err := repo.CheckPinned(v.spec); err != nil {
			return hint.With(fmt.Errorf("%s: %s: %w", v.where, v, err), "`kubepkg push` publishes a package tree and prints the url")
		}
		entry, err := repo.EntryOf(v.spec, v.annotations)
		if err != nil {
			return fmt.Errorf("%s: %w", v.where, err)
		}
		entry.Marks = cmp.Or(v.marks, entry.Marks)
		k := key{entry.Version, entry.Build}
		i, known := at[k]
		switch {
		case !known:
			i = len(pkg.Versions)
			at[k], origins[k], pkg.Versions = i, v.where, append(pkg.Versions, entry)
		case pkg.Versions[i].Digest != entry.Digest:
			return conflict(v, origins[k])
		case pkg.Versions[i].SkipPlatformValues != entry.SkipPlatformValues:
			if origins[k] != fromEarlier {
				return conflict(v, origins[k])
			}
			// This is no error, since an index that could not carry the annotation may have published it.
			warn(fmt.Sprintf("%s: %s is already published with another %s, and stays so; raise spec.build to change it", v.where, v, api.AnnotationSkipPlatformValues))
			continue
		}
		// No digest covers these, so a source may correct them.
		marks := &pkg.Versions[i].Marks
		if known && entry.UpgradeFrom != "" && entry.UpgradeFrom != marks.UpgradeFrom {
			warn(fmt.Sprintf("%s: %s now upgrades from %s, and was published with %s", v.where, v, entry.UpgradeFrom, cmp.Or(marks.UpgradeFrom, "no limit")))
		}
		marks.Notes, marks.UpgradeFrom = cmp.Or(entry.Notes, marks.Notes), cmp.Or(entry.UpgradeFrom, marks.UpgradeFrom)
		if v.changed && len(v.signatures) > 0 {
			warn(fmt.Sprintf("%s: pinning or relocating has changed %s, so its signatures are dropped; sign it again with `kubepkg trust sign`", v.where, v))
			continue
		}
		for _, signature := range v.signatures {
			pkg.Versions[i].Signatures = trust.WithSignature(pkg.Versions[i].Signatures, signature)
		}
	}
	describe(pkg, versions)
	return nil
}

func conflict(v *version, other string) error {
	err := fmt.Errorf("%s is defined twice, differently: in %s and in %s", v, other, v.where)
	if other == fromEarlier {
		err = errors.New(v.where + ": " + v.String() + " is already published with other content, and published versions are immutable")
	}
	return hint.With(err, "raise spec.build to %d for the changed one; if a recipe built it, raise it in the recipe, and delete the changed file", v.spec.Build+1)
}

// describe takes the description and the home of the newest source that has them.
func describe(pkg *repo.Package, versions []*version) {
	described := slices.DeleteFunc(slices.Clone(versions), func(v *version) bool { return len(v.annotations) == 0 })
	slices.SortStableFunc(described, func(a, b *version) int {
		return resolve.Compare(resolve.Candidate{Version: a.spec.Version, Build: a.spec.Build}, resolve.Candidate{Version: b.spec.Version, Build: b.spec.Build})
	})
	for _, v := range described {
		if text := v.annotations[api.AnnotationDescription]; text != "" {
			pkg.Description = text
		}
		if text := v.annotations[api.AnnotationHome]; text != "" {
			pkg.Home = text
		}
	}
}
