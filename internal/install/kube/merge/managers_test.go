package merge

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// Helm 4 applies on the server, and reports a conflict for any field that another manager than its own has set.
func TestAChartsFieldsBelongToHelmsManager(t *testing.T) {
	c := NewCorner(t)
	manifest := func(data string) *unstructured.Unstructured {
		return c.Objects("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {meta.helm.sh/release-name: r}}, data: {" + data + "}}")[0]
	}
	resource, err := c.Resource(t.Context(), manifest("").GroupVersionKind(), c.Namespace)
	Must(t, err)
	live, err := resource.Create(t.Context(), manifest("old: a, changed: a"), metav1.CreateOptions{FieldManager: kube.FieldManager})
	Must(t, err)
	live, err = Apply(t.Context(), c.Cluster, Change{Desired: manifest("old: a, changed: b"), Live: live})
	Must(t, err)
	Says(t, live.GetManagedFields(), "f:old", "f:changed")
	for _, entry := range live.GetManagedFields() {
		Is(t, entry.Manager, "helm")
	}
	again, err := Apply(t.Context(), c.Cluster, Change{Desired: manifest("old: a, changed: b"), Live: live})
	Must(t, err)
	Is(t, again.GetResourceVersion(), live.GetResourceVersion())
}
