package inspect

import (
	"context"

	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// Leftovers lists the objects that a package has left in place, and that are still in the cluster.
// Without all of its releases, that cannot be told.
func Leftovers(ctx context.Context, from *store.Store, observed *state.State, record *state.Record) ([]prune.Candidate, error) {
	if len(record.Unread) > 0 {
		return nil, nil
	}
	using, err := observe.Backend(from, observed.Settings)
	if err != nil {
		return nil, err
	}
	newest := func(ctx context.Context, ref release.Ref) (*release.Release, error) { return using.Get(ctx, ref, 0) }
	return inventory.Leftovers(ctx, from.Cluster, newest, record)
}
