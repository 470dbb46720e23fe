package helm

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/replace"
)

func (d *deployment) writeObjects(ctx context.Context) ([]*unstructured.Unstructured, error) {
	previous, autoscaled := release.ManifestsOf(d.previous, d.previousHooks), merge.Autoscalers(ctx, d.cluster, d.previous, d.objects)
	// An object that no revision had is most likely new, so it is not read first.
	changes := make([]merge.Change, len(d.objects))
	err := kube.Each(d.objects, func(i int, obj *unstructured.Unstructured) (err error) {
		changes[i] = merge.Change{Previous: previous[object.KeyOf(obj)], Desired: obj, IfFound: d.noteTakeover, Autoscaled: autoscaled, SparesKept: d.operation != rollback}
		if manifests, handedOver := d.supervisor.Fates().HandedTo(d.past.ref, object.KeyOf(obj)); handedOver {
			changes[i].Previous, changes[i].IfFound = slices.Concat(changes[i].Previous, manifests), nil
		}
		if obj.GetName() != "" && (changes[i].Previous != nil || object.IsCRD(obj) || d.resumed || d.operation == rollback) {
			changes[i].Live, err = d.cluster.Get(ctx, obj)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	written := make([]*unstructured.Unstructured, len(d.objects))
	start := 0
	for _, run := range byKind(d.objects) {
		err := kube.Each(run, func(i int, _ *unstructured.Unstructured) (err error) {
			written[start+i], err = d.writeObject(ctx, changes[start+i])
			return err
		})
		if err != nil {
			return nil, err
		}
		start += len(run)
	}
	return written, nil
}

func (d *deployment) writeObject(ctx context.Context, change merge.Change) (*unstructured.Unstructured, error) {
	if d.operation == rollback && change.Live != nil {
		if stays, err := d.skippedByRollback(ctx, change); stays || err != nil {
			return change.Live, err
		}
	}
	if kube.IsFailedJob(change.Live) && !d.resumed {
		// A failed Job can neither be changed nor run again, so it would fail every later revision too.
		deleted, err := d.deleteTransient(ctx, prune.Transient{Live: change.Live})
		if err != nil {
			return nil, err
		}
		if deleted {
			change.Live = nil
		}
	}
	if change.Live == nil && object.IsCRD(change.Desired) && d.request != nil && slices.Contains(d.request.OwnedCRDs, change.Desired.GetName()) {
		crd.SetOwner(change.Desired, release.CRDOwner{Group: d.group, Package: d.record.Labels[api.LabelPackage]})
	}
	if isGone := change.Live == nil || change.Live.GetDeletionTimestamp() != nil; isGone && object.IsStatefulSet(change.Desired) && len(change.Previous) > 0 {
		var err error
		if change, err = d.overOrphans(ctx, change); err != nil {
			return nil, err
		}
	}
	live, err := d.applyOrRecreate(ctx, change)
	if _, refused := errors.AsType[*merge.RefusedError](err); refused && ctx.Err() == nil {
		return d.supervisor.Overcome(ctx, change, err)
	}
	return live, err
}

// overOrphans waits until a StatefulSet has gone, since only then has it let go of its pods.
func (d *deployment) overOrphans(ctx context.Context, change merge.Change) (_ merge.Change, err error) {
	if change.Live != nil {
		if err := d.supervisor.AwaitGone(ctx, []*unstructured.Unstructured{change.Live}); err != nil {
			return change, err
		}
	}
	change.Live = nil
	change.Desired, err = replace.OverOrphans(ctx, d.cluster, change)
	return change, err
}

// noteTakeover annotates an object that the release adopts, so that rolling the revision back does not delete it.
// What one of its hooks has made is its own already.
func (d *deployment) noteTakeover(live *unstructured.Unstructured) map[string]string {
	wasHook := release.IsHook(live) && object.ByKey(d.previousHooks)[object.KeyOf(live)] != nil
	if release.HolderOf(live) == d.past.ref || object.IsCRD(live) || wasHook {
		return nil
	}
	return map[string]string{release.AnnotationTakenAt: strconv.Itoa(d.record.Version)}
}

// skippedByRollback reports whether a rollback leaves an object as it is. It does so for a CRD whose old
// schema would lose stored data, and for an object that has moved to another package.
func (d *deployment) skippedByRollback(ctx context.Context, change merge.Change) (bool, error) {
	if _, err := crd.Check(ctx, d.cluster, change.Desired, change.Live); err != nil {
		return true, ctx.Err()
	}
	holder := release.HolderOf(change.Live)
	if holder == d.past.ref || holder.Name == "" {
		return false, nil
	}
	other, err := d.Get(ctx, holder, 0)
	if err != nil || other == nil || other.Status == release.Uninstalled || other.Package == d.record.Labels[api.LabelPackage] {
		return false, err
	}
	return object.ByKey(other.Objects)[object.KeyOf(change.Live)] != nil, nil
}
