package bundle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
	"github.com/kubepkg/kubepkg/internal/sbom"
)

func (c *creation) addRepositories(ctx context.Context) error {
	if c.Own != nil {
		return c.addOwnIndex(ctx)
	}
	stack, err := c.Sources.Stack(ctx)
	if err != nil {
		return err
	}
	var unsigned []string
	for _, layer := range stack.Layers {
		packages := slices.DeleteFunc(slices.Clone(c.Packages), func(p sbom.Package) bool { return p.Source.Labels[api.LabelRepository] != layer.Name })
		if len(packages) == 0 {
			continue
		}
		if layer.Trust.Mode == trust.ModeUnsigned {
			unsigned = append(unsigned, layer.Name)
		}
		r := Repository{Name: layer.Name}
		r.URL, r.Priority = c.Sources.Location(layer.Name)
		files := map[string]content{}
		for name, file := range layer.Trust.Files {
			files[name] = lateContent(file.Size, file.Read)
		}
		if layer.Index == "" {
			c.Warn(fmt.Sprintf("%s is a directory, so the bundle gets an unsigned index of it", r.URL))
			text, err := c.indexOf(ctx, packages, trust.Dates{})
			if err != nil {
				return err
			}
			files[artifact.IndexName] = contentOf(text)
		}
		for _, expiry := range layer.Trust.Expiries {
			if warning := expiry.Warning(time.Now()); warning != "" {
				c.Warn(fmt.Sprintf("repository %s: %s; after that, the bundle needs --allow-expired", layer.Name, warning))
			}
		}
		c.addRepository(r, files, packages)
	}
	if len(unsigned) > 0 && len(unsigned) < len(c.manifest.Repositories) {
		c.Warn(fmt.Sprintf("no key can verify this bundle, since it mixes signed repositories with the unsigned %s; sign that, or bundle it apart", strings.Join(unsigned, ", ")))
	}
	return nil
}

func (c *creation) addRepository(r Repository, files map[string]content, packages []sbom.Package) {
	r.Files = slices.Sorted(maps.Keys(files))
	for name, file := range files {
		c.files[repositoryPath(r.Name)+"/"+name] = file
	}
	c.manifest.Repositories = append(c.manifest.Repositories, r)
	for _, p := range packages {
		spec := &p.Source.Spec
		c.manifest.Packages = append(c.manifest.Packages, Package{
			Name: p.Source.Name, Version: spec.Version, Build: spec.Build, Repository: r.Name, Digest: p.Source.Annotations[api.AnnotationSpecDigest],
		})
	}
}

func (c *creation) addOwnIndex(ctx context.Context) error {
	text, err := c.indexOf(ctx, c.Packages, trust.Dates{Generated: c.manifest.Created})
	if err != nil {
		return err
	}
	signature, err := trust.SignIndex(text, c.Own.Keys...)
	files := map[string]content{artifact.IndexName: contentOf(text), artifact.IndexName + ".sig": contentOf(signature)}
	c.addRepository(Repository{Name: "platform", URL: "platform/" + c.Own.Name}, files, c.Packages)
	return err
}

// indexOf makes the index that a directory or a platform lacks, and gives its sources the digests that they have in it.
func (c *creation) indexOf(ctx context.Context, packages []sbom.Package, dates trust.Dates) ([]byte, error) {
	index := &repo.Index{Dates: dates, Packages: map[string]*repo.Package{}}
	for _, p := range packages {
		source := p.Source
		if source.Spec.Version == "" {
			return nil, fmt.Errorf("%s has no spec.version, which a bundle needs", source.Name)
		}
		entry, err := repo.EntryOf(&source.Spec, source.Annotations)
		if err != nil {
			return nil, err
		}
		source.Annotations[api.AnnotationSpecDigest] = entry.Digest
		published, err := c.Sources.Publication(ctx, source)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(published.Versions, func(v resolve.Candidate) bool { return resolve.Compare(v, intent.VersionOf(source)) == 0 }); i >= 0 {
			entry.Marks = published.Versions[i].Marks
		}
		pkg := cmp.Or(index.Packages[source.Name], &repo.Package{Description: source.Annotations[api.AnnotationDescription], Bulletin: published.Bulletin})
		pkg.Versions, index.Packages[source.Name] = append(pkg.Versions, entry), pkg
	}
	return index.Marshal()
}
