// Package chart loads charts. It also wraps the few other things that kubepkg takes from Helm
// without a cluster, so that its callers import nothing of Helm's.
//
// An archive or a package tree goes in, and a Chart with its digest comes out. Helm's size limits
// hold for both, and a Chart never changes once it is loaded.
package chart

import (
	"bytes"
	"fmt"
	"slices"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// Chart is a chart's content. It never changes, so releases can share it.
type Chart struct {
	// Digest is the chartDigest of a revision.
	Digest string

	loaded *helmchart.Chart
}

// FromArchive reads a packed chart. Helm's limits hold: 100 MiB unpacked, and 5 MiB for one file.
func FromArchive(tgz []byte) (*Chart, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(tgz))
	if err != nil {
		return nil, hint.With(fmt.Errorf("read the chart archive: %w", err), "check the chart with `helm lint`")
	}
	if err := asHelm4(loaded); err != nil {
		return nil, err
	}
	return &Chart{Digest: api.Digest(tgz), loaded: loaded}, nil
}

// Name is the name in Chart.yaml.
func (c *Chart) Name() string { return c.loaded.Metadata.Name }

// Version is the version in Chart.yaml.
func (c *Chart) Version() string { return c.loaded.Metadata.Version }

// Description and Home are those in Chart.yaml.
func (c *Chart) Description() string { return c.loaded.Metadata.Description }
func (c *Chart) Home() string        { return c.loaded.Metadata.Home }

// KubeVersion is the chart's constraint on Kubernetes, or "".
func (c *Chart) KubeVersion() string { return c.loaded.Metadata.KubeVersion }

// IsLibrary reports whether the chart only provides templates to others.
func (c *Chart) IsLibrary() bool { return c.loaded.Metadata.Type == "library" }

// MissingDependency names the first dependency in Chart.yaml that is not in charts/, if there is one.
func (c *Chart) MissingDependency() (name string, missing bool) {
	for _, dependency := range c.loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(c.loaded.Dependencies(), func(sub *helmchart.Chart) bool { return sub.Name() == dependency.Name }) {
			return dependency.Name, true
		}
	}
	return "", false
}

// Values is values.yaml as it was written, or nil. The caller must not change it.
func (c *Chart) Values() []byte {
	for _, file := range c.loaded.Raw {
		if file.Name == valuesFile {
			return file.Data
		}
	}
	return nil
}

// Defaults are the values of the chart and of those subcharts that the supplied values switch on.
func (c *Chart) Defaults(supplied map[string]any) (map[string]any, error) {
	processed := c.Helm()
	if err := chartutil.ProcessDependenciesWithMerge(processed, supplied); err != nil {
		return nil, err
	}
	return chartutil.CoalesceValues(processed, nil)
}

// Schema is values.schema.json, or nil. The caller must not change it.
func (c *Chart) Schema() []byte { return c.loaded.Schema }

// Helm returns the chart in Helm's form, for one rendering. What Helm changes while it processes
// the dependencies is copied; files and default values, which it only reads, are shared.
func (c *Chart) Helm() *helmchart.Chart { return clone(c.loaded) }

// WithVersion is the chart as it renders under another version.
func (c *Chart) WithVersion(version string) *Chart {
	other := *c
	other.loaded = clone(c.loaded)
	other.loaded.Metadata.Version = version
	return &other
}

func clone(from *helmchart.Chart) *helmchart.Chart {
	metadata := *from.Metadata
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, dependency := range metadata.Dependencies {
		copied := *dependency
		metadata.Dependencies[i] = &copied
	}
	to := &helmchart.Chart{
		Metadata: &metadata, Lock: from.Lock, Templates: from.Templates,
		Values: from.Values, Schema: from.Schema, Files: from.Files,
	}
	for _, subchart := range from.Dependencies() {
		to.AddDependency(clone(subchart))
	}
	return to
}
