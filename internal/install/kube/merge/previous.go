package merge

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// maybeApplied leaves out the earlier manifests that plainly never reached the live object, as when a
// pre-upgrade hook has failed. Their fields are not the release's to remove. The oldest always counts.
func maybeApplied(manifests []*unstructured.Unstructured, live *unstructured.Unstructured) []*unstructured.Unstructured {
	if len(manifests) < 2 {
		return manifests
	}
	applied, before, now := manifests[:1:1], leavesOf(manifests[0]), leavesOf(live)
	for _, manifest := range manifests[1:] {
		if after := leavesOf(manifest); !neverApplied(before, after, now) {
			applied, before = append(applied, manifest), after
		}
	}
	return applied
}

// neverApplied reports whether the live object shows nothing of the step from one manifest to the next, and
// something that the step would have changed. A value that merely differs proves nothing: a webhook may have rewritten it.
func neverApplied(before, after, live leaves) bool {
	missed := false
	for path, values := range after {
		for text, value := range values {
			switch {
			case before.has(path, text):
			case live.has(path, text):
				return false
			case live[path] == nil && !isZero(value):
				missed = true
			}
		}
	}
	for path, values := range before {
		for text := range values {
			missed = missed || !after.has(path, text) && live.has(path, text)
		}
	}
	return missed
}

// leaves has an object's plain values by their path and their text. A path names a list's entry only by its name.
type leaves map[string]map[string]any

func leavesOf(obj *unstructured.Unstructured) leaves {
	found := leaves{}
	found.add("", object.WithSecretData(obj).Object)
	return found
}

func (l leaves) add(path string, node any) {
	switch node := node.(type) {
	case nil:
	case fields:
		for name, value := range node {
			l.add(path+"."+name, value)
		}
	case []any:
		for _, entry := range node {
			l.add(path+"["+nameOf(entry)+"]", entry)
		}
	default:
		if l[path] == nil {
			l[path] = map[string]any{}
		}
		l[path][textOf(node)] = node
	}
}

func (l leaves) has(path, text string) bool { return l[path][text] != nil }
