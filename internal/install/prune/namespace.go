package prune

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// derivedKinds only describe other objects, and come and go with them.
var derivedKinds = []schema.GroupKind{
	{Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}, {Kind: "Endpoints"}, {Group: "discovery.k8s.io", Kind: "EndpointSlice"},
	{Group: "coordination.k8s.io", Kind: "Lease"}, {Group: "metrics.k8s.io", Kind: "PodMetrics"},
}

// CanOccupy reports whether an object of a kind can be a reason to keep its namespace.
func CanOccupy(kind schema.GroupKind) bool { return !slices.Contains(derivedKinds, kind) }

// isIncidental reports whether an object is one that Kubernetes puts into every namespace, is a hook's, or shares the fate of an owner.
func isIncidental(obj *unstructured.Unstructured) bool {
	switch object.KeyOf(obj) {
	case object.Key{Kind: "ServiceAccount", Namespace: obj.GetNamespace(), Name: "default"},
		object.Key{Kind: "ConfigMap", Namespace: obj.GetNamespace(), Name: "kube-root-ca.crt"}:
		return true
	}
	isHook := release.IsHook(obj) && !object.IsData(obj) && !release.IsKept(obj)
	return isHook || len(obj.GetOwnerReferences()) > 0 || obj.GetDeletionTimestamp() != nil
}

// staysIn reports whether deleting a namespace would take along something that does not go anyway.
func (in Input) staysIn(namespace Entry, list List) bool {
	if slices.ContainsFunc(list, func(e Entry) bool { return e.Fate != Delete && e.Live.GetNamespace() == namespace.Live.GetName() }) {
		return true
	}
	return slices.ContainsFunc(namespace.Contents, func(obj *unstructured.Unstructured) bool {
		key := object.KeyOf(obj)
		madeByOwn := slices.ContainsFunc(list, func(e Entry) bool { return slices.Contains(e.Strands, key) })
		goesWithAnother := in.Uninstalled[release.HolderOf(obj)] && release.HolderOf(obj) != namespace.From && !release.IsKept(obj)
		return list.Find(key) == nil && !isIncidental(obj) && !madeByOwn && !goesWithAnother && !in.Uninstalled[release.RecordOf(obj)]
	})
}
