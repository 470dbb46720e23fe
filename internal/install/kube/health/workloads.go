package health

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// settleTime is how long a pod that need not be ready is watched for a crash.
const settleTime = 10 * time.Second

// rollout is how far a workload is, by its status alone.
type rollout struct {
	desired, existing int32
	// updated pods have the newest template, and toUpdate of them are needed.
	updated, toUpdate int32
	// ready counts the pods of any template, and readyNeeded is how many of them must be ready.
	ready, readyNeeded int32
	// manual means that the controller replaces no pod by itself, as under OnDelete.
	manual bool
}

// rollouts reads each kind of workload as `helm --wait` does.
var rollouts = map[schema.GroupKind]func(*unstructured.Unstructured) rollout{
	deploymentKind:                      deploymentRollout,
	daemonSetKind:                       daemonSetRollout,
	statefulSetKind:                     statefulSetRollout,
	{Group: "apps", Kind: "ReplicaSet"}: replicasRollout,
	{Kind: "ReplicationController"}:     replicasRollout,
}

func deploymentRollout(obj *unstructured.Unstructured) rollout {
	d := as[appsv1.Deployment](obj)
	r := rollout{desired: ptr.Deref(d.Spec.Replicas, 1), existing: d.Status.Replicas, updated: d.Status.UpdatedReplicas, ready: d.Status.ReadyReplicas}
	if d.Spec.Paused {
		return r
	}
	var unavailable int32
	if update := d.Spec.Strategy.RollingUpdate; update != nil {
		unavailable = scaled(update.MaxUnavailable, r.desired, false)
		if unavailable == 0 && scaled(update.MaxSurge, r.desired, true) == 0 {
			unavailable = 1
		}
	}
	r.toUpdate = allBut(unavailable, r.desired)
	if r.desired > 0 {
		// The status does not say which pods are ready, so every old one is assumed to be.
		r.readyNeeded = r.toUpdate + r.existing - r.updated
	}
	return r
}

func daemonSetRollout(obj *unstructured.Unstructured) rollout {
	d := as[appsv1.DaemonSet](obj)
	desired := d.Status.DesiredNumberScheduled
	r := rollout{desired: desired, existing: desired, updated: d.Status.UpdatedNumberScheduled, ready: d.Status.NumberReady}
	if r.manual = d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType; !r.manual {
		update := ptr.Deref(d.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		r.toUpdate, r.readyNeeded = desired, allBut(scaled(update.MaxUnavailable, desired, true), desired)
	}
	return r
}

func statefulSetRollout(obj *unstructured.Unstructured) rollout {
	s := as[appsv1.StatefulSet](obj)
	r := rollout{desired: ptr.Deref(s.Spec.Replicas, 1), existing: s.Status.Replicas, updated: s.Status.UpdatedReplicas, ready: s.Status.ReadyReplicas}
	if r.manual = s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType; !r.manual {
		r.toUpdate, r.readyNeeded = r.desired-partitionOf(s), r.desired
	}
	return r
}

func partitionOf(s *appsv1.StatefulSet) int32 {
	if update := s.Spec.UpdateStrategy.RollingUpdate; update != nil {
		return ptr.Deref(update.Partition, 0)
	}
	return 0
}

func replicasRollout(obj *unstructured.Unstructured) rollout {
	desired := int32(number(obj, "spec", "replicas"))
	return rollout{desired: desired, existing: int32(number(obj, "status", "replicas")), ready: int32(number(obj, "status", "readyReplicas")), readyNeeded: desired}
}

// allBut never gives 0 for a workload that has pods, since all of them might be about to crash.
func allBut(unavailable, desired int32) int32 { return min(desired, max(1, desired-unavailable)) }

// scaled gives 0 for a value that is missing. The API server accepts no invalid one.
func scaled(value *intstr.IntOrString, total int32, roundUp bool) int32 {
	count, _ := intstr.GetScaledValueFromIntOrPercent(value, int(total), roundUp)
	return int32(count)
}

func judgeWorkload(obj *unstructured.Unstructured, r rollout) readiness {
	switch {
	case !isObserved(obj):
		return unseen
	case r.updated < r.toUpdate:
		return readiness{waiting, fmt.Sprintf("%d of %d pods are updated", r.updated, r.desired)}
	case r.ready < r.readyNeeded:
		return readiness{waiting, r.readyText()}
	case obj.GroupVersionKind().GroupKind() == statefulSetKind && !r.manual && r.existing > r.desired:
		return readiness{waiting, fmt.Sprintf("it has %d pods, and is to have %d", r.existing, r.desired)}
	case r.desired > 0 && (r.ready < r.existing || r.manual && r.ready == 0):
		return readiness{unsure, r.readyText()}
	}
	return readiness{state: ready}
}

func (r rollout) readyText() string {
	ready := r.ready
	if r.readyNeeded > r.toUpdate && r.existing > r.desired {
		ready = max(0, ready-(r.existing-r.updated))
	}
	return fmt.Sprintf("%d of %d pods are ready", ready, r.desired)
}

// judgePods decides about a workload whose strategy lets some of its pods be unready.
func judgePods(r rollout, pods []corev1.Pod, now time.Time) readiness {
	hasSettled := func(pod corev1.Pod) bool { return isLive(&pod) && settled(&pod, now) }
	switch {
	case slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return isLive(&pod) && crashing(&pod) != nil }):
	case r.manual && r.ready == 0 && !slices.ContainsFunc(pods, hasSettled):
	default:
		return readiness{state: ready}
	}
	return readiness{waiting, r.readyText()}
}

func isObserved(obj *unstructured.Unstructured) bool {
	return number(obj, "status", "observedGeneration") >= obj.GetGeneration()
}

// as converts an object of a built-in kind. The server has validated it, so that cannot fail.
func as[T any](obj *unstructured.Unstructured) *T {
	typed := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
	return typed
}
