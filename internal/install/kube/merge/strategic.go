package merge

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubepkg/kubepkg/internal/install/kube"
)

// strategicPatch merges an object of a built-in kind. It returns nil if there is nothing to change.
func strategicPatch(objects sides[*unstructured.Unstructured], strategy strategicpatch.LookupPatchMeta) ([]byte, types.PatchType, error) {
	var err error
	documents := mapSides(objects, func(obj *unstructured.Unstructured) (document fields) {
		if err == nil {
			document, err = copyOf(obj.Object)
		}
		return document
	})
	if err != nil {
		return nil, "", err
	}
	standIns := aliases{}
	standIns.disguise(documents, strategy)
	var encoded [3][]byte
	for i, document := range []fields{unionOf(documents.previous, strategy), documents.desired, documents.live} {
		if encoded[i], err = json.Marshal(document); err != nil {
			return nil, "", err
		}
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(encoded[0], encoded[1], encoded[2], strategy, true)
	if err != nil || string(patch) == "{}" {
		return nil, "", err
	}
	if len(standIns) == 0 {
		return patch, types.StrategicMergePatchType, nil
	}
	// The server knows no aliases, so the merge is made here and the lists are sent whole.
	content, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(encoded[2], patch, strategy)
	if err != nil {
		return nil, "", err
	}
	var merged fields
	if err := utiljson.Unmarshal(content, &merged); err != nil {
		return nil, "", err
	}
	standIns.reveal(merged)
	standIns.reveal(documents.live)
	return mergePatch(ifUnchanged(objects.live, difference(documents.live, merged)))
}

// copyOf goes through JSON, so that all sides have their numbers in the same types.
func copyOf(document fields) (copied fields, _ error) {
	content, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	err = utiljson.Unmarshal(content, &copied)
	return copied, err
}

// unionOf has the fields of all the earlier manifests, since the live object may have those of any.
func unionOf(manifests []fields, strategy strategicpatch.LookupPatchMeta) fields {
	if len(manifests) == 0 {
		return fields{}
	}
	union := manifests[0]
	for _, next := range manifests[1:] {
		// In a patch, a null would take an earlier manifest's field out of the union.
		dropNulls(next)
		// A manifest too malformed to merge was never accepted by the server either.
		if merged, err := strategicpatch.StrategicMergeMapPatchUsingLookupPatchMeta(union, next, strategy); err == nil {
			union = merged
		}
	}
	return union
}

func dropNulls(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			dropNulls(item)
		}
	case fields:
		for name, value := range node {
			if value == nil {
				delete(node, name)
			}
			dropNulls(value)
		}
	}
}

// strategyOf says how the lists of a built-in kind merge. It is nil for any other kind.
func strategyOf(kind schema.GroupVersionKind) strategicpatch.LookupPatchMeta {
	if kube.IsCustom(kind.Group) {
		return nil
	}
	typed, err := scheme.Scheme.New(kind)
	if err != nil {
		return nil
	}
	strategy, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil
	}
	return strategy
}
