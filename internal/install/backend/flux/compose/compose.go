// Package compose builds Flux's objects with Flux's own API types, for the flux backend and for
// `kubepkg render`.
//
// A component and the place of its chart go in, and the specs of a HelmRelease and of its sources
// come out. Nothing here reads a cluster or a registry. Object writes only the fields that were
// set, spelt as released versions spell them, so that no stored or committed object changes.
package compose

import (
	"cmp"
	"path"
	"strings"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/kustomize"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	watcherv1 "github.com/fluxcd/source-watcher/api/v2/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
)

// ValuesKey is the key that holds the values in a Secret or a ConfigMap. It is Flux's default.
const ValuesKey = "values.yaml"

// keepCRDs stops helm-controller from deleting a templated CRD, and so all its objects, with the release.
const keepCRDs = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: any\n  annotations:\n    helm.sh/resource-policy: keep\n"

// interval is how often Flux reconciles each object.
var interval = metav1.Duration{Duration: 10 * time.Minute}

// HelmRelease returns the spec of a component's HelmRelease, without its chart and its values.
func HelmRelease(releaseName string, install *api.Install, timeout time.Duration) *helmv2.HelmReleaseSpec {
	spec := &helmv2.HelmReleaseSpec{Interval: interval, ReleaseName: releaseName}
	patch := kustomize.Patch{Target: &kustomize.Selector{Kind: "CustomResourceDefinition"}, Patch: keepCRDs}
	spec.PostRenderers = []helmv2.PostRenderer{{Kustomize: &helmv2.Kustomize{Patches: []kustomize.Patch{patch}}}}
	if timeout > 0 {
		spec.Timeout = &metav1.Duration{Duration: timeout}
	}
	if install.UpgradeCRDs == api.CRDsCreateReplace {
		spec.Install = &helmv2.Install{CRDs: helmv2.CreateReplace}
	}
	if install.UpgradeCRDs != "" {
		spec.Upgrade = &helmv2.Upgrade{CRDs: helmv2.CRDsPolicy(install.UpgradeCRDs)}
	}
	if install.WaitStrategy != "" {
		spec.WaitStrategy = &helmv2.WaitStrategy{Name: helmv2.WaitStrategyName(install.WaitStrategy)}
	}
	for _, check := range install.HealthCheckExprs {
		spec.HealthCheckExprs = append(spec.HealthCheckExprs, kustomize.CustomHealthCheck{
			APIVersion:             check.APIVersion,
			Kind:                   check.Kind,
			HealthCheckExpressions: kustomize.HealthCheckExpressions{Current: check.Current, InProgress: check.InProgress, Failed: check.Failed},
		})
	}
	return spec
}

// HelmRepository returns the spec of the source for a chart in an HTTP repository.
func HelmRepository(chart artifact.ChartRef, access Access) *sourcev1.HelmRepositorySpec {
	return &sourcev1.HelmRepositorySpec{URL: chart.Repository, Interval: interval, SecretRef: secretRef(access.Login), CertSecretRef: secretRef(access.CA)}
}

// OCIRepository returns the spec of the source for one layer of an artifact in a registry.
func OCIRepository(url string, ref sourcev1.OCIRepositoryRef, layer sourcev1.OCILayerSelector, access Access) *sourcev1.OCIRepositorySpec {
	spec := &sourcev1.OCIRepositorySpec{
		URL: url, Reference: &ref, LayerSelector: &layer, Interval: interval,
		Insecure: access.PlainHTTP, SecretRef: secretRef(access.Login), CertSecretRef: secretRef(access.CA), Provider: access.Provider,
	}
	if layer.Operation == sourcev1.OCILayerExtract {
		// Without a list of its own, Flux leaves out pictures, archives and more.
		spec.Ignore = new("!*")
	}
	return spec
}

// Access is how Flux reaches a server.
type Access struct {
	// Login and CA name Secrets beside the source, or are "".
	Login, CA string
	// Provider and PlainHTTP are for registries. Provider is the cloud whose identity Flux logs in with.
	Provider  string
	PlainHTTP bool
}

func secretRef(name string) *meta.LocalObjectReference {
	if name == "" {
		return nil
	}
	return &meta.LocalObjectReference{Name: name}
}

// ChartInHelmRepository is a HelmRelease's chart in the named HelmRepository.
func ChartInHelmRepository(name string, chart artifact.ChartRef) *helmv2.HelmChartTemplate {
	return &helmv2.HelmChartTemplate{Spec: helmv2.HelmChartTemplateSpec{
		Chart:     chart.Name,
		Version:   chart.Version,
		SourceRef: helmv2.CrossNamespaceObjectReference{Kind: sourcev1.HelmRepositoryKind, Name: name},
	}}
}

// ChartInGit is a HelmRelease's chart in the GitRepository that holds a package's tree.
func ChartInGit(tree *api.SourceRef, component *api.Component) *helmv2.HelmChartTemplate {
	directory := chartDirectory(cmp.Or(tree.Path, "packages"), component)
	spec := helmv2.HelmChartTemplateSpec{
		Chart:     "./" + directory,
		SourceRef: helmv2.CrossNamespaceObjectReference{Kind: sourcev1.GitRepositoryKind, Namespace: tree.Namespace, Name: tree.Name},
		// Flux would otherwise ignore a commit that leaves the chart's version alone.
		ReconcileStrategy: sourcev1.ReconcileStrategyRevision,
	}
	for _, file := range component.ValuesFiles {
		spec.ValuesFiles = append(spec.ValuesFiles, "./"+path.Join(directory, file))
	}
	return &helmv2.HelmChartTemplate{Spec: spec}
}

// ChartInOCIRepository is a HelmRelease's chartRef to the named OCIRepository.
func ChartInOCIRepository(name string) *helmv2.CrossNamespaceSourceReference {
	return &helmv2.CrossNamespaceSourceReference{Kind: sourcev1.OCIRepositoryKind, Name: name}
}

// ChartInGeneratedArtifact is a HelmRelease's chartRef to the named output of an ArtifactGenerator.
func ChartInGeneratedArtifact(name string) *helmv2.CrossNamespaceSourceReference {
	return &helmv2.CrossNamespaceSourceReference{Kind: "ExternalArtifact", Name: name}
}

// ArtifactGenerator returns the spec that copies a component's chart out of the package tree in an
// OCIRepository, since a HelmRelease can only take a whole artifact. It has one source and one
// output, which the caller names.
func ArtifactGenerator(namespace, repository, treePath string, component *api.Component) *watcherv1.ArtifactGeneratorSpec {
	const alias = "tree"
	from := path.Join("@"+alias, chartDirectory(treePath, component))
	copies := []watcherv1.CopyOperation{{From: from + "/**", To: "@artifact/chart/"}}
	strategy := watcherv1.OverwriteStrategy
	for _, file := range component.ValuesFiles {
		copies = append(copies, watcherv1.CopyOperation{From: path.Join(from, file), To: "@artifact/chart/values.yaml", Strategy: strategy})
		strategy = watcherv1.MergeStrategy
	}
	return &watcherv1.ArtifactGeneratorSpec{
		Sources:         []watcherv1.SourceReference{{Alias: alias, Kind: sourcev1.OCIRepositoryKind, Namespace: namespace, Name: repository}},
		OutputArtifacts: []watcherv1.OutputArtifact{{Copy: copies}},
	}
}

func chartDirectory(treePath string, component *api.Component) string {
	return path.Join(strings.TrimLeft(treePath, "/"), component.Path)
}
