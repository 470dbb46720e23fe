package object

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// RollsPods reports whether obj is of a kind that replaces its pods when its template changes.
func RollsPods(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().Group == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, obj.GetKind())
}

// Restarts reports whether changing an object from before to after replaces its pods.
func Restarts(before, after *unstructured.Unstructured) bool {
	if !RollsPods(before) {
		return false
	}
	was, _, _ := unstructured.NestedFieldNoCopy(before.Object, "spec", "template")
	now, _, _ := unstructured.NestedFieldNoCopy(after.Object, "spec", "template")
	strategy, _, _ := unstructured.NestedString(after.Object, "spec", "updateStrategy", "type")
	return strategy != "OnDelete" && !reflect.DeepEqual(asStored(was), asStored(now))
}

// asStored leaves out the nulls and the empty lists, which the API server does not keep in a built-in object.
func asStored(node any) any {
	switch node := node.(type) {
	case []any:
		if len(node) == 0 {
			return nil
		}
		items := make([]any, len(node))
		for i, item := range node {
			items[i] = asStored(item)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for name, value := range node {
			if value = asStored(value); value != nil {
				fields[name] = value
			}
		}
		return fields
	}
	return node
}

// PodSpecOf finds the pod spec of a workload or a pod, with its JSON Pointer. It is nil for any other object.
func PodSpecOf(obj *unstructured.Unstructured) (spec map[string]any, pointer string) {
	for _, path := range [][]string{{"spec"}, {"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}} {
		field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
		if pod, _ := field.(map[string]any); pod["containers"] != nil {
			return pod, "/" + strings.Join(path, "/")
		}
	}
	return nil, ""
}

// IsWorkload reports whether obj is a pod, or of a built-in kind that makes pods.
func IsWorkload(obj *unstructured.Unstructured) bool {
	pod, _ := PodSpecOf(obj)
	return pod != nil && slices.Contains([]string{"", "apps", "batch"}, obj.GroupVersionKind().Group)
}

// ServiceAccountOf names the account that a workload's pods run as. It reports false for any other object.
func ServiceAccountOf(obj *unstructured.Unstructured) (account string, isWorkload bool) {
	pod, _ := PodSpecOf(obj)
	if pod == nil {
		return "", false
	}
	name, _ := pod["serviceAccountName"].(string)
	oldName, _ := pod["serviceAccount"].(string)
	return cmp.Or(name, oldName, "default"), true
}
