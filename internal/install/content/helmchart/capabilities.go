package helmchart

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/api"
	contentchart "github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/kube/kubeversion"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// capabilitiesWord is in every template that asks about the cluster's APIs.
const capabilitiesWord = "Capabilities"

// capabilities describes the cluster as if it served crds too.
func (renderer *Renderer) capabilities(ctx context.Context, r *Rendering, crds []*unstructured.Unstructured) (*chartutil.Capabilities, error) {
	version, err := renderer.cluster.Version(ctx)
	if err != nil {
		return nil, err
	}
	capabilities := &chartutil.Capabilities{
		KubeVersion: chartutil.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor},
		HelmVersion: chartutil.DefaultCapabilities.HelmVersion,
	}
	capabilities.HelmVersion.Version = contentchart.HelmVersion()
	if r.future != nil {
		capabilities.KubeVersion = chartutil.KubeVersion{Version: "v" + r.future.String(), Major: "1", Minor: fmt.Sprint(r.future.Minor())}
	}
	if !r.readsAPIs {
		return capabilities, nil
	}
	apis, err := renderer.cluster.APIs(ctx)
	if err != nil {
		return nil, err
	}
	kinds := slices.Concat(apis.Kinds(), apis.SubresourceKinds())
	for _, definition := range object.CRDs(crds) {
		kinds = append(kinds, crd.Kinds(definition)...)
	}
	names := apis.GroupVersions()
	if r.future != nil {
		names, kinds = nil, slices.DeleteFunc(kinds, func(kind schema.GroupVersionKind) bool { return kubeversion.Removes(r.future, kind) })
	}
	for _, kind := range kinds {
		names = append(names, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
	}
	slices.Sort(names)
	capabilities.APIVersions = slices.Compact(names)
	return capabilities, nil
}

// readsAPIs reports whether a chart may read .Capabilities. It searches files and values too, since tpl
// can run them as templates.
func readsAPIs(c *chart.Chart) bool {
	mentions := func(file *chart.File) bool { return bytes.Contains(file.Data, []byte(capabilitiesWord)) }
	return slices.ContainsFunc(c.Templates, mentions) || slices.ContainsFunc(c.Files, mentions) ||
		mentionsAPIs(c.Values) || slices.ContainsFunc(c.Dependencies(), readsAPIs)
}

func mentionsAPIs(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(value, capabilitiesWord)
	case []any:
		return slices.ContainsFunc(value, mentionsAPIs)
	case chartutil.Values:
		return mentionsAPIs(map[string]any(value))
	case map[string]any:
		for _, inner := range value {
			if mentionsAPIs(inner) {
				return true
			}
		}
	}
	return false
}

// askedAPI matches a question about an API that is spelled out.
var askedAPI = regexp.MustCompile(`APIVersions\.Has\s+"([^"/]+)(/[^"]+)"`)

// missingAPIs lists the custom APIs that a chart's templates ask for by name, and that are not served.
func missingAPIs(c *chart.Chart, served chartutil.VersionSet) []string {
	var missing []string
	for _, file := range c.Templates {
		for _, match := range askedAPI.FindAllSubmatch(file.Data, -1) {
			if name := string(match[1]) + string(match[2]); kube.IsCustom(string(match[1])) && !served.Has(name) {
				missing = append(missing, name)
			}
		}
	}
	for _, subchart := range c.Dependencies() {
		missing = append(missing, missingAPIs(subchart, served)...)
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// appliedCRDs are those of a chart's crds/ that a revision writes. Templates must not count on the others.
func (renderer *Renderer) appliedCRDs(ctx context.Context, r *Rendering, firstInstall bool) ([]*unstructured.Unstructured, error) {
	if len(r.CRDs) == 0 {
		return nil, nil
	}
	apis, err := renderer.cluster.APIs(ctx)
	if err != nil {
		return nil, err
	}
	var mode api.CRDUpgrade
	if install := r.input.Component.Install; install != nil {
		mode = install.UpgradeCRDs
	}
	return slices.DeleteFunc(object.CRDs(r.CRDs), func(definition *unstructured.Unstructured) bool {
		exists := apis.Mapping(object.DefinedKind(definition).WithVersion("")) != nil
		return !crd.Writes(mode, firstInstall, exists)
	}), nil
}
