package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube"
)

// allPods is podsOf's limit for a caller that must not miss one.
const allPods = 0

// podsOf lists the pods that an object runs. A Pod runs itself, and most kinds run none.
func podsOf(ctx context.Context, cluster *kube.Cluster, obj *unstructured.Unstructured, limit int64) ([]corev1.Pod, error) {
	kind := obj.GroupVersionKind().GroupKind()
	if kind == podKind {
		return []corev1.Pod{*as[corev1.Pod](obj)}, nil
	}
	if rollouts[kind] == nil && kind != jobKind {
		return nil, nil
	}
	var selector *metav1.LabelSelector
	if kind.Group == "" {
		selector = &metav1.LabelSelector{MatchLabels: as[corev1.ReplicationController](obj).Spec.Selector}
	} else {
		// The other kinds all have their selector where a ReplicaSet has.
		selector = as[appsv1.ReplicaSet](obj).Spec.Selector
	}
	list, err := cluster.Typed.CoreV1().Pods(obj.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector), Limit: limit})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !runs(obj, &pod) }), nil
}

// runs tells a workload's pods from others with the same labels, as those of a chart's hooks often have.
func runs(obj *unstructured.Unstructured, pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	if owner != nil && obj.GroupVersionKind().GroupKind() == deploymentKind {
		return owner.Name == obj.GetName()+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}
	return owner != nil && owner.UID == obj.GetUID()
}

// isLive is false for a pod that is being deleted or has ended, as an evicted one has.
func isLive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

func containersOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func findContainer(pod *corev1.Pod, matches func(corev1.ContainerStatus) bool) *corev1.ContainerStatus {
	containers := containersOf(pod)
	if i := slices.IndexFunc(containers, matches); i >= 0 {
		return &containers[i]
	}
	return nil
}

// crashing returns the first container that has failed and has not been ready since, or nil.
func crashing(pod *corev1.Pod) *corev1.ContainerStatus {
	return findContainer(pod, func(c corev1.ContainerStatus) bool {
		if ended := c.State.Terminated; ended != nil && ended.ExitCode == 0 {
			return false
		}
		inBackOff := c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff"
		return !c.Ready && (inBackOff || lastExit(c) != nil && lastExit(c).ExitCode != 0)
	})
}

// lastExit is how a container's latest run ended, or nil if none has.
func lastExit(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
}

// unstartable returns the first container that the kubelet has failed to start, such as for lack of its image, or nil.
func unstartable(pod *corev1.Pod) *corev1.ContainerStatus {
	return findContainer(pod, func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, c.State.Waiting.Reason)
	})
}

// settled reports whether a pod has had the time to crash, and no container of it has yet to start.
func settled(pod *corev1.Pod, now time.Time) bool {
	unsettled := findContainer(pod, func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil || c.State.Running != nil && now.Sub(c.State.Running.StartedAt.Time) < settleTime
	})
	return unsettled == nil && now.Sub(pod.CreationTimestamp.Time) >= settleTime
}

// conditionOf returns the zero value for a condition that the pod lacks.
func conditionOf(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.PodCondition{}
}

func isReady(pod *corev1.Pod) bool {
	return conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// podTrouble says why a pod is not ready, or returns "" if it is.
func podTrouble(pod *corev1.Pod) string {
	if pod.Status.Phase == corev1.PodSucceeded || isReady(pod) {
		return ""
	}
	if c := crashing(pod); c != nil && lastExit(*c) != nil {
		trouble := fmt.Sprintf("container %s exited with status %d%s", c.Name, lastExit(*c).ExitCode, asSuffix(lastExit(*c).Reason))
		if c.State.Waiting != nil {
			trouble += ", and is in " + c.State.Waiting.Reason
		}
		return trouble
	}
	creating := findContainer(pod, func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason == "ContainerCreating"
	})
	if c := cmp.Or(unstartable(pod), creating); c != nil {
		return c.State.Waiting.Reason + asSuffix(c.State.Waiting.Message)
	}
	if c := conditionOf(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		return c.Reason + asSuffix(c.Message)
	}
	if c := conditionOf(pod, corev1.PodReady); c.Status != "" {
		return "not ready" + asSuffix(c.Message)
	}
	return string(pod.Status.Phase)
}
