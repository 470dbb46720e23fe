package images

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Finding is an image that runs in a package's namespace, and that no package pins.
type Finding struct {
	Namespace string   `json:"namespace"`
	Packages  []string `json:"packages"`
	// Owner is the pod's controller or else the pod, as Kind/name.
	Owner string `json:"owner"`
	Image string `json:"image"`
}

// Audit looks at the pods in the packages' namespaces, and reports each image once for each owner.
func (s *Survey) Audit(pods []corev1.Pod) []Finding {
	findings := []Finding{}
	for _, pod := range pods {
		owner, named := "Pod/"+pod.Name, []string{}
		if controller := metav1.GetControllerOf(&pod); controller != nil {
			owner = controller.Kind + "/" + controller.Name
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			named = append(named, container.Image)
		}
		for _, container := range pod.Spec.EphemeralContainers {
			named = append(named, container.Image)
		}
		for _, image := range named {
			if packages := s.Tenants[pod.Namespace]; len(packages) > 0 && !s.Pins.Has(image) {
				findings = append(findings, Finding{Namespace: pod.Namespace, Packages: packages, Owner: owner, Image: image})
			}
		}
	}
	order := func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Image, b.Image))
	}
	slices.SortFunc(findings, order)
	return slices.CompactFunc(findings, func(a, b Finding) bool { return order(a, b) == 0 })
}
