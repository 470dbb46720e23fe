package helmchart

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

const sourceComment = "# Source: "

// parse reads the objects of YAML documents, with lists flattened. A document's own source
// comment names it in errors; source does for those that have none.
func parse(source, manifest string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifest)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil {
			objects, err = appendDocument(objects, document)
		}
		if err != nil {
			if _, named, found := strings.Cut(string(document), sourceComment); found {
				source, _, _ = strings.Cut(named, "\n")
			}
			return nil, fmt.Errorf("%s: %w", source, err)
		}
	}
}

func appendDocument(objects []*unstructured.Unstructured, document []byte) ([]*unstructured.Unstructured, error) {
	content, err := decode(document)
	if err != nil {
		return nil, err
	}
	return appendObject(objects, content)
}

func decode(document []byte) (content any, err error) {
	asJSON, err := yaml.YAMLToJSON(document)
	if err == nil {
		err = utiljson.Unmarshal(asJSON, &content)
	}
	return content, err
}

func appendObject(objects []*unstructured.Unstructured, content any) (_ []*unstructured.Unstructured, err error) {
	if content == nil {
		return objects, nil
	}
	fields, _ := content.(map[string]any)
	obj := &unstructured.Unstructured{Object: fields}
	if items, isList := fields["items"]; isList && strings.HasSuffix(obj.GetKind(), "List") {
		entries, _ := items.([]any)
		for _, entry := range entries {
			typeItem(entry, obj)
			if objects, err = appendObject(objects, entry); err != nil {
				return nil, err
			}
		}
		return objects, nil
	}
	switch {
	case obj.GroupVersionKind().Kind == "" || obj.GroupVersionKind().Version == "":
		return nil, errors.New("a document lacks its apiVersion or its kind")
	case obj.GetName() == "" && obj.GetGenerateName() == "":
		return nil, fmt.Errorf("a %s has no name, or one that is not a string", obj.GetKind())
	}
	dropServerFields(obj)
	return append(objects, obj), nil
}

func parseCRDs(c *chart.Chart) ([]*unstructured.Unstructured, error) {
	var crds []*unstructured.Unstructured
	for _, file := range c.CRDObjects() {
		objects, err := parse(file.Filename, string(file.File.Data))
		if err != nil {
			return nil, err
		}
		crds = append(crds, objects...)
	}
	return crd.Distinct(crds), nil
}

// CRDs returns the objects in the crds/ directories of a release's chart.
func (renderer *Renderer) CRDs(ctx context.Context, rel *helmrelease.Release) ([]*unstructured.Unstructured, error) {
	crds, err := parseCRDs(rel.Chart)
	if err != nil {
		return nil, fmt.Errorf("release %s: %w", RefOf(rel), err)
	}
	return crds, renderer.setNamespaces(ctx, RefOf(rel), crds, nil)
}

// Hook is one of a release's hooks, with its objects.
type Hook struct {
	*helmrelease.Hook
	Objects []*unstructured.Unstructured
}

// Hooks returns the hooks that any of the events runs, in the release's order.
// crds define kinds that may not be served yet.
func (renderer *Renderer) Hooks(ctx context.Context, rel *helmrelease.Release, crds []*unstructured.Unstructured, events ...helmrelease.HookEvent) ([]Hook, error) {
	var hooks []Hook
	var all []*unstructured.Unstructured
	for _, hook := range rel.Hooks {
		if !slices.ContainsFunc(events, func(event helmrelease.HookEvent) bool { return slices.Contains(hook.Events, event) }) {
			continue
		}
		objects, err := parse(hook.Path, hook.Manifest)
		if err != nil {
			return nil, err
		}
		hooks = append(hooks, Hook{Hook: hook, Objects: objects})
		all = append(all, objects...)
	}
	return hooks, renderer.setNamespaces(ctx, RefOf(rel), all, crds)
}

// HookObjects is Hooks as the engine sees them.
func (renderer *Renderer) HookObjects(ctx context.Context, rel *helmrelease.Release, crds []*unstructured.Unstructured, events ...helmrelease.HookEvent) ([]release.Hook, error) {
	hooks, err := renderer.Hooks(ctx, rel, crds, events...)
	var objects []release.Hook
	for _, hook := range hooks {
		var names []string
		for _, event := range hook.Events {
			names = append(names, event.String())
		}
		for _, obj := range hook.Objects {
			objects = append(objects, release.Hook{Object: obj, Events: names})
		}
	}
	return objects, err
}

// KeptOnUninstall finds the objects whose document has a resource policy. Helm's uninstall leaves a
// document for any value of it, and so leaves all items of a List that has one.
func (renderer *Renderer) KeptOnUninstall(ctx context.Context, rel *helmrelease.Release, crds []*unstructured.Unstructured) (map[object.Key]bool, error) {
	var objects []*unstructured.Unstructured
	for _, document := range releaseutil.SplitManifests(rel.Manifest) {
		var head releaseutil.SimpleHead
		if !strings.Contains(document, release.AnnotationResourcePolicy) || yaml.Unmarshal([]byte(document), &head) != nil || head.Metadata == nil {
			continue
		}
		if _, has := head.Metadata.Annotations[release.AnnotationResourcePolicy]; has {
			items, err := parse("the manifest of release "+RefOf(rel).String(), document)
			if err != nil {
				return nil, err
			}
			objects = append(objects, items...)
		}
	}
	err := renderer.setNamespaces(ctx, RefOf(rel), objects, crds)
	kept := map[object.Key]bool{}
	for _, obj := range objects {
		kept[object.KeyOf(obj)] = true
	}
	return kept, err
}

// RefOf names a Helm release.
func RefOf(rel *helmrelease.Release) release.Ref {
	return release.Ref{Namespace: rel.Namespace, Name: rel.Name}
}

// Objects returns the objects of a release's manifest as they are sent: with their namespaces and
// Helm's ownership marks. crds define kinds that may not be served yet.
func (renderer *Renderer) Objects(ctx context.Context, rel *helmrelease.Release, crds []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	objects, _, err := renderer.objects(ctx, rel, crds)
	return objects, err
}

func (renderer *Renderer) objects(ctx context.Context, rel *helmrelease.Release, crds []*unstructured.Unstructured) (_ []*unstructured.Unstructured, warnings []string, _ error) {
	ref := RefOf(rel)
	objects, err := parse("the manifest of release "+ref.String(), rel.Manifest)
	if err != nil {
		return nil, nil, err
	}
	for _, obj := range objects {
		object.SetLabel(obj, release.LabelManagedBy, "Helm")
		object.SetAnnotation(obj, release.AnnotationReleaseName, ref.Name)
		object.SetAnnotation(obj, release.AnnotationReleaseNamespace, ref.Namespace)
	}
	if err := renderer.setNamespaces(ctx, ref, objects, crds); err != nil {
		return nil, nil, err
	}
	objects, warnings = joinRepeated(objects)
	return objects, warnings, nil
}

// setNamespaces gives the release's namespace to the objects that need one, and takes it from those that
// have no use for one. crds define kinds that may not be served yet; an unknown kind is taken to be namespaced.
func (renderer *Renderer) setNamespaces(ctx context.Context, ref release.Ref, objects, crds []*unstructured.Unstructured) error {
	if len(objects) == 0 {
		return nil
	}
	namespaced := map[schema.GroupKind]bool{}
	for _, definition := range slices.Concat(object.CRDs(crds), object.CRDs(objects)) {
		namespaced[object.DefinedKind(definition)] = crd.Namespaced(definition)
	}
	for _, obj := range objects {
		gvk := obj.GroupVersionKind()
		if _, known := namespaced[gvk.GroupKind()]; !known {
			mapping, err := renderer.cluster.NearestMapping(ctx, gvk)
			if err != nil && !kube.IsNotServed(err) {
				return err
			}
			namespaced[gvk.GroupKind()] = mapping == nil || kube.Namespaced(mapping)
		}
		if !namespaced[gvk.GroupKind()] {
			obj.SetNamespace("")
		} else if obj.GetNamespace() == "" {
			obj.SetNamespace(ref.Namespace)
		}
	}
	return nil
}
