package apply

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/gate"
	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

func (x *execution) gateFor(fates prune.List) *gate.Gate {
	return gate.New(x.store.Cluster, fates, x.mayDeleteNamespace)
}

// mayDeleteNamespace looks at the cluster as it is now, since something may have moved in during a slow run.
func (x *execution) mayDeleteNamespace(ctx context.Context, listed prune.Entry) (bool, error) {
	leaving := func(pkg string) bool { return pkg == x.change.Package || x.plan.Uninstalls(pkg) }
	now, err := observe.Again(ctx, x.store, x.plan.Backend)
	if err != nil {
		return false, err
	}
	newcomer, err := inventory.Newcomer(ctx, x.store.Cluster, now, x.newestOf, listed, leaving)
	if newcomer != "" && err == nil {
		x.progress.emit(ctx, "", status.PhaseSucceeded, fmt.Sprintf("the namespace %s stays, since %s has been created in it", listed.Live.GetName(), newcomer))
	}
	return newcomer == "", err
}

func (x *execution) newestOf(ctx context.Context, ref release.Ref) (*release.Release, error) {
	return x.plan.Backend.Get(ctx, ref, 0)
}

// giveBack returns objects to the releases that have had them all along. It comes before all else, so that
// the release which gives them up finds them gone.
func (x *execution) giveBack(ctx context.Context) (err error) {
	if len(x.gate.List().With(prune.Return)) == 0 {
		return nil
	}
	if err = x.journal.AwaitAnnouncement(); err == nil {
		x.returned, err = x.gate.Return(ctx)
	}
	return err
}

// awaitReturned waits until the objects that were given back to the release are ready.
func (s *supervisor) awaitReturned(ctx context.Context) error {
	own := slices.DeleteFunc(slices.Clone(s.x.returned), func(obj *unstructured.Unstructured) bool { return release.HolderOf(obj) != s.ref })
	if len(own) == 0 {
		return nil
	}
	return s.AwaitReady(ctx, own)
}

// deleteListed deletes entries that are in no release's manifest. With awaited, it waits until they have gone.
func (x *execution) deleteListed(ctx context.Context, entries prune.List, w work, awaited bool) error {
	if len(entries) == 0 {
		return nil
	}
	return x.supervise(ctx, w, func(s *supervisor) error {
		deleted, err := x.gate.DeleteListed(ctx, entries)
		if err != nil || !awaited || s.Policy().Wait == api.WaitNever {
			return err
		}
		return s.AwaitGone(ctx, deleted)
	})
}

func (x *execution) leftoversToDelete() prune.List { return x.gate.List().Where(prune.Entry.GoesLast) }

var deletingLeftovers = work{doing: "deleting its leftovers", done: "its leftovers are deleted"}

// deleteCustomLeftovers comes before releases are uninstalled, since one of them may run the controller that handles their finalizers.
func (x *execution) deleteCustomLeftovers(ctx context.Context) error {
	return x.deleteListed(ctx, x.leftoversToDelete().Where(func(entry prune.Entry) bool { return entry.Custom }), deletingLeftovers, true)
}

// settleLeftovers ends a change that has succeeded. It deletes the leftovers that go, and records those that stay.
func (x *execution) settleLeftovers(ctx context.Context) error {
	if err := x.deleteListed(ctx, x.leftoversToDelete(), deletingLeftovers, false); err != nil {
		return err
	}
	return x.journal.NoteLeftovers(ctx, append(x.gate.List().Leftovers(x.change.Package), x.gate.Unlisted()...))
}

// markKept lets a later install know the objects that a removal leaves.
func (x *execution) markKept(ctx context.Context) error {
	group, pkg := x.store.Group, x.change.Package
	return kube.Each(x.gate.List().With(prune.Leave), func(_ int, entry prune.Entry) error {
		if release.IsKeptFor(entry.Live, group, pkg) {
			return nil
		}
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, release.AnnotationKeptFor, release.KeptFor(group, pkg, entry.From))
		return x.store.Cluster.Patch(ctx, entry.Live, patch)
	})
}

// noteInTransit adds what the change gives up to the package's leftovers, before any release forgets it.
func (x *execution) noteInTransit(ctx context.Context) error {
	return x.journal.NoteLeftovers(ctx, slices.Concat(x.gate.List().InTransit(), x.gate.Unlisted(), x.journal.Record().Leftovers()))
}
