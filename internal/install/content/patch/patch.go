// Package patch changes rendered objects as the patches of a kustomization do.
//
// A Package's patches and the objects of one rendering go in, and the objects come out changed. The
// patches apply in order, each to the result of those before, and every one must match an object.
package patch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
)

// Patch is one of a Package's, ready to be applied.
type Patch struct {
	// Target is never nil.
	Target *api.Selector
	// Operations is set for a JSON patch, and Overlay for a strategic merge patch. That names no object.
	Operations jsonpatch.Patch
	Overlay    *unstructured.Unstructured

	label   string
	matched bool
}

// Set is the patches of one rendering. It remembers which of them have matched.
type Set struct {
	Patches []*Patch
	// namespace is that of the objects which name none.
	namespace string
	// seen names the objects that were offered, by kind.
	seen map[string][]string
}

// NewSet reads the patches of a release in a namespace.
func NewSet(patches []api.Patch, namespace string) (*Set, error) {
	set := &Set{namespace: namespace, seen: map[string][]string{}}
	for i, given := range patches {
		label := fmt.Sprintf("patches[%d]", i)
		if given.Name != "" {
			label = "the patch from " + given.Name
		}
		parsed, err := Parse(given)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label, err)
		}
		parsed.label, set.Patches = label, append(set.Patches, parsed)
	}
	return set, nil
}

// Parse tells the two kinds of patch apart, and finds the target of one that names its own object.
func Parse(given api.Patch) (parsed *Patch, err error) {
	content := given.Patch.Raw
	if text := new(string); json.Unmarshal(content, text) == nil {
		if content, err = yaml.YAMLToJSON([]byte(*text)); err != nil {
			return nil, err
		}
	}
	parsed = &Patch{Target: given.Target}
	switch content = bytes.TrimSpace(content); {
	case bytes.HasPrefix(content, []byte("[")):
		if parsed.Operations, err = jsonpatch.DecodePatch(content); err != nil {
			return nil, hint.With(fmt.Errorf("not a JSON patch: %w", err), "write each step as {op: replace, path: /spec/replicas, value: 2}")
		}
	case bytes.HasPrefix(content, []byte("{")):
		parsed.Overlay = &unstructured.Unstructured{}
		if err := utiljson.Unmarshal(content, &parsed.Overlay.Object); err != nil {
			return nil, err
		}
		parsed.Target = cmp.Or(parsed.Target, targetOf(parsed.Overlay))
		dropIdentity(parsed.Overlay)
	default:
		return nil, hint.With(errors.New("it is neither a map nor a list"), "write a strategic merge patch or a JSON patch")
	}
	if parsed.Target == nil {
		return nil, hint.With(errors.New("it names no object"), "write it as {target: {kind: KIND, name: NAME}, patch: PATCH}")
	}
	return parsed, nil
}

func targetOf(overlay *unstructured.Unstructured) *api.Selector {
	if overlay.GetKind() == "" || overlay.GetName() == "" {
		return nil
	}
	return SelectorOf(overlay)
}

// SelectorOf selects exactly one object.
func SelectorOf(obj *unstructured.Unstructured) *api.Selector {
	return &api.Selector{
		Group: regexp.QuoteMeta(obj.GroupVersionKind().Group), Kind: regexp.QuoteMeta(obj.GetKind()),
		Name: regexp.QuoteMeta(obj.GetName()), Namespace: regexp.QuoteMeta(obj.GetNamespace()),
	}
}

// dropIdentity keeps a patch from renaming its objects. kustomize asks for a name even where it has a target, so many have a dummy.
func dropIdentity(overlay *unstructured.Unstructured) {
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		unstructured.RemoveNestedField(overlay.Object, path...)
	}
}

// Apply returns the very object that it was given if no patch matches it, and nil if one deletes it.
func (s *Set) Apply(obj *unstructured.Unstructured) (_ *unstructured.Unstructured, err error) {
	kind, name := obj.GetKind(), obj.GetName()
	s.seen[kind] = append(s.seen[kind], name)
	for _, p := range s.Patches {
		placed := &metav1.ObjectMeta{Name: obj.GetName(), Namespace: cmp.Or(obj.GetNamespace(), s.namespace), Labels: obj.GetLabels(), Annotations: obj.GetAnnotations()}
		if !p.Target.Matches(obj.GroupVersionKind(), placed) {
			continue
		}
		p.matched = true
		if obj, err = p.apply(obj); err != nil {
			return nil, fmt.Errorf("%s does not fit %s %s: %w", p.label, kind, name, err)
		}
		if obj == nil {
			break
		}
	}
	return obj, nil
}

func (p *Patch) apply(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if p.Overlay != nil && p.Overlay.Object["$patch"] == "delete" {
		return nil, nil
	}
	content, err := json.Marshal(obj.Object)
	switch {
	case err != nil:
	case p.Overlay != nil:
		content, err = merge.Overlay(obj.GroupVersionKind(), content, p.Overlay.Object)
	default:
		content, err = p.Operations.Apply(content)
	}
	if err != nil {
		return nil, err
	}
	patched := &unstructured.Unstructured{}
	return patched, utiljson.Unmarshal(content, &patched.Object)
}

// CheckMatched refuses the patches that have matched nothing, which is most often a mistake or a sign that the chart has changed.
func (s *Set) CheckMatched() error {
	var unmatched []error
	for _, p := range s.Patches {
		if p.matched {
			continue
		}
		advice := "the chart renders no such kind with these values, and patches do not reach its crds/"
		if names := s.seen[p.Target.Kind]; len(names) > 0 {
			advice = fmt.Sprintf("the chart has the %s %s", p.Target.Kind, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
		}
		err := fmt.Errorf("%s matches no object: its target is %s", p.label, strings.ReplaceAll(p.Target.String(), `\.`, "."))
		unmatched = append(unmatched, hint.With(err, "%s; correct the patch, or remove it with --unpatch", advice))
	}
	return errors.Join(unmatched...)
}
