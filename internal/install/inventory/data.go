package inventory

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// maxOwnerDepth ends a chain of owners that loops.
const maxOwnerDepth = 8

// dataKinds are the kinds of data, and whether each lives in a namespace.
var dataKinds = []struct {
	kind, resource string
	namespaced     bool
}{
	{object.KindClaim, "persistentvolumeclaims", true},
	{object.KindVolume, "persistentvolumes", false},
	{object.KindNamespace, "namespaces", false},
}

// stored is a claim, a volume or a namespace.
type stored struct {
	key  object.Key
	meta metav1.ObjectMeta
}

// findData fills in the data that each candidate takes along or strands. Those that have an heir stay, and need no look.
func findData(ctx context.Context, cluster *kube.Cluster, candidates []prune.Candidate, heirs map[object.Key]prune.Heir) (warnings []string, err error) {
	var going []*prune.Candidate
	namespaces := map[string]bool{}
	for i := range candidates {
		if _, stays := heirs[candidates[i].Key()]; !stays {
			going, namespaces[candidates[i].Live.GetNamespace()] = append(going, &candidates[i]), true
		}
	}
	data, warnings, err := listData(ctx, cluster, namespaces)
	if err != nil {
		return nil, err
	}
	chain := &ownerChain{cluster: cluster, read: map[types.UID][]metav1.OwnerReference{}}
	for _, item := range data {
		owners, err := chain.above(ctx, item.key.Namespace, item.meta.OwnerReferences, maxOwnerDepth)
		if err != nil {
			return nil, err
		}
		for _, c := range going {
			switch {
			case takes(c.Live, item.key, owners):
				c.Takes = append(c.Takes, item.key)
			case madeBy(c.Live, item.key) && object.IsData(c.Live):
				// The controller sets the owner of a StatefulSet's claims a little later.
				c.Takes = append(c.Takes, item.key)
			case madeBy(c.Live, item.key):
				c.Strands = append(c.Strands, item.key)
			}
		}
	}
	return warnings, nil
}

// Owned lists the data that Kubernetes would delete with a live object.
func Owned(ctx context.Context, cluster *kube.Cluster, live *unstructured.Unstructured) ([]object.Key, error) {
	candidates := []prune.Candidate{{Live: live}}
	_, err := findData(ctx, cluster, candidates, nil)
	return candidates[0].Takes, err
}

// takes reports whether deleting live deletes an item of data that has these owners, direct or not.
func takes(live *unstructured.Unstructured, data object.Key, owners []metav1.OwnerReference) bool {
	if object.IsNamespace(live) && data.Namespace == live.GetName() {
		return true
	}
	return slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool {
		definesOwner := object.IsCRD(live) && object.DefinedKind(live) == schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		return owner.UID == live.GetUID() || definesOwner
	})
}

func madeBy(live *unstructured.Unstructured, data object.Key) bool {
	if !object.IsStatefulSet(live) || data.Kind != object.KindClaim || data.Namespace != live.GetNamespace() {
		return false
	}
	_, made := object.ClaimOrdinal(live, data.Name)
	return made
}

// listData lists the data that objects in the namespaces can own. An object in no namespace can own any.
func listData(ctx context.Context, cluster *kube.Cluster, namespaces map[string]bool) (data []stored, warnings []string, err error) {
	places := slices.Sorted(maps.Keys(namespaces))
	if namespaces[""] {
		places = []string{""}
	}
	for _, kind := range dataKinds {
		for _, namespace := range places {
			if namespace != "" && !kind.namespaced {
				continue
			}
			items, err := list(ctx, cluster, kind.kind, kind.resource, namespace)
			if apierrors.IsForbidden(err) {
				warnings = append(warnings, fmt.Sprintf("you may not list %s, so the plan cannot show which of them are deleted with their owners", kind.resource))
			} else if err != nil {
				return nil, nil, err
			}
			data = append(data, items...)
		}
	}
	return data, slices.Compact(warnings), nil
}

func list(ctx context.Context, cluster *kube.Cluster, kind, resource, namespace string) ([]stored, error) {
	found, err := cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", resource, err)
	}
	items := make([]stored, len(found.Items))
	for i, item := range found.Items {
		items[i] = stored{key: object.Key{Kind: kind, Namespace: item.Namespace, Name: item.Name}, meta: item.ObjectMeta}
	}
	return items, nil
}

// Claims lists the volume claims in a namespace, each with only its name, its UID and its age.
func Claims(ctx context.Context, cluster *kube.Cluster, namespace string) ([]*unstructured.Unstructured, error) {
	items, err := list(ctx, cluster, dataKinds[0].kind, dataKinds[0].resource, namespace)
	claims := make([]*unstructured.Unstructured, len(items))
	for i, item := range items {
		claims[i] = object.Named(corev1.SchemeGroupVersion.WithKind(object.KindClaim), namespace, item.key.Name)
		claims[i].SetUID(item.meta.UID)
		claims[i].SetCreationTimestamp(item.meta.CreationTimestamp)
	}
	return claims, err
}

// ownerChain follows owner references, and reads each owner once.
type ownerChain struct {
	cluster *kube.Cluster
	read    map[types.UID][]metav1.OwnerReference
}

// above returns owners with all of their own. It passes over a Pod, since a claim that one owns is ephemeral.
func (c *ownerChain) above(ctx context.Context, namespace string, owners []metav1.OwnerReference, depth int) ([]metav1.OwnerReference, error) {
	var all []metav1.OwnerReference
	for _, owner := range owners {
		if depth == 0 || owner.APIVersion == "v1" && owner.Kind == "Pod" {
			continue
		}
		if _, known := c.read[owner.UID]; !known {
			live, err := c.cluster.Get(kube.WithoutWarnings(ctx), object.Named(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind), namespace, owner.Name))
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
			if c.read[owner.UID] = nil; live != nil {
				c.read[owner.UID] = live.GetOwnerReferences()
			}
		}
		higher, err := c.above(ctx, namespace, c.read[owner.UID], depth-1)
		if err != nil {
			return nil, err
		}
		all = append(append(all, owner), higher...)
	}
	return all, nil
}
