package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// drop uninstalls releases, each after those that depend on it. One that a rollback could bring back keeps its history.
func (x *execution) drop(ctx context.Context, drops []claims.Drop) error {
	removing := x.change.Op == intent.Remove
	if removing || len(drops) > 0 {
		if err := x.deleteCustomLeftovers(ctx); err != nil {
			return err
		}
	}
	neededBy := func(drop, earlier claims.Drop) bool { return earlier.Needs(drop) }
	return alongGraph(claims.DependentsFirst(drops), neededBy, func(drop claims.Drop) error {
		keepHistory := !removing && len(x.journal.Record().Restorable(drop.Ref)) > 0
		onlyHistoryLeft := removing && x.plan.State.Releases[drop.Ref].Status == release.Uninstalled
		w := work{ref: drop.Ref, component: drop.Component, doing: "removing", done: "removed", quiet: onlyHistoryLeft}
		return x.supervise(ctx, w, func(s *supervisor) error { return x.plan.Backend.Uninstall(ctx, drop.Ref, keepHistory, s) })
	})
}

// remove uninstalls a package, and then deletes its record.
func (x *execution) remove(ctx context.Context) (status.Result, error) {
	limited, cancel := x.withTimeout(ctx, x.timeout())
	defer cancel()
	end, done := x.uninstall, "removed"
	if !x.change.Uninstalls() {
		end, done = x.disown, "its releases keep running"
	}
	if err := end(limited); err != nil {
		if lost := cutOff(limited, err); lost != nil {
			return status.Interrupted, lost
		}
		if ctx.Err() == nil {
			err = errors.Join(err, x.reportBlocked(ctx, x.plan.Redactor.Error(err)))
		}
		return status.Failed, err
	}
	x.progress.finishIfSilent(ctx, done)
	if err := x.journal.Forget(ctx); err != nil {
		return status.Failed, err
	}
	return status.Removed, nil
}

func (x *execution) uninstall(ctx context.Context) error {
	if err := x.giveBack(ctx); err != nil {
		return err
	}
	if err := x.markKept(ctx); err != nil {
		return err
	}
	// CRDs and custom resources go first, while the controller that handles their finalizers still runs.
	crds := x.gate.List().With(prune.Delete).Where(func(entry prune.Entry) bool { return object.IsCRD(entry.Live) })
	if len(crds) > 0 {
		defer x.store.Cluster.Invalidate()
	}
	if err := x.deleteListed(ctx, crds, work{doing: "deleting its CRDs", done: "its CRDs are deleted"}, true); err != nil {
		return err
	}
	if err := x.drop(ctx, x.change.Drops); err != nil {
		return hint.With(err, "fix the cause and run the same command again, or leave the rest as it is with `kubepkg remove %s --keep-releases`", x.change.Package)
	}
	if err := x.deleteListed(ctx, x.leftoversToDelete().Where(func(entry prune.Entry) bool { return !entry.Custom }), deletingLeftovers, true); err != nil {
		return err
	}
	if unlisted := x.gate.Unlisted(); len(unlisted) > 0 {
		err := hint.With(fmt.Errorf("%s was not in the plan, and is left in place", object.KeyOf(unlisted[0].Object)), "run the same command again to see it listed")
		return errors.Join(err, x.noteInTransit(ctx))
	}
	if err := crd.Retain(ctx, x.store.Cluster, x.crdOwner(), x.keptCRDs()); err != nil {
		return err
	}
	return x.namespaces.unprivilege(ctx, x.plan.Claims.LosePrivilege(x.journal.Record(), nil))
}

// disown leaves a package's releases running. If its Package goes only with our CRD, they keep their
// labels, by which a later install or adoption knows them.
func (x *execution) disown(ctx context.Context) error {
	if x.change.Record.CRDDeleted {
		return nil
	}
	err := kube.Each(x.change.Drops, func(_ int, drop claims.Drop) error {
		if x.plan.State.Releases[drop.Ref].Status == release.Uninstalled {
			return x.plan.Backend.Prune(ctx, drop.Ref, nil)
		}
		return x.plan.Backend.Disown(ctx, drop.Ref)
	})
	if err != nil {
		return err
	}
	return crd.Disown(ctx, x.store.Cluster, x.crdOwner(), x.keptCRDs())
}
