package chart

import (
	"maps"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v3/pkg/chart"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

// Recorded is a chart as a release's record has it: without its subcharts, and with its values parsed.
type Recorded struct {
	chart    *helmchart.Chart
	manifest string
}

// FromRecord wraps the chart of a release, with the manifest that it gave.
func FromRecord(c *helmchart.Chart, manifest string) *Recorded { return &Recorded{c, manifest} }

// IsWhole reports whether no subchart had a part in the release.
func (r *Recorded) IsWhole() bool {
	return len(r.chart.Metadata.Dependencies) == 0 && !strings.Contains(r.manifest, "# Source: "+r.chart.Name()+"/charts/")
}

// Matches reports whether a chart has the record's templates, files, schema and locked dependencies.
func (r *Recorded) Matches(c *Chart) bool {
	locked := func(of *helmchart.Chart) string {
		if of.Lock == nil {
			return ""
		}
		return of.Lock.Digest
	}
	return r.chart.Name() == c.Name() && r.chart.AppVersion() == c.loaded.AppVersion() && locked(r.chart) == locked(c.loaded) &&
		maps.EqualFunc(contentOf(r.chart), contentOf(c.loaded), slices.Equal)
}

func contentOf(c *helmchart.Chart) map[string][]byte {
	files := map[string][]byte{}
	for _, file := range slices.Concat(c.Templates, c.Files) {
		files[file.Name] = file.Data
	}
	if len(c.Schema) > 0 {
		files["values.schema.json"] = c.Schema
	}
	return files
}

// Files are those of the chart's folder, with the given default values.
func (r *Recorded) Files(defaults map[string]any) (files map[string][]byte, err error) {
	files = contentOf(r.chart)
	// These name dependencies, all of which were switched off.
	delete(files, "requirements.yaml")
	delete(files, "requirements.lock")
	if files["Chart.yaml"], err = yamlfile.Marshal(r.chart.Metadata); err == nil && len(defaults) > 0 {
		files[valuesFile], err = yamlfile.Marshal(defaults)
	}
	return files, err
}
