package apply

import (
	"context"
	"slices"

	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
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
