package flux

import (
	"encoding/json"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/kustomize"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/install/content/patch"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// addPatches has helm-controller's kustomize make the Package's patches, and rewrite the images.
func (c *composer) addPatches(rendered *release.Rendered) error {
	if c.input.Images != nil && c.input.Chart == nil {
		c.warnf("only Flux can render component %s, so its images and their login stay as they are", c.input.Component.Name)
	}
	set, err := patch.NewSet(slices.Concat(c.input.Patches, rendered.Relocations), c.input.Namespace)
	if err != nil {
		return err
	}
	renderer := c.helmRelease.PostRenderers[0].Kustomize
	for _, p := range set.Patches {
		forFlux, err := forKustomize(p, c.input.Namespace)
		if err != nil {
			return err
		}
		renderer.Patches = append(renderer.Patches, forFlux)
	}
	if rendered.PatchesHooks {
		c.helmRelease.PostRenderStrategy = helmv2.PostRenderStrategyCombined
	}
	return nil
}

func forKustomize(p *patch.Patch, namespace string) (kustomize.Patch, error) {
	target := &kustomize.Selector{
		Group: p.Target.Group, Version: p.Target.Version, Kind: p.Target.Kind, Name: p.Target.Name, Namespace: p.Target.Namespace,
		LabelSelector: p.Target.LabelSelector, AnnotationSelector: p.Target.AnnotationSelector,
	}
	if target.Namespace == namespace {
		// kustomize takes an object that names no namespace to be in default, where Helm puts it into the release's.
		target.Namespace += "|" + metav1.NamespaceDefault
	}
	text, err := json.Marshal(p.Operations)
	if p.Overlay != nil {
		// kustomize reads the patch as an object, and then gives it the kind and the name of each target.
		named := p.Overlay.DeepCopy()
		named.SetAPIVersion("v1")
		named.SetKind("Any")
		named.SetName("any")
		text, err = json.Marshal(named.Object)
	}
	return kustomize.Patch{Target: target, Patch: string(text)}, err
}
