package helm

import (
	"context"
	"errors"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// finalizerPatience is how long custom resources may take to go while all else of their release stays.
const finalizerPatience = time.Minute

// remove gives up objects, and returns the deleted ones that may still be going. Custom resources go first,
// while the operator that handles their finalizers still runs.
func (a *action) remove(ctx context.Context, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	var custom, builtIn []*unstructured.Unstructured
	newest := object.ByKey(objects)
	for _, obj := range objects {
		switch {
		case newest[object.KeyOf(obj)] != obj, release.IsKept(obj):
		case kube.IsCustom(obj.GroupVersionKind().Group):
			custom = append(custom, obj)
		default:
			builtIn = append(builtIn, obj)
		}
	}
	// Kinds that Helm's order does not name come first here: webhooks must go before their servers.
	slices.SortStableFunc(builtIn, func(x, y *unstructured.Unstructured) int {
		return slices.Index(releaseutil.UninstallOrder, x.GetKind()) - slices.Index(releaseutil.UninstallOrder, y.GetKind())
	})
	resources, err := a.deleteAll(ctx, custom)
	if err == nil && len(resources) > 0 && len(builtIn) > 0 && a.supervisor.Policy().Wait != api.WaitNever {
		err = a.awaitFinalizers(ctx, resources, builtIn)
	}
	if err != nil {
		return nil, err
	}
	deleted, err := a.deleteAll(ctx, builtIn)
	return slices.Concat(resources, deleted), err
}

// awaitFinalizers holds the rest of a release back while its custom resources go. A finalizer may just as
// well wait for one of those objects, so after a while only the workloads that may handle it are held back,
// with what they need.
func (a *action) awaitFinalizers(ctx context.Context, resources, rest []*unstructured.Unstructured) error {
	patient, cancel := context.WithTimeout(ctx, shareOf(ctx, finalizerPatience))
	defer cancel()
	if err := a.supervisor.AwaitGone(patient, resources); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
		return err
	}
	var bystanders []*unstructured.Unstructured
	controllerStays := false
	for _, obj := range rest {
		switch account, isWorkload := object.ServiceAccountOf(obj); {
		case !isWorkload:
		case a.cluster.MayWriteAny(ctx, obj.GetNamespace(), account, resources):
			controllerStays = true
		default:
			bystanders = append(bystanders, obj)
		}
	}
	if _, err := a.deleteAll(ctx, bystanders); err != nil || !controllerStays {
		return err
	}
	return a.supervisor.AwaitGone(ctx, resources)
}

// shareOf is the time for a step that may be given up: at most limit, and a third of what is left.
func shareOf(ctx context.Context, limit time.Duration) time.Duration {
	if deadline, limited := ctx.Deadline(); limited {
		return min(limit, time.Until(deadline)/3)
	}
	return limit
}

// deleteAll gives up objects kind by kind, and returns those that were deleted.
func (a *action) deleteAll(ctx context.Context, objects []*unstructured.Unstructured) (deleted []*unstructured.Unstructured, _ error) {
	for _, run := range byKind(objects) {
		gone, err := a.supervisor.Delete(ctx, a.past.ref, run)
		if err != nil {
			return nil, err
		}
		deleted = append(deleted, gone...)
	}
	return deleted, nil
}
