// Package diff shows what a plan does to each object.
//
// One component's objects before and after go in, and a unified diff of each changed object comes out.
// Secret data and values from Secrets are redacted, but a change to one still shows as a change. It reads
// no cluster.
package diff

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/plan/preflight"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Input is one component of a plan.
type Input struct {
	Objects []preflight.Object
	// Rendered and Again are two renderings of the same Spec, to tell which fields are random. Both may be nil.
	Rendered, Again *release.Rendered
	// Values are the new ones and Current is the release that they replace, or nil.
	Values  map[string]any
	Current *release.Release
	// Sensitive says that the new values, or the current ones, came in part from Secrets.
	Sensitive bool
	Redactor  *values.Redactor
}

// Action is what happens to an object.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Object is one object that changes.
type Object struct {
	Object string `json:"object"`
	Action Action `json:"action"`
	// Diff is in the unified format, without its two header lines.
	Diff string `json:"diff"`
	// Restarts says that the change replaces a workload's pods.
	Restarts bool `json:"restarts,omitempty"`
	// DeletesVolumes says that stored data goes with the object.
	DeletesVolumes bool `json:"deletesVolumes,omitempty"`
	CRD            bool `json:"crd,omitempty"`
}

// Of lists the objects of a component that change.
func Of(input Input) ([]Object, error) {
	secrets := newSecrets(input)
	var first, second map[object.Key]*unstructured.Unstructured
	if input.Rendered != nil && input.Again != nil {
		first, second = object.ByKey(input.Rendered.Objects), object.ByKey(input.Again.Objects)
	}
	var changed []Object
	for _, pair := range input.Objects {
		obj := cmp.Or(pair.After, pair.Live)
		before, after := shown(pair.Live), shown(pair.After)
		if reflect.DeepEqual(before, after) {
			continue
		}
		key := object.KeyOf(obj)
		entry := Object{Object: secrets.Text(key.String()), Action: Update, CRD: object.IsCRD(obj)}
		switch {
		case before == nil:
			entry.Action = Create
		case after == nil:
			entry.Action, entry.DeletesVolumes = Delete, object.IsData(obj)
		default:
			entry.Restarts = object.Restarts(pair.Live, pair.After)
		}
		secrets.hide(before, after, object.IsSecret(obj))
		if !reflect.DeepEqual(first[key], second[key]) {
			markRandom(after, shown(first[key]), shown(second[key]))
		}
		text, err := unified(before, after)
		if err != nil {
			return nil, err
		}
		entry.Diff = secrets.Text(text)
		changed = append(changed, entry)
	}
	return changed, nil
}

// Alters reports whether a write changes more of an object than its metadata.
func Alters(pair preflight.Object) bool {
	before, after := shown(pair.Live), shown(pair.After)
	delete(before, "metadata")
	delete(after, "metadata")
	return !reflect.DeepEqual(before, after)
}

// shown copies an object without the fields that the server maintains.
func shown(obj *unstructured.Unstructured) map[string]any {
	if obj == nil {
		return nil
	}
	content := object.WithSecretData(obj).DeepCopy().Object
	delete(content, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	// This annotation holds a copy of the object, which would repeat every change and reveal a Secret's data.
	unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	return content
}

func unified(before, after map[string]any) (string, error) {
	var texts [2]string
	for i, content := range []map[string]any{before, after} {
		if content != nil {
			text, err := yamlfile.MarshalObject(content)
			if err != nil {
				return "", err
			}
			texts[i] = string(text)
		}
	}
	// A whole object needs no search for common lines, and a CRD can have tens of thousands.
	switch {
	case before == nil:
		return fmt.Sprintf("@@ -0,0 +1,%d @@\n", strings.Count(texts[1], "\n")) + marked("+", texts[1]), nil
	case after == nil:
		return fmt.Sprintf("@@ -1,%d +0,0 @@\n", strings.Count(texts[0], "\n")) + marked("-", texts[0]), nil
	}
	const header = "--- a\n+++ b\n"
	text := udiff.Unified("a", "b", texts[0], texts[1])
	return text[min(len(header), len(text)):], nil
}

// marked puts a sign before each line of a text that ends with a newline.
func marked(sign, text string) string {
	return sign + strings.TrimSuffix(strings.ReplaceAll(text, "\n", "\n"+sign), sign)
}

// Summary counts a plan's changes and names the risky ones.
type Summary struct {
	Created int `json:"created"`
	Updated int `json:"updated"`
	Deleted int `json:"deleted"`
	// Volumes lists the deleted volumes, Restarts the workloads that get new pods, and CRDs the changed CRDs.
	Volumes  []string `json:"deletedVolumes,omitempty"`
	Restarts []string `json:"restarts,omitempty"`
	CRDs     []string `json:"changedCRDs,omitempty"`
}

// Summarize sums up the objects of any number of components.
func Summarize(objects []Object) Summary {
	var summary Summary
	for _, obj := range objects {
		switch obj.Action {
		case Create:
			summary.Created++
		case Update:
			summary.Updated++
		case Delete:
			summary.Deleted++
		}
		if obj.DeletesVolumes {
			summary.Volumes = append(summary.Volumes, obj.Object)
		}
		if obj.Restarts {
			summary.Restarts = append(summary.Restarts, obj.Object)
		}
		if obj.CRD {
			summary.CRDs = append(summary.CRDs, obj.Object)
		}
	}
	return summary
}
