package gate

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// DeleteStuckPod deletes a broken pod that its controller makes again, and reports whether it did.
// A pod that has changed since it was judged stays, since it may have turned ready.
func (g *Gate) DeleteStuckPod(ctx context.Context, pod *corev1.Pod) (bool, error) {
	judged := object.Named(corev1.SchemeGroupVersion.WithKind("Pod"), pod.Namespace, pod.Name)
	judged.SetUID(pod.UID)
	judged.SetResourceVersion(pod.ResourceVersion)
	deleted, err := g.remove(ctx, judged, func(live *unstructured.Unstructured) bool {
		return metav1.GetControllerOf(pod) != nil && live.GetResourceVersion() == pod.ResourceVersion
	})
	return deleted != nil, err
}
