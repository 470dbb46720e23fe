package helmchart

import (
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// typeItem gives an item of a list such as a ConfigMapList its kind, if it names none.
func typeItem(item any, list *unstructured.Unstructured) {
	if fields, _ := item.(map[string]any); fields != nil && fields["kind"] == nil && fields["apiVersion"] == nil {
		fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
	}
}

// dropServerFields removes what a manifest has kept from the cluster that it was exported from. The
// server would take both for conditions on the write.
func dropServerFields(obj *unstructured.Unstructured) {
	unstructured.RemoveNestedField(obj.Object, "metadata", "resourceVersion")
	unstructured.RemoveNestedField(obj.Object, "metadata", "uid")
}

// joinRepeated makes one object of those that have the same key, as Helm's upgrade does by patching it
// with each in turn. It returns a warning for each such key.
func joinRepeated(objects []*unstructured.Unstructured) (joined []*unstructured.Unstructured, warnings []string) {
	index, repeated := map[object.Key]int{}, map[object.Key]bool{}
	for _, obj := range objects {
		key := object.KeyOf(obj)
		i, seen := index[key]
		if !seen || key.Name == "" {
			index[key], joined = len(joined), append(joined, obj)
			continue
		}
		patched, err := merge.Change{Live: object.WithSecretData(joined[i]), Desired: obj, Verbatim: true}.Predict()
		if err != nil {
			// The dry run says what is malformed.
			patched = &unstructured.Unstructured{Object: values.Merge(joined[i].Object, obj.Object)}
		}
		if joined[i] = patched; !repeated[key] {
			warnings = append(warnings, fmt.Sprintf("the chart renders %s more than once; where they differ, the last one wins", key))
		}
		repeated[key] = true
	}
	return joined, warnings
}

// unnamedIn finds the objects of a manifest that have only a generateName.
func unnamedIn(documents []releaseutil.Manifest) []release.Unnamed {
	var unnamed []release.Unnamed
	for _, document := range documents {
		if !strings.Contains(document.Content, "generateName") {
			continue
		}
		// A mistake is reported when the whole manifest is read.
		objects, _ := parse(document.Name, document.Content)
		for _, obj := range objects {
			if obj.GetName() == "" {
				unnamed = append(unnamed, release.Unnamed{File: document.Name, Kind: obj.GetKind(), GenerateName: obj.GetGenerateName()})
			}
		}
	}
	return unnamed
}
