package platform

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/plan"
)

// The values of the repository label, which says that the source is not written by hand. The origin says the rest.
const (
	labelPublished = "chart"
	labelLocal     = "local"
)

// definition is what a package adds to its chart, and keeps from one version to the next.
type definition struct {
	name, namespace string
	needs           []api.Requirement
	rollbackSafe    bool
	apis            plan.APIs
	// plainHTTP lists the registries that are reached without TLS.
	plainHTTP string
}

// pinned is one version of a chart. Its chart has no digest for as long as it has not been fetched.
type pinned struct {
	chart api.Chart
	// version is "" for manifests.
	version string
	// origin is the chart's repository, or else the URL or the path that it came from.
	origin            string
	trust             api.ChartTrust
	description, home string
	// encrypted are the files of its manifests that sops has written. They are known only where the archive was read.
	encrypted map[string][]byte
}

// source makes the PackageSource of a version. What the user needs comes first, and then the order that the chart's objects call for.
func (d definition) source(p pinned) *api.PackageSource {
	requires := append([]api.Requirement(nil), d.needs...)
	for _, capability := range d.apis.Used {
		requires = append(requires, api.Requirement{Capability: capability, Optional: true})
	}
	component := api.Component{Name: d.name, Chart: &p.chart, Install: &api.Install{Namespace: d.namespace}}
	source := &api.PackageSource{
		ObjectMeta: metav1.ObjectMeta{Name: d.name, Labels: map[string]string{api.LabelRepository: labelPublished}},
		Spec: api.PackageSourceSpec{
			Version: p.version, Provides: d.apis.Provided,
			Variants: []api.Variant{{Name: api.DefaultVariant, Requires: requires, Components: []api.Component{component}}},
		},
	}
	if d.rollbackSafe {
		source.Spec.Rollback = &api.Rollback{Safe: true}
	}
	p.trust.Format = api.ChartTrustFormat
	trust, _ := json.Marshal(p.trust) // It holds only texts and bytes.
	source.Annotations = map[string]string{
		api.AnnotationOwnChart: string(trust), api.AnnotationOrigin: p.origin, api.AnnotationDescription: p.description, api.AnnotationHome: p.home,
	}
	if p.chart.IsStored() {
		source.Labels[api.LabelRepository] = labelLocal
	} else {
		source.Annotations[api.AnnotationPlainHTTP] = d.plainHTTP
	}
	if !keysOf(p.trust).any() && !p.trust.Bundled {
		source.Annotations[api.AnnotationUnsigned] = "true"
	}
	maps.DeleteFunc(source.Annotations, func(_, value string) bool { return value == "" })
	return source
}

// SourceOf is the PackageSource of a chart that needs nothing.
func SourceOf(name, namespace string, chart api.Chart, plainHTTP []string) *api.PackageSource {
	return definition{name: name, namespace: namespace, plainHTTP: strings.Join(plainHTTP, ",")}.source(pinned{chart: chart, version: packageVersion(chart.Version), origin: chart.Repository})
}

// partsOf is the inverse of definition.source.
func partsOf(source *api.PackageSource) (definition, pinned) {
	variant := source.Spec.Variants[0]
	d := definition{
		name: source.Name, namespace: variant.Components[0].Install.Namespace, rollbackSafe: source.Spec.RollbackSafe(),
		apis: plan.APIs{Provided: source.Spec.Provides}, plainHTTP: source.Annotations[api.AnnotationPlainHTTP],
	}
	for _, requirement := range variant.Requires {
		if requirement.Optional {
			d.apis.Used = append(d.apis.Used, requirement.Capability)
		} else {
			d.needs = append(d.needs, requirement)
		}
	}
	// Trust that cannot be read is none, so the user is asked again.
	trust, _ := source.ChartTrust()
	return d, pinned{
		chart: *source.OwnChart(), version: source.Spec.Version, origin: source.Annotations[api.AnnotationOrigin], trust: trust,
		description: source.Annotations[api.AnnotationDescription], home: source.Annotations[api.AnnotationHome],
	}
}

// packageVersion keeps a chart's spelling, unless that is one which only Helm takes, such as 1.2.
func packageVersion(chartVersion string) string {
	if _, err := api.ParseVersion(chartVersion); err == nil {
		return chartVersion
	}
	loose, err := semver.NewVersion(chartVersion)
	if err != nil {
		return chartVersion
	}
	return loose.String()
}
