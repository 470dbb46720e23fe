package build

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
)

// Pushed is one chart in the registry.
type Pushed struct {
	Chart api.Chart
	// Reused says that the registry had it already.
	Reused bool
}

// Publish pushes the charts below an oci:// path, and returns the PackageSource that pins them.
func (b *Builder) Publish(ctx context.Context, pkg *Package, registry, group string) (*api.PackageSource, []Pushed, error) {
	var pushed []Pushed
	charts := pkg.chartsBelow(registry)
	for _, name := range slices.Sorted(maps.Keys(charts)) {
		published, err := b.push(ctx, pkg, artifact.ChartRef(*charts[name]))
		if err != nil {
			return nil, nil, err
		}
		charts[name].Digest = published.LayerDigest
		pushed = append(pushed, Pushed{Chart: *charts[name], Reused: published.Reused})
	}
	source := pkg.source(charts, group)
	return source, pushed, source.Spec.Validate()
}

// push also knows a chart that kubepkg 1.3 has published from the same recipe.
func (b *Builder) push(ctx context.Context, pkg *Package, ref artifact.ChartRef) (artifact.Published, error) {
	origin := artifact.Origin{Source: pkg.Recipe.Metadata.Annotations[api.AnnotationHome], Revision: ref.Version}
	published, refusal := b.Client.PushChart(ctx, ref, pkg.Charts[ref.Name], origin)
	if !errors.Is(refusal, artifact.ErrImmutable) {
		return published, refusal
	}
	files, err := b.assemble(ctx, pkg.Recipe, ref.Name, pkg.sources, renameKeepingKeys)
	if err != nil {
		return published, refusal
	}
	archive, err := artifact.Pack(files, ref.Name)
	if err != nil {
		return published, err
	}
	return b.Client.PushChart(ctx, ref, archive, origin)
}

// Unpublished is the PackageSource of charts that no registry has. Its Package stands in for one.
func (pkg *Package) Unpublished(group string) *api.PackageSource {
	return pkg.source(pkg.chartsBelow("oci://unpublished.invalid"), group)
}

// OpenBlob gives one of the charts by its digest.
func (pkg *Package) OpenBlob(digest string) (io.ReadCloser, error) {
	for _, archive := range pkg.Charts {
		if artifact.Digest(archive.Data) == digest {
			return io.NopCloser(bytes.NewReader(archive.Data)), nil
		}
	}
	return nil, fs.ErrNotExist
}

// WriteCharts unpacks each chart into a directory of its name below dir.
func (pkg *Package) WriteCharts(dir string) error {
	for _, archive := range pkg.Charts {
		files, err := artifact.Unpack(archive.Data)
		if err == nil {
			err = writeFiles(dir, files)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (pkg *Package) chartsBelow(registry string) map[string]*api.Chart {
	r, charts := pkg.Recipe, map[string]*api.Chart{}
	for name, archive := range pkg.Charts {
		charts[name] = &api.Chart{
			Repository: strings.TrimRight(registry, "/") + "/" + r.Metadata.Name, Name: name, Version: r.ChartVersion(), Digest: artifact.Digest(archive.Data),
		}
	}
	return charts
}

func (pkg *Package) source(charts map[string]*api.Chart, group string) *api.PackageSource {
	r := pkg.Recipe
	source := &api.PackageSource{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion(group).String(), Kind: "PackageSource"},
		ObjectMeta: metav1.ObjectMeta{Name: r.Metadata.Name, Labels: r.Metadata.Labels, Annotations: r.Metadata.Annotations},
		Spec:       *r.Spec.Package.DeepCopy(),
	}
	source.Spec.Version, source.Spec.Build = r.Spec.Version, r.Spec.Build
	for _, variant := range source.Spec.Variants {
		for i, component := range variant.Components {
			if chart := charts[component.Path]; chart != nil {
				variant.Components[i].Path, variant.Components[i].Chart = "", chart
			}
		}
	}
	return source
}
