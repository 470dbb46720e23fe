// Package prepull pulls the images of an upgrade onto nodes before the upgrade begins.
//
// The objects before and after go in. Each node that may run a new image gets a pod that names it with a command
// that does not exist, so the image needs no shell and none of its code runs. The pods are deleted in the end.
package prepull

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

const (
	missingCommand = "/kubepkg-pre-pull"
	nobody         = 65534
)

// workload is a pod spec, with the images in it that are new.
type workload struct {
	namespace string
	daemon    bool
	spec      corev1.PodSpec
	images    []string
}

func workloadsOf(objects []*unstructured.Unstructured, known []workload) (workloads []workload) {
	isKnown := func(image string) bool {
		return slices.ContainsFunc(known, func(w workload) bool { return slices.Contains(w.images, image) })
	}
	for _, obj := range objects {
		w := workload{namespace: obj.GetNamespace(), daemon: obj.GetKind() == "DaemonSet"}
		// The plan's dry run reports a spec that cannot be read.
		if fields, _ := object.PodSpecOf(obj); !object.IsWorkload(obj) || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &w.spec) != nil {
			continue
		}
		for _, container := range slices.Concat(w.spec.InitContainers, w.spec.Containers) {
			if container.ImagePullPolicy != corev1.PullNever && container.Image != "auto" && !isKnown(container.Image) {
				w.images = append(w.images, container.Image)
			}
		}
		if len(w.images) > 0 {
			workloads = append(workloads, w)
		}
	}
	return workloads
}

// mayRunOn leaves out a node that is down, which would hold the upgrade up for nothing.
func (w *workload) mayRunOn(node *corev1.Node) bool {
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if !slices.ContainsFunc(node.Status.Conditions, isReady) || node.Spec.Unschedulable && !w.daemon {
		return false
	}
	if w.spec.NodeName != "" {
		return w.spec.NodeName == node.Name
	}
	repels := func(taint *corev1.Taint) bool {
		// A DaemonSet's pods are given a toleration for each of the kubelet's own taints.
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !(w.daemon && strings.HasPrefix(taint.Key, "node.kubernetes.io/"))
	}
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, w.spec.Tolerations, repels, true)
	selected, _ := nodeaffinity.NewRequiredNodeAffinity(w.spec.NodeSelector, w.spec.Affinity).Match(node)
	return selected && !repelled
}

// podsFor gives each node one pod for each set of logins. A node pulls each image once.
func podsFor(pkg string, workloads []workload, nodes []corev1.Node) (pods []*corev1.Pod) {
	for i := range nodes {
		byLogins, pulled := map[string]*corev1.Pod{}, map[string]bool{}
		for _, w := range workloads {
			if !w.mayRunOn(&nodes[i]) {
				continue
			}
			logins := fmt.Sprintln(w.namespace, w.spec.ServiceAccountName, w.spec.ImagePullSecrets)
			for _, image := range w.images {
				if pulled[image] {
					continue
				}
				if pulled[image] = true; byLogins[logins] == nil {
					byLogins[logins] = newPod(pkg, nodes[i].Name, w)
					pods = append(pods, byLogins[logins])
				}
				addContainer(byLogins[logins], image)
			}
		}
	}
	return pods
}

// newPod meets the restricted level of pod security.
func newPod(pkg, node string, like workload) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: like.namespace, Name: "kubepkg-pre-pull-" + strings.ToLower(rand.Text()[:10]),
			Labels: map[string]string{api.LabelPrePull: pkg, "sidecar.istio.io/inject": "false"}, Annotations: map[string]string{"linkerd.io/inject": "disabled"},
		},
		Spec: corev1.PodSpec{
			NodeName: node, RestartPolicy: corev1.RestartPolicyNever, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			ServiceAccountName: like.spec.ServiceAccountName, ImagePullSecrets: like.spec.ImagePullSecrets, HostNetwork: like.spec.HostNetwork,
			AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(0)),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
}

func addContainer(pod *corev1.Pod, image string) {
	little := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("16Mi")}
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
		Name: fmt.Sprint("image-", len(pod.Spec.Containers)), Image: image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{missingCommand},
		Resources:       corev1.ResourceRequirements{Limits: little},
		SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
	})
}
