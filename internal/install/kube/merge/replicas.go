package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube"
)

// Autoscaled reports whether an autoscaler sets the replicas of a live object.
type Autoscaled func(live *unstructured.Unstructured) (bool, error)

// Autoscalers gives the Autoscaled of a release that goes from some objects to others. An autoscaler that
// the release brings counts already, and one that it gives up no longer does.
func Autoscalers(ctx context.Context, cluster *kube.Cluster, before, after []*unstructured.Unstructured) Autoscaled {
	return func(live *unstructured.Unstructured) (bool, error) {
		scalesIt := func(obj *unstructured.Unstructured) bool { return scales(obj, live) }
		switch {
		case replicasOf(live) == "0" && !scaledByController(live):
			// A HorizontalPodAutoscaler never starts a workload that has been stopped.
			return false, nil
		case slices.ContainsFunc(after, scalesIt):
			return true, nil
		case slices.ContainsFunc(before, scalesIt):
			return false, nil
		case scaledByController(live):
			return true, nil
		}
		return hasAutoscaler(ctx, cluster, live)
	}
}

// scales reports whether a manifest is an autoscaler of an object. KEDA's ScaledObject may leave out the kind.
func scales(scaler, obj *unstructured.Unstructured) bool {
	field, _, _ := unstructured.NestedFieldNoCopy(scaler.Object, "spec", "scaleTargetRef")
	target, _ := field.(fields)
	return nameOf(target) == obj.GetName() && cmp.Or(textOf(target["kind"]), "Deployment") == obj.GetKind() && scaler.GetNamespace() == obj.GetNamespace()
}

// scaledByController reports whether something other than kubectl has set the replicas through the scale subresource.
func scaledByController(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "scale" && !strings.HasPrefix(entry.Manager, "kubectl")
	})
}

func hasAutoscaler(ctx context.Context, cluster *kube.Cluster, live *unstructured.Unstructured) (bool, error) {
	scalers, err := cluster.Typed.AutoscalingV2().HorizontalPodAutoscalers(live.GetNamespace()).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("list the autoscalers in %s: %w", live.GetNamespace(), err)
	}
	return slices.ContainsFunc(scalers.Items, func(scaler autoscalingv2.HorizontalPodAutoscaler) bool {
		return scaler.Spec.ScaleTargetRef.Kind == live.GetKind() && scaler.Spec.ScaleTargetRef.Name == live.GetName()
	}), nil
}

// keepsReplicas reports whether the manifests would override an autoscaler without asking for a new number.
func (c Change) keepsReplicas() (bool, error) {
	wanted, live := replicasOf(c.Desired), replicasOf(c.Live)
	if c.Autoscaled == nil || c.Verbatim || live == "" || wanted == live {
		return false, nil
	}
	mentioned := mentionsReplicas(c.Desired) || slices.ContainsFunc(c.Previous, mentionsReplicas)
	isNewNumber := wanted != "" && slices.ContainsFunc(c.Previous, func(obj *unstructured.Unstructured) bool {
		// A number where there was none is only a number to start with, unless it stops the workload.
		return replicasOf(obj) != wanted && (replicasOf(obj) != "" || wanted == "0")
	})
	if !mentioned || isNewNumber {
		return false, nil
	}
	return c.Autoscaled(c.Live)
}

// replicasOf returns "" for an object that has none.
func replicasOf(obj *unstructured.Unstructured) string {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "replicas")
	return textOf(value)
}

// mentionsReplicas counts a null too, which resets them.
func mentionsReplicas(obj *unstructured.Unstructured) bool {
	spec, _ := obj.Object["spec"].(fields)
	_, found := spec["replicas"]
	return found
}

// withoutReplicas takes the replicas out of all manifests, so that the merge leaves them alone.
func (c Change) withoutReplicas() Change {
	without := func(obj *unstructured.Unstructured) *unstructured.Unstructured {
		obj = obj.DeepCopy()
		unstructured.RemoveNestedField(obj.Object, "spec", "replicas")
		return obj
	}
	manifests := mapSides(c.sides(), without)
	c.Previous, c.Desired = manifests.previous, manifests.desired
	return c
}
