package object

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// IsJob reports whether obj is a Job.
func IsJob(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().GroupKind() == schema.GroupKind{Group: "batch", Kind: "Job"}
}

// IsPod reports whether obj is a Pod.
func IsPod(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Pod"}
}

// RunsOnce reports whether obj is a Job or a Pod. Neither can be changed, or started again.
func RunsOnce(obj *unstructured.Unstructured) bool { return IsJob(obj) || IsPod(obj) }

// HasEnded reports whether obj is a Job or a Pod that has succeeded or failed.
func HasEnded(obj *unstructured.Unstructured) bool {
	if IsPod(obj) {
		phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase")
		return phase == "Succeeded" || phase == "Failed"
	}
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	conditions, _ := field.([]any)
	return IsJob(obj) && slices.ContainsFunc(conditions, func(entry any) bool {
		condition, _ := entry.(map[string]any)
		return (condition["type"] == "Complete" || condition["type"] == "Failed") && condition["status"] == "True"
	})
}
