package oracle

import (
	"context"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

var (
	sharedObjects sync.Once
	volumes       = schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumes"}
)

// share makes what all histories use. It stays, since another run may use the same cluster.
func share(w *world.World) {
	sharedObjects.Do(func() {
		w.Apply(fixture.CRD(customGroup, widgetKind.name))
		w.Apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: " + customGroup + "}, provisioner: kubernetes.io/no-provisioner, allowVolumeExpansion: true}")
		w.CRD(widgetKind.plural+"."+customGroup).Await("True", "status", "conditions", "Established", "status")
	})
}

// control runs a controller for a kind until the test ends. A write of its that fails is made up for at the next
// change, or else shows as an object that never settles.
func (s *side) control(kind string, reconcile func(ctx context.Context, obj *unstructured.Unstructured)) {
	ctx := s.T.Context()
	s.controllers.Go(func() {
		_ = kube.Follow(ctx, s.resource(kind), metav1.ListOptions{}, func(objects []*unstructured.Unstructured) bool {
			for _, obj := range objects {
				reconcile(ctx, obj)
			}
			return false
		})
	})
}

// finalize lets go of each object that is deleted while it has the finalizer.
func (s *side) finalize(kind string) {
	s.control(kind, func(ctx context.Context, obj *unstructured.Unstructured) {
		if obj.GetDeletionTimestamp() != nil && slices.Contains(obj.GetFinalizers(), finalizer) {
			patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "finalizers": null}}`, obj.GetUID())
			_, _ = s.resource(kind).Patch(ctx, obj.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
		}
	})
}

// provision gives each claim a volume, since Helm waits until claims are bound.
func (s *side) provision() {
	made := map[types.UID]bool{}
	s.control(claimKind.name, func(ctx context.Context, claim *unstructured.Unstructured) {
		if made[claim.GetUID()] {
			return
		}
		volume := &unstructured.Unstructured{}
		err := volume.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": %[1]q, "labels": {%[2]q: %[3]q}},
			"spec": {"storageClassName": %[2]q, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "10Gi"}, "csi": {"driver": %[2]q, "volumeHandle": %[1]q},
			"claimRef": {"namespace": %[3]q, "name": %[4]q, "uid": %[1]q}}}`, claim.GetUID(), customGroup, s.namespace, claim.GetName()))
		if err == nil {
			_, err = s.Kube.Dynamic.Resource(volumes).Create(ctx, volume, metav1.CreateOptions{})
		}
		made[claim.GetUID()] = err == nil
	})
}
