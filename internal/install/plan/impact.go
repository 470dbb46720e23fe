package plan

import (
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/plan/diff"
	"github.com/kubepkg/kubepkg/internal/install/plan/preflight"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/replace"
)

// Impact is what a change sets off beside the objects that it writes and deletes.
type Impact struct {
	// Restarts are the workloads that get new pods.
	Restarts []object.Key
	// Alters are the objects that an adoption changes in more than their owner.
	Alters []object.Key
	// ScaledAway are the claims that Kubernetes deletes, because their StatefulSet shrinks.
	ScaledAway []*unstructured.Unstructured
	// Replaces are the obstacles that are deleted to let a write through. Doubts are those that a hook must remove.
	Replaces, Doubts []*replace.Obstacle
	// ChartHooks are those that run.
	ChartHooks []release.HookRun
	// Causes say why releases are applied again.
	Causes []Cause
}

func (b *builder) findImpact(ctx context.Context, change *Change) {
	if len(change.Problems) > 0 {
		return
	}
	if change.Adoption {
		change.Alters = change.altered()
	}
	b.findCauses(ctx, change)
	workloads, err := b.workloads(ctx, change)
	if err == nil {
		change.ChartHooks, err = b.chartHooks(ctx, change)
	}
	if err == nil {
		err = b.findRollbackObstacles(ctx, change)
	}
	if err != nil {
		change.fail(err)
		return
	}
	for _, workload := range workloads {
		if object.Restarts(workload.Live, workload.After) {
			change.Restarts = append(change.Restarts, object.KeyOf(workload.Live))
		}
		if err := b.checkScaling(ctx, change, workload); err != nil {
			change.fail(err)
		}
	}
}

func (c *Change) altered() []object.Key {
	var keys []object.Key
	for _, objects := range c.objects {
		for _, pair := range objects {
			if pair.Live != nil && diff.Alters(pair) {
				keys = append(keys, object.KeyOf(pair.Live))
			}
		}
	}
	slices.SortFunc(keys, object.Key.Compare)
	return keys
}

// workloads lists the running workloads that a change writes, before and after, in the order of their keys.
func (b *builder) workloads(ctx context.Context, change *Change) ([]preflight.Object, error) {
	var all []preflight.Object
	for _, objects := range change.objects {
		all = append(all, objects...)
	}
	all = slices.DeleteFunc(all, func(pair preflight.Object) bool { return pair.Live == nil || !object.RollsPods(pair.Live) })
	stored, err := b.storedWorkloads(ctx, change)
	if err != nil {
		return nil, err
	}
	for _, write := range stored {
		if write.Live, err = b.store.Cluster.Get(ctx, write.Desired); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		// The run reports a manifest that cannot be merged.
		after, err := write.Predict()
		if err != nil || write.Live == nil {
			continue
		}
		if change.warn(write.Warnings(after)); object.RollsPods(write.Live) {
			all = append(all, preflight.Object{Live: write.Live, After: after})
		}
	}
	slices.SortFunc(all, func(x, y preflight.Object) int { return object.KeyOf(x.Live).Compare(object.KeyOf(y.Live)) })
	return all, nil
}

// storedWorkloads lists the workloads and the claims that are written from a stored manifest, which the preflight does not try.
func (b *builder) storedWorkloads(ctx context.Context, change *Change) ([]merge.Change, error) {
	var writes []merge.Change
	for _, entry := range change.Fates.With(prune.Return) {
		writes = append(writes, merge.Change{Previous: entry.Manifests, Desired: entry.Heir.Manifest, Autoscaled: merge.Autoscalers(ctx, b.store.Cluster, nil, nil)})
	}
	for ref, restored := range change.restored() {
		current, err := b.plan.cluster.Release(ctx, ref)
		if err != nil {
			return nil, err
		}
		previous, autoscaled := object.AllByKey(current.InEffect()), merge.Autoscalers(ctx, b.store.Cluster, current.InEffect(), restored.Objects)
		for _, obj := range restored.Objects {
			handed, _ := change.Fates.HandedTo(ref, object.KeyOf(obj))
			writes = append(writes, merge.Change{
				Previous: slices.Concat(previous[object.KeyOf(obj)], handed), Desired: obj, Autoscaled: autoscaled, Verbatim: b.plan.Backend.Traits().Delegates,
			})
		}
	}
	return slices.DeleteFunc(writes, func(write merge.Change) bool {
		return !object.RollsPods(write.Desired) && write.Desired.GetKind() != object.KindClaim
	}), nil
}

func (c *Change) restored() map[release.Ref]*release.Release {
	if c.Rollback == nil {
		return nil
	}
	return c.Rollback.Restored
}

// checkScaling refuses to shrink a StatefulSet that then deletes claims, unless those may go.
func (b *builder) checkScaling(ctx context.Context, change *Change, workload preflight.Object) error {
	mayGo := func(claim *unstructured.Unstructured) bool { return change.DeletesData(claim.GetUID()) }
	claims, err := inventory.ScaledAway(ctx, b.store.Cluster, workload.Live, workload.After, mayGo)
	if _, refused := errors.AsType[*inventory.ShrinkError](err); refused {
		return hint.With(err, "keep its replicas, or set that policy to Retain; --delete-data, or dataPolicy: Delete, allows deleting the claims")
	}
	change.ScaledAway = append(change.ScaledAway, claims...)
	return err
}

func (b *builder) chartHooks(ctx context.Context, change *Change) ([]release.HookRun, error) {
	if change.RunsWith().NoHooks {
		return nil, nil
	}
	var runs []release.HookRun
	for _, step := range change.AllSteps() {
		if step.Rendered != nil {
			runs = append(runs, release.HooksOn(step.Operation(), step.Rendered.HookEvents)...)
		}
	}
	operation := release.OnRollback
	if b.plan.Backend.Traits().Delegates {
		// The controller sees only a new description, and so upgrades.
		operation = release.OnUpgrade
	}
	for _, ref := range slices.SortedFunc(maps.Keys(change.restored()), release.Ref.Compare) {
		runs = append(runs, release.HooksOn(operation, change.restored()[ref].Hooks)...)
	}
	for _, drop := range change.uninstalled() {
		current, err := b.plan.cluster.Release(ctx, drop.Ref)
		if err != nil {
			return nil, err
		}
		if current != nil && current.Status != release.Uninstalled {
			runs = append(runs, release.HooksOn(release.OnDelete, current.Hooks)...)
		}
	}
	return runs, nil
}

// uninstalled are the drops, unless the releases are only given up.
func (c *Change) uninstalled() []claims.Drop {
	if c.Op == intent.Remove && !c.Uninstalls() {
		return nil
	}
	return c.Drops
}
