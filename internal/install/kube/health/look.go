package health

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/kubepkg/kubepkg/internal/install/kube"
)

const (
	// controllerTime is how long a controller gets for what it does at once if it can, before a warning is due.
	controllerTime = 2 * time.Second
	// longEnough is the time waited for an object that is looked at only once.
	longEnough = time.Duration(math.MaxInt64)

	annotationSelectedNode = "volume.kubernetes.io/selected-node"
	annotationProvisioner  = "volume.kubernetes.io/storage-provisioner"
)

// lookCloser settles a readiness that is unsure, by reading what the object's own status does not say.
// If that cannot be read just now, the object is not ready yet.
func lookCloser(ctx context.Context, cluster *kube.Cluster, obj *unstructured.Unstructured, r readiness, waited time.Duration) readiness {
	if r.state != unsure {
		return r
	}
	notYet := readiness{waiting, r.reason}
	kind := obj.GroupVersionKind().GroupKind()
	switch {
	case kind == serviceKind && waited < controllerTime:
		return notYet
	case kind == serviceKind:
		return readiness{tolerated, r.reason}
	case kind == claimKind:
		return cmp.Or(lookAtClaim(ctx, cluster, as[corev1.PersistentVolumeClaim](obj), waited), notYet)
	case kind == jobKind:
		return lookAtVanishedJob(ctx, cluster, obj, r.reason)
	}
	pods, err := podsOf(ctx, cluster, obj, allPods)
	if err != nil && !apierrors.IsForbidden(err) {
		return notYet
	}
	return judgePods(rollouts[kind](obj), pods, time.Now())
}

func judgeService(service *corev1.Service) readiness {
	if service.Spec.Type == corev1.ServiceTypeLoadBalancer && len(service.Spec.ExternalIPs)+len(service.Status.LoadBalancer.Ingress) == 0 {
		return readiness{unsure, "its load balancer has no address yet"}
	}
	return readiness{state: ready}
}

func judgeClaim(claim *corev1.PersistentVolumeClaim) readiness {
	const unbound = "it is not bound to a volume"
	switch {
	case claim.Status.Phase == corev1.ClaimBound:
		return readiness{state: ready}
	case claim.Status.Phase == corev1.ClaimLost:
		return readiness{waiting, "it has lost its volume"}
	case classOf(claim) == "", claim.Spec.VolumeName != "", claim.Annotations[annotationSelectedNode] != "":
		return readiness{waiting, unbound}
	}
	return readiness{unsure, unbound}
}

// classOf also finds the default class, which the API server writes into the claim.
func classOf(claim *corev1.PersistentVolumeClaim) string {
	return cmp.Or(claim.Annotations[corev1.BetaStorageClassAnnotation], ptr.Deref(claim.Spec.StorageClassName, ""))
}

// lookAtClaim finds out whether a claim waits for its first consumer. It returns the zero value if not.
func lookAtClaim(ctx context.Context, cluster *kube.Cluster, claim *corev1.PersistentVolumeClaim, waited time.Duration) readiness {
	const firstConsumer = storagev1.VolumeBindingWaitForFirstConsumer
	class, err := cluster.Typed.StorageV1().StorageClasses().Get(ctx, classOf(claim), metav1.GetOptions{})
	if err == nil && ptr.Deref(class.VolumeBindingMode, "") == firstConsumer {
		return readiness{state: ready}
	}
	// A claim that binds at once is given to its provisioner at once.
	if !apierrors.IsForbidden(err) || claim.Annotations[annotationProvisioner] != "" {
		return readiness{}
	}
	events, err := eventsOf(ctx, cluster, claim)
	switch {
	case slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Reason == string(firstConsumer) }):
		return readiness{state: ready}
	case apierrors.IsForbidden(err) && waited >= controllerTime:
		return readiness{tolerated, "it is not bound, and is taken to wait for its first consumer, since neither its StorageClass nor its Events may be read"}
	}
	return readiness{}
}

// lookAtVanishedJob asks the Events of a Job that was deleted while no watch could see it end.
func lookAtVanishedJob(ctx context.Context, cluster *kube.Cluster, job *unstructured.Unstructured, reason string) readiness {
	events, err := eventsOf(ctx, cluster, job)
	switch {
	case slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Reason == "Completed" }):
		return readiness{state: ready}
	case err != nil && !apierrors.IsForbidden(err):
		return readiness{waiting, reason}
	}
	return readiness{failed, reason}
}
