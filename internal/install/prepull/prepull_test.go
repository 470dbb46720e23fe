package prepull

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestWhichNodePullsWhat(t *testing.T) {
	var nodes []corev1.Node
	Must(t, yaml.Unmarshal([]byte(`
- {metadata: {name: plain}, status: &up {conditions: [{type: Ready, status: "True"}]}}
- {metadata: {name: gpu, labels: {gpu: "yes"}}, spec: {taints: [{key: gpu, effect: NoSchedule}]}, status: *up}
- {metadata: {name: cordoned}, spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}, status: *up}
- {metadata: {name: down}}`), &nodes))
	object := func(kind, spec string) string {
		return "{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: a}, spec: {template: {spec: {" + spec + "}}}}\n---\n"
	}
	const fresh = "containers: [{image: new}]"
	current := workloadsOf(Parse(t, object("Deployment", "containers: [{image: old}]")), nil)
	for name, c := range map[string][2]string{
		"only what is new":  {object("Deployment", "initContainers: [{image: init}], containers: [{image: old}, {image: own, imagePullPolicy: Never}]"), "plain:init"},
		"a selected node":   {object("Deployment", fresh+`, nodeSelector: {gpu: "yes"}, tolerations: [{key: gpu, operator: Exists}]`), "gpu:new"},
		"a cordoned node":   {object("DaemonSet", fresh), "plain:new cordoned:new"},
		"each image once":   {object("Deployment", fresh) + object("StatefulSet", "containers: [{image: new}, {image: db}]"), "plain:new,db"},
		"with its own keys": {object("Deployment", fresh) + object("Deployment", "imagePullSecrets: [{name: a}], containers: [{image: db}]"), "plain:new plain:db"},
	} {
		var got []string
		for _, pod := range podsFor("app", workloadsOf(Parse(t, c[0]), current), nodes) {
			var images []string
			for _, container := range pod.Spec.Containers {
				images = append(images, container.Image)
			}
			got = append(got, pod.Spec.NodeName+":"+strings.Join(images, ","))
		}
		Is(t, name+": "+strings.Join(got, " "), name+": "+c[1])
	}
}

func TestWhatAPodSaysOfItsImages(t *testing.T) {
	waits := func(reason, message string) string {
		return fmt.Sprintf("containerStatuses: [{name: image-0, state: {waiting: {reason: %s, message: %q}}}]", reason, message)
	}
	for status, want := range map[string]outcome{
		"phase: Pending":                     pulling,
		"{phase: Failed, reason: OutOfpods}": turnedAway,
		"{phase: Failed, containerStatuses: [{name: image-0, state: {terminated: {reason: StartError}}}]}": pulled,
		waits("ContainerCreating", ""):                            pulling,
		waits("CreateContainerError", "executable not found"):     pulled,
		waits("ErrImagePull", "code = NotFound"):                  failed,
		waits("ErrImagePull", "a.test/denied:1: 429 Too Many"):    pulling,
		waits("ImagePullBackOff", "401 Unauthorized"):             failed,
		waits("InvalidImageName", "couldn't parse the reference"): failed,
	} {
		pod := &corev1.Pod{}
		addContainer(pod, "a.test/denied:1")
		Must(t, yaml.Unmarshal([]byte(status), &pod.Status))
		if got, _ := judge(pod); got != want {
			t.Errorf("%s gives %d, want %d", status, got, want)
		}
	}
}
