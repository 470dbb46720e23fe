package prepull

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

type outcome int

const (
	pulling outcome = iota
	pulled
	// failed is an image that no further try will bring.
	failed
	// turnedAway is a pod that its node does not run, which says nothing about its images.
	turnedAway
)

var (
	// afterPull are the reasons for which a container waits once its image is there.
	afterPull = []string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff"}
	// lasting matches what registries and runtimes say of an image that is missing or forbidden.
	lasting = regexp.MustCompile(`(?i)InvalidImageName|not ?found|manifest unknown|name unknown|no match|denied|unauthorized|forbidden|authorization failed`)
)

// judge also says what is wrong, if anything is.
func judge(pod *corev1.Pod) (_ outcome, trouble string) {
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return turnedAway, cmp.Or(pod.Status.Message, pod.Status.Reason)
	}
	result := pulled
	for _, container := range pod.Spec.Containers {
		if !slices.Equal(container.Command, []string{missingCommand}) {
			continue // A webhook has added it.
		}
		var state corev1.ContainerState
		if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name }); i >= 0 {
			state = pod.Status.ContainerStatuses[i].State
		}
		waiting := cmp.Or(state.Waiting, &corev1.ContainerStateWaiting{})
		if state.Running != nil || state.Terminated != nil || slices.Contains(afterPull, waiting.Reason) {
			continue
		}
		if result = pulling; !strings.Contains(waiting.Reason, "Image") {
			continue
		}
		trouble = fmt.Sprintf("the node %s cannot pull %s: %s", pod.Spec.NodeName, container.Image, cmp.Or(waiting.Message, waiting.Reason))
		if lasting.MatchString(waiting.Reason + " " + strings.ReplaceAll(waiting.Message, container.Image, "")) {
			return failed, trouble
		}
	}
	return result, trouble
}
