package render

import (
	"errors"
	"fmt"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/backend/flux/compose"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
)

func (r *renderer) flux() error {
	made := map[string]bool{"default": true, "kube-system": true}
	for _, rel := range r.releases {
		if made[rel.namespace] {
			continue
		}
		made[rel.namespace] = true
		// Pruning a namespace would take everything in it along.
		metadata := fields{"name": rel.namespace, "annotations": fields{"kustomize.toolkit.fluxcd.io/prune": "disabled"}}
		if r.needsPrivilege(rel.namespace) {
			metadata["labels"] = privileged
		}
		r.documents = append(r.documents, fields{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
	}
	for _, rel := range r.releases {
		r.noteUnsupported(rel, "privileged", rel.Install.Privileged && rel.namespace == "default")
		if err := r.fluxRelease(rel); err != nil {
			return fmt.Errorf("%s: %w", rel, err)
		}
	}
	return nil
}

func (r *renderer) fluxRelease(rel *release) error {
	doubts, err := health.CheckForFlux(rel.Install)
	if r.warnings = append(r.warnings, doubts...); err != nil {
		return err
	}
	spec := compose.HelmRelease(rel.name, rel.Install, api.DefaultTimeout)
	for _, other := range rel.needs {
		spec.DependsOn = append(spec.DependsOn, meta.DependencyReference{Namespace: other.namespace, Name: other.name})
	}
	if err := r.fluxSource(rel, spec); err != nil {
		return err
	}
	if err := r.fluxValues(rel, spec); err != nil {
		return err
	}
	return addFluxObject(r, rel, spec)
}

// fluxSource adds the source of a release's chart, and points the HelmRelease's spec at it.
func (r *renderer) fluxSource(rel *release, spec *helmv2.HelmReleaseSpec) error {
	switch {
	case rel.Chart == nil:
		spec.Chart = compose.ChartInGit(rel.pkg.Source.SourceRef, rel.Component)
		return nil
	case rel.inRegistry() || rel.pin != nil:
		address, access := rel.chartURL(), r.FluxAccess
		ref := sourcev1.OCIRepositoryRef{Tag: artifact.ChartTag(rel.chart.Version)}
		layer := sourcev1.OCILayerSelector{MediaType: artifact.ChartLayerType, Operation: sourcev1.OCILayerCopy}
		access.PlainHTTP = access.PlainHTTP || rel.plainHTTP()
		if pin := rel.pin; pin != nil {
			address, ref.Digest, layer.MediaType, access.PlainHTTP = "oci://"+pin.Name(), pin.Digest, pin.LayerType, access.PlainHTTP || pin.PlainHTTP
		}
		spec.ChartRef = compose.ChartInOCIRepository(rel.name)
		return addFluxObject(r, rel, compose.OCIRepository(address, ref, layer, access))
	default:
		spec.Chart = compose.ChartInHelmRepository(rel.name, rel.chart)
		return addFluxObject(r, rel, compose.HelmRepository(rel.chart, r.FluxAccess))
	}
}

// findPin asks for the chart's manifest, if the package is to be pinned.
func (r *release) findPin() (err error) {
	switch {
	case r.pkg.Pin == nil:
	case r.chart.Digest != "":
		r.pin, err = r.pkg.Pin(artifact.ChartRef(*r.Chart))
	case r.inRegistry():
		err = errors.New("its chart has no digest to pin")
	}
	return err
}

// fluxValues puts the values in the HelmRelease, or as text in a ConfigMap if they have a null.
func (r *renderer) fluxValues(rel *release, spec *helmv2.HelmReleaseSpec) (err error) {
	if !hasNull(rel.values) {
		spec.Values, err = compose.InlineValues(rel.values)
		return err
	}
	text, err := yamlfile.Marshal(rel.values)
	if err != nil {
		return err
	}
	name := rel.name + "-kubepkg-values"
	spec.ValuesFrom = []meta.ValuesReference{{Kind: "ConfigMap", Name: name}}
	r.documents = append(r.documents, fields{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": rel.fluxMetadata(name), "data": fields{compose.ValuesKey: string(text)},
	})
	return nil
}

func (r *release) fluxMetadata(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.namespace, Name: name, Labels: map[string]string{"app.kubernetes.io/part-of": r.pkg.Name}}
}

// addFluxObject adds one of Flux's objects under the release's name.
func addFluxObject[S compose.Spec](r *renderer, rel *release, spec *S) error {
	document, err := compose.Object(rel.fluxMetadata(rel.name), spec)
	if err != nil {
		return err
	}
	r.documents = append(r.documents, document)
	return nil
}
