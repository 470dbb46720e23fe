package object

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds that hold stored data.
const (
	KindClaim     = "PersistentVolumeClaim"
	KindVolume    = "PersistentVolume"
	KindNamespace = "Namespace"
)

// IsData reports whether obj is a volume claim, a volume, a namespace, or a StatefulSet whose claims go
// with it. Any other object is data only if it owns one of those, which the object alone does not tell.
func IsData(obj *unstructured.Unstructured) bool {
	if IsStatefulSet(obj) {
		return deletesClaims(obj, "whenDeleted")
	}
	return obj.GroupVersionKind().Group == "" && slices.Contains([]string{KindClaim, KindVolume, KindNamespace}, obj.GetKind())
}

// IsNamespace reports whether obj is a Namespace.
func IsNamespace(obj *unstructured.Unstructured) bool {
	return KeyOf(obj) == NamespaceKey(obj.GetName())
}

// IsStatefulSet reports whether obj is a StatefulSet.
func IsStatefulSet(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().GroupKind() == schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
}

func deletesClaims(statefulSet *unstructured.Unstructured, when string) bool {
	policy, _, _ := unstructured.NestedString(statefulSet.Object, "spec", "persistentVolumeClaimRetentionPolicy", when)
	return policy == "Delete"
}

// ClaimOrdinal reports whether a StatefulSet's volumeClaimTemplates make the named claim, and for which of its pods.
func ClaimOrdinal(statefulSet *unstructured.Unstructured, claim string) (ordinal int64, made bool) {
	field, _, _ := unstructured.NestedFieldNoCopy(statefulSet.Object, "spec", "volumeClaimTemplates")
	templates, _ := field.([]any)
	for _, template := range templates {
		fields, _ := template.(map[string]any)
		name, _, _ := unstructured.NestedString(fields, "metadata", "name")
		if ordinal, made := OrdinalIn(claim, name, statefulSet.GetName()); made {
			return ordinal, true
		}
	}
	return 0, false
}

// OrdinalIn is ClaimOrdinal for one of a StatefulSet's templates.
func OrdinalIn(claim, template, statefulSet string) (ordinal int64, made bool) {
	number, matches := strings.CutPrefix(claim, template+"-"+statefulSet+"-")
	parsed, err := strconv.ParseUint(number, 10, 31)
	return int64(parsed), matches && err == nil
}

// ScalesAway returns a test for the claims that Kubernetes deletes when a StatefulSet changes from before
// to after. It returns nil if there are none.
func ScalesAway(before, after *unstructured.Unstructured) func(claim string) bool {
	if !IsStatefulSet(after) || !deletesClaims(after, "whenScaled") {
		return nil
	}
	oldFirst, oldEnd := ordinals(before)
	first, end := ordinals(after)
	if first <= oldFirst && oldEnd <= end {
		return nil
	}
	return func(claim string) bool {
		ordinal, made := ClaimOrdinal(before, claim)
		return made && oldFirst <= ordinal && ordinal < oldEnd && (ordinal < first || end <= ordinal)
	}
}

func ordinals(statefulSet *unstructured.Unstructured) (first, end int64) {
	first, _, _ = unstructured.NestedInt64(statefulSet.Object, "spec", "ordinals", "start")
	replicas, set, _ := unstructured.NestedInt64(statefulSet.Object, "spec", "replicas")
	if !set {
		replicas = 1
	}
	return first, first + replicas
}
