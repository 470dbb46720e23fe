package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// ownCRDs makes the package the owner of the named CRDs. It does not read those that are known to be
// marked, since the server decodes a whole CRD even to give its metadata.
func (x *execution) ownCRDs(ctx context.Context, names []string) error {
	x.mu.Lock()
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(x.markedCRDs, name) })
	x.mu.Unlock()
	return crd.Own(ctx, x.store.Cluster, x.crdOwner(), names)
}

func (x *execution) noteMarked(crdName string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.markedCRDs = append(x.markedCRDs, crdName)
}

// ownCRDs marks CRDs as soon as they exist, since a resumed revision does not render what is already ready.
func (s *supervisor) ownCRDs(ctx context.Context, objects []*unstructured.Unstructured) error {
	names := slices.DeleteFunc(object.CRDNames(objects), func(name string) bool { return !slices.Contains(s.x.change.OwnedCRDs, name) })
	for _, live := range object.CRDs(objects) {
		if crd.IsOwnedBy(live, s.x.crdOwner()) {
			s.x.noteMarked(live.GetName())
		}
	}
	return s.x.ownCRDs(ctx, names)
}

func (x *execution) crdOwner() release.CRDOwner {
	return release.CRDOwner{Group: x.store.Group, Package: x.change.Package}
}

func (x *execution) keptCRDs() []string {
	var names []string
	for _, left := range x.change.LeftCRDs {
		if !left.Delete {
			names = append(names, left.Name)
		}
	}
	return names
}
