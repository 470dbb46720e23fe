package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/kubepkg/kubepkg/internal/install/kube"
)

const (
	// podsRead bounds the pods that are read to explain one workload.
	podsRead = 200
	// linesRead and bytesRead bound what is read of a log.
	linesRead = 20
	bytesRead = 256 << 10
	// linesOfRun bounds a log that is shown whole.
	linesOfRun = 1000
)

// Evidence is what a failed wait found beyond the text of its error. Its secrets are not blanked.
type Evidence struct {
	// Pod is the one that the error names, or nil.
	Pod *corev1.Pod
	// Log has the last lines that the pod's Container wrote, in the run before the present one if Previous is set.
	Log, Container string
	Previous       bool
	// Events are the warnings about the object and the pod, oldest first.
	Events []corev1.Event
}

// evidenceError keeps its evidence out of its text, which is stored where more people can read it than a log.
type evidenceError struct {
	error
	evidence Evidence
}

func (e *evidenceError) Unwrap() error { return e.error }

// EvidenceOf returns the evidence in the error of a wait, or nil.
func EvidenceOf(err error) *Evidence {
	var found *evidenceError
	if errors.As(err, &found) {
		return &found.evidence
	}
	return nil
}

// explain finds the cause of an unready object in its pods or events, and the pod that it lies in. It returns
// "" if it finds none, or may not read them.
func explain(ctx context.Context, cluster *kube.Cluster, obj *unstructured.Unstructured) (string, *corev1.Pod) {
	if obj.GetUID() == "" || obj.GetDeletionTimestamp() != nil && !IsTransient(obj) {
		return "", nil
	}
	if c, _ := kube.ConditionOf(obj, "ReplicaFailure"); c.Status == "True" {
		return c.Why(), nil
	}
	pods, _ := podsOf(ctx, cluster, obj, podsRead)
	if pod := worstPod(pods, obj.GroupVersionKind().GroupKind() == jobKind); pod != nil {
		return fmt.Sprintf("pod %s: %s", pod.Name, podTrouble(pod)), pod
	}
	// Events explain failures with no pod, such as an unbound volume claim. One that repeats a condition adds nothing.
	gaveUp, _ := kube.ConditionOf(obj, "Failed")
	warnings := slices.DeleteFunc(warningsOf(ctx, cluster, obj), func(e corev1.Event) bool { return e.Reason == gaveUp.Reason })
	if len(warnings) > 0 {
		last := warnings[len(warnings)-1]
		return last.Reason + asSuffix(last.Message), nil
	}
	return "", nil
}

// worstPod prefers a pod that crashes, and then the newest, which belongs to the change that is waited for.
// A pod that is being deleted counts only for a Job, which deletes its pods when it gives up.
func worstPod(pods []corev1.Pod, ofJob bool) *corev1.Pod {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
		return podTrouble(&pod) == "" || pod.DeletionTimestamp != nil && !ofJob
	})
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	if len(pods) == 0 {
		return nil
	}
	first := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return crashing(&pod) != nil && (ofJob || isLive(&pod)) })
	return &pods[max(0, first)]
}

// runningPod returns a pod of a Job or a Pod that is in no trouble and has just not ended, or nil.
func runningPod(ctx context.Context, cluster *kube.Cluster, obj *unstructured.Unstructured) *corev1.Pod {
	if kind := obj.GroupVersionKind().GroupKind(); kind != jobKind && kind != podKind {
		return nil
	}
	pods, _ := podsOf(ctx, cluster, obj, podsRead)
	if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }); i >= 0 {
		return &pods[i]
	}
	return nil
}

// readLog returns the evidence in a pod's log. The Log is empty if there is none, or if it may not be read.
func readLog(ctx context.Context, cluster *kube.Cluster, pod *corev1.Pod) Evidence {
	unready := findContainer(pod, func(c corev1.ContainerStatus) bool { return c.State.Running != nil && !c.Ready })
	running := findContainer(pod, func(c corev1.ContainerStatus) bool { return c.State.Running != nil && isReady(pod) })
	container := cmp.Or(crashing(pod), unready, running)
	if container == nil {
		return Evidence{Pod: pod}
	}
	found := Evidence{Pod: pod, Container: container.Name}
	// The status may be a restart behind the kubelet, which then has only the other of the two runs.
	restarted := crashing(pod) != nil && container.State.Terminated == nil
	for _, previous := range []bool{restarted, !restarted} {
		if text := tail(ctx, cluster, pod, corev1.PodLogOptions{Container: container.Name, Previous: previous}, linesRead); text != "" {
			found.Log, found.Previous = text, previous
			break
		}
	}
	return found
}

// LogsOf returns what each container of a Pod, or of the pods of a Job, has written, as far as that can be read.
func LogsOf(ctx context.Context, cluster *kube.Cluster, obj *unstructured.Unstructured) (logs []Evidence) {
	pods, _ := podsOf(ctx, cluster, obj, podsRead)
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, pod := range pods {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if text := tail(ctx, cluster, &pod, corev1.PodLogOptions{Container: container.Name}, linesOfRun); text != "" {
				logs = append(logs, Evidence{Pod: &pod, Container: container.Name, Log: text})
			}
		}
	}
	return logs
}

// tail returns "" for a log that cannot be read.
func tail(ctx context.Context, cluster *kube.Cluster, pod *corev1.Pod, options corev1.PodLogOptions, lines int64) string {
	options.TailLines, options.LimitBytes = &lines, new(int64(bytesRead))
	// A node that is out of reach stays so for longer than a failure should wait.
	log, err := cluster.Typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).DoRaw(kube.WithPatience(ctx, 0))
	text := string(log)
	if err != nil || strings.HasPrefix(text, "unable to retrieve container logs") {
		return ""
	}
	if len(log) >= bytesRead {
		// The limit may have cut a secret, which could then not be recognised.
		return text[:strings.LastIndexByte(text, '\n')+1]
	}
	return text
}

func eventsOf(ctx context.Context, cluster *kube.Cluster, obj metav1.Object) ([]corev1.Event, error) {
	selector := fields.OneTermEqualSelector("involvedObject.uid", string(obj.GetUID()))
	events, err := cluster.Typed.CoreV1().Events(obj.GetNamespace()).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil, err
	}
	return events.Items, nil
}

// warningsOf returns the warning events about objects, oldest first, as far as they can be read.
func warningsOf(ctx context.Context, cluster *kube.Cluster, objects ...metav1.Object) (warnings []corev1.Event) {
	for _, obj := range objects {
		events, _ := eventsOf(ctx, cluster, obj)
		warnings = append(warnings, slices.DeleteFunc(events, func(e corev1.Event) bool { return e.Type != corev1.EventTypeWarning })...)
	}
	slices.SortStableFunc(warnings, func(a, b corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) })
	return warnings
}

func lastSeen(event corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time)
}
