package object

import (
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// SetLabel sets a label on an object that has metadata. Unlike SetLabels, it keeps malformed
// entries for the API server to refuse. A null entry becomes "".
func SetLabel(obj *unstructured.Unstructured, key, value string) {
	setMetadata(obj, "labels", key, value)
}

// SetAnnotation is SetLabel for an annotation.
func SetAnnotation(obj *unstructured.Unstructured, key, value string) {
	setMetadata(obj, "annotations", key, value)
}

func setMetadata(obj *unstructured.Unstructured, field, key, value string) {
	metadata, _ := obj.Object["metadata"].(map[string]any)
	if metadata[field] == nil {
		metadata[field] = map[string]any{}
	}
	entries, isMap := metadata[field].(map[string]any)
	if !isMap {
		return
	}
	for name, entry := range entries {
		if entry == nil {
			entries[name] = ""
		}
	}
	entries[key] = value
}

// SameContent reports whether two states of an object differ only in their status, and in what the server notes of each write.
func SameContent(one, other *unstructured.Unstructured) bool {
	content := func(obj *unstructured.Unstructured) map[string]any {
		bare := obj.DeepCopy()
		bare.SetManagedFields(nil)
		bare.SetResourceVersion("")
		bare.SetGeneration(0)
		delete(bare.Object, "status")
		return bare.Object
	}
	return reflect.DeepEqual(content(one), content(other))
}

// WithOwnMetadata copies an object so that its metadata and its top-level fields can be set. All else is shared.
func WithOwnMetadata(obj *unstructured.Unstructured) *unstructured.Unstructured {
	content := maps.Clone(obj.Object)
	content["metadata"] = runtime.DeepCopyJSONValue(content["metadata"])
	return &unstructured.Unstructured{Object: content}
}
