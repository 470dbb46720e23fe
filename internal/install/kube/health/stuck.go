package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

const (
	// startTime is how long an outdated pod may take to turn ready, beyond what its probes allow.
	startTime = 30 * time.Second
	// maxDeletions bounds how often one wait deletes a pod that keeps coming back outdated.
	maxDeletions = 3
)

// replaceStuckPods has the pods deleted that keep a workload from its new template for good.
func (w *wait) replaceStuckPods(ctx context.Context, t *target) {
	if w.options.DeletePod == nil || t.live == nil || !mayHaveStuckPods(t.live) {
		return
	}
	// After a failure the next look tries again.
	pods, _ := podsOf(ctx, w.cluster, t.live, allPods)
	for _, pod := range stuckPods(t.live, pods, time.Now()) {
		if t.deletions[pod.Name] >= maxDeletions {
			continue
		}
		about := fmt.Sprintf("%s: pod %s of an outdated revision", object.KeyOf(t.live), pod.Name)
		switch deleted, err := w.options.DeletePod(ctx, &pod); {
		case deleted:
			t.deletions[pod.Name]++
			w.warn(fmt.Sprintf("%s was deleted, since it was stuck: %s", about, podTrouble(&pod)))
		case apierrors.IsForbidden(err):
			t.deletions[pod.Name] = maxDeletions
			t.advice = fmt.Sprintf("have someone who may delete pods run `kubectl delete pod %s -n %s`", pod.Name, pod.Namespace)
			w.warn(fmt.Sprintf("%s is stuck, and may not be deleted; %s", about, t.advice))
		}
	}
}

// mayHaveStuckPods is true of the workloads whose controllers leave an outdated pod that is not ready.
func mayHaveStuckPods(obj *unstructured.Unstructured) bool {
	kind := obj.GroupVersionKind().GroupKind()
	if kind != statefulSetKind && kind != daemonSetKind || !isObserved(obj) || obj.GetDeletionTimestamp() != nil {
		return false
	}
	r := rollouts[kind](obj)
	return (kind == statefulSetKind || r.manual) && r.updated < r.existing && r.ready < r.existing
}

// stuckPods are the outdated pods that are not ready and are not just starting. Under OnDelete the user
// says when a pod is replaced, so only one that cannot run at all is stuck.
func stuckPods(obj *unstructured.Unstructured, pods []corev1.Pod, now time.Time) []corev1.Pod {
	manual, outdated := rollouts[obj.GroupVersionKind().GroupKind()](obj).manual, outdatedIn(obj)
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
		broken := cmp.Or(crashing(&pod), unstartable(&pod)) != nil
		stuck := broken || !manual && !isStarting(&pod, now)
		return !isLive(&pod) || isReady(&pod) || !outdated(&pod) || !stuck
	})
}

// outdatedIn returns a test of whether a workload's controller would make a pod again from another template.
func outdatedIn(obj *unstructured.Unstructured) func(*corev1.Pod) bool {
	if obj.GroupVersionKind().GroupKind() == daemonSetKind {
		newest := obj.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
		return func(pod *corev1.Pod) bool { return newest != "" && pod.Labels["pod-template-generation"] != newest }
	}
	set := as[appsv1.StatefulSet](obj)
	firstUpdated := int(partitionOf(set))
	if set.Spec.Ordinals != nil {
		firstUpdated += int(set.Spec.Ordinals.Start)
	}
	return func(pod *corev1.Pod) bool {
		ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
		revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
		heldByPartition := ordinal < firstUpdated && revision == set.Status.CurrentRevision
		return err == nil && revision != set.Status.UpdateRevision && !heldByPartition
	}
}

// isStarting reports whether a pod that is not ready is still within the time that it may need.
func isStarting(pod *corev1.Pod, now time.Time) bool {
	if conditionOf(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable {
		return false
	}
	var allowed int32
	for _, c := range pod.Spec.Containers {
		if probe := c.StartupProbe; probe != nil {
			allowed = max(allowed, probe.InitialDelaySeconds+probe.FailureThreshold*probe.PeriodSeconds)
		}
		if probe := c.ReadinessProbe; probe != nil {
			allowed = max(allowed, probe.InitialDelaySeconds)
		}
	}
	unreadySince := cmp.Or(conditionOf(pod, corev1.PodReady).LastTransitionTime, pod.CreationTimestamp)
	return now.Sub(unreadySince.Time) < startTime+time.Duration(allowed)*time.Second
}
