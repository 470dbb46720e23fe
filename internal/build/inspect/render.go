// Package inspect finds what a chart brings and needs, without a cluster.
package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/sandbox"
)

// Objects are what charts would install, their hooks and crds/ directories included.
type Objects []*unstructured.Unstructured

// KubeVersion is the Kubernetes that kubepkg is built against.
var KubeVersion = fmt.Sprintf("v1.%d.0", api.KubernetesMinor)

// capabilities are those of a new cluster of the Kubernetes version that kubepkg is built against.
var capabilities = sync.OnceValue(func() *chartutil.Capabilities {
	c := chartutil.DefaultCapabilities.Copy()
	c.KubeVersion = chartutil.KubeVersion{Version: KubeVersion, Major: "1", Minor: strconv.Itoa(api.KubernetesMinor)}
	c.HelmVersion.Version = chart.HelmVersion()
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
func Render(ctx context.Context, loaded *chart.Chart, component *api.Component, values json.RawMessage) (Objects, error) {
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
	files, err := sandbox.Render(ctx, sandbox.Job{Chart: c, Top: top})
	if err != nil && (strings.Contains(err.Error(), "parse error") || errors.Is(err, sandbox.ErrLimit) || ctx.Err() != nil) {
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

// BuiltInAPIs lists what every new cluster serves, as "group/version" and "group/version/Kind".
func BuiltInAPIs() []string { return slices.Clone(capabilities().APIVersions) }
