package merge

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// injectedGroups have the kinds whose caBundle a controller may fill in.
var injectedGroups = []string{"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io"}

// WithoutInjected returns a manifest without the fields that it only holds a place for: a blank
// caBundle, and the rules of an aggregated ClusterRole.
func WithoutInjected(obj *unstructured.Unstructured) *unstructured.Unstructured {
	switch {
	case obj.GetKind() == "ClusterRole" && obj.Object["aggregationRule"] != nil:
		obj = obj.DeepCopy()
		delete(obj.Object, "rules")
	case slices.Contains(injectedGroups, obj.GroupVersionKind().Group):
		obj = obj.DeepCopy()
		dropBlankCA(obj.Object)
	}
	return obj
}

func dropBlankCA(node any) {
	// Older API servers refused an empty caBundle, so charts write a line break in base64.
	const lineBreak = "Cg=="
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			dropBlankCA(item)
		}
	case map[string]any:
		if ca := node["caBundle"]; isBlank(ca) || ca == lineBreak {
			delete(node, "caBundle")
		}
		for _, value := range node {
			dropBlankCA(value)
		}
	}
}

func isBlank(value any) bool { return value == nil || value == "" }

// withOthersData keeps a Secret or a ConfigMap from losing what others have put into it. Without data
// in the manifest only the chart's own keys go, and a key that the chart has always left blank keeps its value.
func (c Change) withOthersData(desired *unstructured.Unstructured) *unstructured.Unstructured {
	isConfigMap := desired.GetKind() == "ConfigMap" && desired.GetAPIVersion() == "v1"
	live := dataOf(c.Live)
	malformed := desired.Object["data"] != nil && dataOf(desired) == nil
	if !object.IsSecret(desired) && !isConfigMap || len(live) == 0 || malformed {
		return desired
	}
	data := map[string]any{}
	for key, value := range dataOf(desired) {
		if isBlank(value) && live[key] != nil && c.wasAlwaysBlank(key) {
			value = live[key]
		}
		data[key] = value
	}
	result := &unstructured.Unstructured{Object: maps.Clone(desired.Object)}
	result.Object["data"] = data
	return result
}

func (c Change) wasAlwaysBlank(key string) bool {
	return len(c.Previous) > 0 && !slices.ContainsFunc(c.Previous, func(obj *unstructured.Unstructured) bool {
		return !isBlank(dataOf(object.WithSecretData(obj))[key])
	})
}

func dataOf(obj *unstructured.Unstructured) map[string]any {
	data, _ := obj.Object["data"].(map[string]any)
	return data
}
