package flux

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Uninstall lets Flux's finalizer on the HelmRelease do the work, unless some of the chart's objects must stay.
func (f *flux) Uninstall(ctx context.Context, ref release.Ref, keepHistory bool, supervisor backend.Supervisor) error {
	past, err := f.history(ctx, ref)
	if err != nil {
		return err
	}
	if newest := past.Newest(); newest == nil || newest.Status != release.Uninstalled {
		if err := f.deleteRelease(ctx, ref, past, supervisor); err != nil {
			return err
		}
	}
	if keepHistory {
		return nil
	}
	if err := f.deleteAccess(ctx, ref); err != nil {
		return err
	}
	return f.deleteRecords(ctx, ref, past)
}

func (f *flux) deleteRelease(ctx context.Context, ref release.Ref, past release.History, supervisor backend.Supervisor) error {
	mark := func(status release.Status) error {
		if len(past) == 0 {
			return nil
		}
		return f.setStatus(ctx, ref, past.Newest(), status)
	}
	objects, err := f.objectsOf(ctx, ref, past.InEffect())
	if err != nil {
		return err
	}
	live, err := f.cluster.Get(ctx, helmReleaseOf(ref))
	if err != nil {
		return err
	}
	ours := live != nil && release.HolderOf(live) == ref
	if ours && isSuspended(live) && live.GetAnnotations()[release.AnnotationGuarded] == "" {
		return suspendedError(ref)
	}
	if err := mark(release.Uninstalling); err != nil {
		return err
	}
	if ours {
		if err := f.deleteHelmRelease(ctx, ref, live, supervisor); err != nil {
			return err
		}
	}
	if ours || live == nil && len(past) > 0 {
		// This finds nothing if Flux has uninstalled the release.
		if err := f.installed.Uninstall(ctx, ref, false, supervisor); err != nil {
			return err
		}
	}
	sources := object.ByKey(slices.DeleteFunc(objects, object.IsHelmRelease))
	if _, err := deleteAndWait(ctx, ref, slices.Collect(maps.Values(sources)), supervisor); err != nil {
		return err
	}
	return mark(release.Uninstalled)
}

// deleteHelmRelease suspends it first if something must stay, or if hooks or waits are to be skipped. Helm's
// uninstall deletes all that the manifest does not keep, and Flux lets a suspended HelmRelease go without an uninstall.
func (f *flux) deleteHelmRelease(ctx context.Context, ref release.Ref, live *unstructured.Unstructured, supervisor backend.Supervisor) error {
	if policy := supervisor.Policy(); len(supervisor.Fates().Guarded(ref)) > 0 || policy.NoHooks || policy.Wait == api.WaitNever {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}},"spec":{"suspend":true}}`, release.AnnotationGuarded)
		if err := f.cluster.Patch(ctx, live, patch); err != nil {
			return err
		}
	}
	deleted, err := deleteAndWait(ctx, ref, []*unstructured.Unstructured{live}, supervisor)
	if err == nil && !deleted {
		return hint.With(fmt.Errorf("the HelmRelease %s has changed since the plan, or asks to be kept", ref), "run the command again")
	}
	return err
}

// deleteAndWait reports whether anything was deleted.
func deleteAndWait(ctx context.Context, ref release.Ref, objects []*unstructured.Unstructured, supervisor backend.Supervisor) (bool, error) {
	deleted, err := supervisor.Delete(ctx, ref, objects)
	if err != nil {
		return false, err
	}
	return len(deleted) > 0, supervisor.AwaitGone(ctx, deleted)
}
