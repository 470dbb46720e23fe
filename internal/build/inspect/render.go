// Package inspect finds what a chart brings and needs, without a cluster.
package inspect

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/chart"
)

// Objects are what charts would install, their hooks and crds/ directories included.
type Objects []*unstructured.Unstructured

// capabilities are those of a new cluster of the Kubernetes version that kubepkg is built against.
var capabilities = sync.OnceValue(func() *chartutil.Capabilities {
	c := chartutil.DefaultCapabilities.Copy()
	c.KubeVersion = chartutil.KubeVersion{Version: "v1.37.0", Major: "1", Minor: "37"}
	c.APIVersions = chartutil.VersionSet{"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1/CustomResourceDefinition", "apiregistration.k8s.io/v1"}
	for kind := range scheme.Scheme.AllKnownTypes() {
		if stable := len(kind.Version) == len("v1"); stable {
			c.APIVersions = append(c.APIVersions, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	slices.Sort(c.APIVersions)
	c.APIVersions = slices.Compact(c.APIVersions)
	return c
})

// ValuesError is a chart that does not render with the values at hand, and may with a user's.
type ValuesError struct{ Cause error }

func (e *ValuesError) Error() string { return e.Cause.Error() }

// Render runs a component's chart with its default values, under values if that JSON is not empty.
// Beside a *ValuesError it returns the chart's crds/ directories.
func Render(loaded *chart.Chart, component *api.Component, values json.RawMessage) (Objects, error) {
	c, supplied := loaded.Helm(), map[string]any{}
	if len(values) > 0 {
		if err := json.Unmarshal(values, &supplied); err != nil {
			return nil, err
		}
	}
	options := chartutil.ReleaseOptions{Name: component.ReleaseName(), Namespace: "default", Revision: 1, IsInstall: true}
	if component.Install != nil {
		options.Namespace = component.Install.Namespace
	}
	if component.IsHook() {
		supplied["kubepkg"] = map[string]any{"fromVersion": loaded.Version(), "toVersion": loaded.Version()}
	}
	if err := chartutil.ProcessDependenciesWithMerge(c, supplied); err != nil {
		return nil, err
	}
	var objects Objects
	for _, crd := range c.CRDObjects() {
		if err := objects.add(crd.Filename, string(crd.File.Data)); err != nil {
			return nil, err
		}
	}
	top, err := chartutil.ToRenderValuesWithSchemaValidation(c, supplied, options, capabilities(), true)
	if err != nil {
		return nil, err
	}
	files, err := engine.Render(c, top)
	if err != nil && strings.Contains(err.Error(), "parse error") {
		return nil, err
	} else if err != nil {
		return objects, &ValuesError{Cause: err}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Base(name) == "NOTES.txt" {
			continue
		}
		if err := objects.add(name, files[name]); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (o *Objects) add(file, text string) error {
	documents, err := Documents(text)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	for _, d := range documents {
		if hook := d.Object.GetAnnotations()["helm.sh/hook"]; !strings.HasPrefix(hook, "test") {
			*o = append(*o, d.Object)
		}
	}
	return nil
}

// Document is one object of a manifest, with the text that it was written as.
type Document struct {
	Object *unstructured.Unstructured
	// Text is "" for an item of a List.
	Text string
}

// separator is as lenient as Helm's, since templates that trim their white space give "---apiVersion".
var separator = regexp.MustCompile(`(?m)^---[ \t\r]*\n?`)

// Documents splits a manifest. It leaves out empty documents, and gives the items of a List one by one.
func Documents(text string) ([]Document, error) {
	var documents []Document
	for i, part := range separator.Split(text, -1) {
		data, err := yaml.YAMLToJSON([]byte(part))
		object := &unstructured.Unstructured{}
		if err == nil {
			err = utiljson.Unmarshal(data, &object.Object)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		case len(object.Object) == 0:
		case object.GetKind() == "":
			return nil, fmt.Errorf("document %d has no kind, so it is not a Kubernetes object", i+1)
		case strings.HasSuffix(object.GetKind(), "List") && object.IsList():
			for _, item := range mappings(object.Object["items"]) {
				documents = append(documents, Document{Object: &unstructured.Unstructured{Object: item}})
			}
		default:
			documents = append(documents, Document{Object: object, Text: part})
		}
	}
	return documents, nil
}

// mappings gives the mappings in what should be a list of them.
func mappings(value any) []map[string]any {
	list, _ := value.([]any)
	var found []map[string]any
	for _, item := range list {
		if mapping, ok := item.(map[string]any); ok {
			found = append(found, mapping)
		}
	}
	return found
}

// BuiltInAPIs lists what every new cluster serves, as "group/version" and "group/version/Kind".
func BuiltInAPIs() []string { return slices.Clone(capabilities().APIVersions) }
