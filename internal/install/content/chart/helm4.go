package chart

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"sync"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// asHelm4 finishes loading a chart and its subcharts where Helm 3's loader would misread one that was written for Helm 4.
func asHelm4(c *helmchart.Chart) error {
	if c.Metadata.APIVersion == "v3" {
		return hint.With(fmt.Errorf("chart %s has apiVersion: v3, Helm 4's experimental format, which kubepkg does not read", c.Name()),
			"use a version of the chart that has apiVersion: v2")
	}
	for _, file := range c.Raw {
		if file.Name == valuesFile && bytes.Contains(file.Data, []byte("\n---")) {
			c.Values = values.Merge(append([]map[string]any{c.Values}, documentsOf(file.Data)...)...)
		}
	}
	for _, subchart := range c.Dependencies() {
		if err := asHelm4(subchart); err != nil {
			return err
		}
	}
	return nil
}

// documentsOf reads the documents of a values.yaml. It leaves out those that are no values, since
// Helm 3 never looks at a later one, and so takes such a chart.
func documentsOf(text []byte, options ...yaml.JSONOpt) []map[string]any {
	var layers []map[string]any
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		document, err := reader.Read()
		if err != nil {
			return layers
		}
		var layer map[string]any
		if yaml.Unmarshal(document, &layer, options...) == nil {
			layers = append(layers, layer)
		}
	}
}

// ReadDefaults reads a chart's values.yaml, with its documents merged and its numbers as json.Number.
func ReadDefaults(text []byte) (map[string]any, error) {
	exact := func(decoder *json.Decoder) *json.Decoder {
		decoder.UseNumber()
		return decoder
	}
	var first map[string]any
	if err := yaml.Unmarshal(text, &first, exact); err != nil {
		return nil, err
	}
	return values.Merge(append([]map[string]any{first}, documentsOf(text, exact)...)...), nil
}

// HelmVersion is the version of the Helm that renders, in full. Helm's library knows only its major and minor number.
var HelmVersion = sync.OnceValue(func() string {
	if build, known := debug.ReadBuildInfo(); known {
		for _, module := range build.Deps {
			if module.Path == "helm.sh/helm/v3" {
				return module.Version
			}
		}
	}
	return chartutil.DefaultCapabilities.HelmVersion.Version + ".0"
})
