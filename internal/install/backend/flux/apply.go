package flux

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

func (f *flux) Apply(ctx context.Context, request *backend.Request, supervisor backend.Supervisor) (backend.Result, error) {
	past, err := f.history(ctx, request.Ref)
	if err != nil {
		return backend.Result{}, err
	}
	where, err := f.locate(ctx, &request.Input)
	if err != nil {
		return backend.Result{}, err
	}
	rec, _, err := f.recordFor(ctx, &request.Input, where, request.Planned)
	if err == nil {
		err = request.MayWriteObjects()
	}
	if err == nil {
		err = f.writeAccess(ctx, where.access)
	}
	if err != nil {
		return backend.Result{}, err
	}
	if err := f.guard(ctx, request.Ref, supervisor.Fates(), request.Chart == nil); err != nil {
		return backend.Result{}, err
	}
	return f.deploy(ctx, request.Ref, past, rec, request.Labels(f.group), supervisor)
}

func (f *flux) Restore(ctx context.Context, ref release.Ref, revision int, supervisor backend.Supervisor) (backend.Result, error) {
	past, err := f.history(ctx, ref)
	if err != nil {
		return backend.Result{}, err
	}
	target := past.Find(revision)
	if target == nil {
		return backend.Result{}, hint.With(fmt.Errorf("release %s no longer has revision %d", ref, revision), "install the version that you want instead")
	}
	rec, err := f.load(ctx, ref, target)
	if err == nil {
		err = f.prepareRestore(ctx, ref, rec)
	}
	if err != nil {
		return backend.Result{}, err
	}
	restored, err := f.installedBy(ctx, ref, past, target)
	if err == nil {
		err = f.guard(ctx, ref, supervisor.Fates(), restored == nil)
	}
	if err != nil {
		return backend.Result{}, err
	}
	return f.deploy(ctx, ref, past, rec, target.Labels, supervisor)
}

func (f *flux) deploy(ctx context.Context, ref release.Ref, past release.History, rec *record, labels map[string]string, supervisor backend.Supervisor) (backend.Result, error) {
	previous, err := f.objectsOf(ctx, ref, past.InEffect())
	if err != nil {
		return backend.Result{}, err
	}
	before, err := f.installed.Get(ctx, ref, 0)
	if err != nil {
		return backend.Result{}, err
	}
	previous = append(previous, before.InEffect()...)
	e := past.Newest()
	if pending := e != nil && e.Status == release.Pending; !pending || e.Labels[release.LabelDigest] != labels[release.LabelDigest] {
		if pending {
			if err := f.setStatus(ctx, ref, e, release.Failed); err != nil {
				return backend.Result{}, err
			}
		}
		if e, err = f.begin(ctx, ref, past, rec, labels); err != nil {
			return backend.Result{}, err
		}
	}
	result, status := backend.Result{Revision: e.Number}, release.Deployed
	installed, err := f.converge(ctx, ref, e, rec, previous, supervisor)
	if err != nil {
		if backend.Interrupted(ctx) {
			return result, err
		}
		status = release.Failed
	} else if installed != nil {
		result.Notes, e.Labels[labelHelmRevision] = installed.Notes, strconv.Itoa(installed.Revision)
	}
	ctx, cancel := backend.WithGrace(ctx)
	defer cancel()
	return result, errors.Join(err, f.setStatus(ctx, ref, e, status))
}

func (f *flux) objectsOf(ctx context.Context, ref release.Ref, entries release.History) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, e := range entries {
		rec, err := f.load(ctx, ref, e)
		if err != nil {
			return nil, err
		}
		objects = append(objects, rec.Objects...)
	}
	return objects, nil
}

// converge returns the Helm release that Flux has made, if it has stored one.
func (f *flux) converge(ctx context.Context, ref release.Ref, e *release.Revision, rec *record, previous []*unstructured.Unstructured, supervisor backend.Supervisor) (*release.Release, error) {
	if err := f.write(ctx, ref, e, rec, previous, supervisor); err != nil {
		return nil, err
	}
	installed, err := f.installed.Get(ctx, ref, 0)
	if err != nil {
		return nil, err
	}
	// Flux has deleted those of the chart's objects that were not guarded. The others pass the gate.
	dropped := object.ByKey(previous)
	for _, obj := range slices.Concat(rec.Objects, installed.InEffect()) {
		delete(dropped, object.KeyOf(obj))
	}
	if _, err := supervisor.Delete(ctx, ref, slices.Collect(maps.Values(dropped))); err != nil {
		return nil, err
	}
	if installed != nil && supervisor.Policy().Wait == api.WaitAfterHooks {
		if err := f.awaitObjects(ctx, installed, supervisor); err != nil {
			return nil, err
		}
	}
	return installed, supervisor.AwaitConditions(ctx)
}

// awaitObjects waits for the objects that Flux has written without waiting.
func (f *flux) awaitObjects(ctx context.Context, installed *release.Release, supervisor backend.Supervisor) error {
	live := make([]*unstructured.Unstructured, len(installed.Objects))
	err := kube.Each(installed.Objects, func(i int, obj *unstructured.Unstructured) (err error) {
		live[i], err = f.cluster.Get(ctx, obj)
		return err
	})
	if err != nil {
		return err
	}
	return supervisor.AwaitReady(ctx, slices.DeleteFunc(live, func(obj *unstructured.Unstructured) bool { return obj == nil }))
}

// write applies a record's objects, and waits until Flux says that the release is ready.
func (f *flux) write(ctx context.Context, ref release.Ref, e *release.Revision, rec *record, previous []*unstructured.Unstructured, supervisor backend.Supervisor) error {
	var written *unstructured.Unstructured
	for _, obj := range rec.Objects {
		live, err := f.cluster.Get(ctx, obj)
		if err == nil && live != nil && live.GetDeletionTimestamp() != nil {
			live, err = nil, supervisor.AwaitGone(ctx, []*unstructured.Unstructured{live})
		}
		if err != nil {
			return err
		}
		change := merge.Change{Desired: obj, Live: live}
		change.Previous = slices.DeleteFunc(slices.Clone(previous), func(old *unstructured.Unstructured) bool { return object.KeyOf(old) != object.KeyOf(obj) })
		if live != nil && len(change.Previous) == 0 {
			// Replace the whole of another writer's spec: a HelmRelease with both chart and chartRef is refused.
			change.Previous = []*unstructured.Unstructured{{Object: map[string]any{"spec": live.Object["spec"]}}}
		}
		if written, err = merge.Apply(ctx, f.cluster, change); err != nil {
			return err
		}
		if ready, _ := kube.ConditionOf(written, "Ready"); obj == rec.helmRelease() && live != nil && written.GetGeneration() == live.GetGeneration() && ready.Status == "False" {
			if written, err = f.askToRetry(ctx, ref, written, e); err != nil {
				return err
			}
		}
	}
	if isSuspended(written) {
		return suspendedError(ref)
	}
	return supervisor.AwaitReady(ctx, []*unstructured.Unstructured{written})
}

func isSuspended(helmRelease *unstructured.Unstructured) bool {
	suspended, _, _ := unstructured.NestedBool(helmRelease.Object, "spec", "suspend")
	return suspended
}

func suspendedError(ref release.Ref) error {
	return hint.With(fmt.Errorf("the HelmRelease %s is suspended, so Flux will not act on it", ref), "run `flux resume helmrelease %s -n %s`", ref.Name, ref.Namespace)
}

// askToRetry requests a reconciliation. Flux does not retry a failed HelmRelease whose spec has not changed.
func (f *flux) askToRetry(ctx context.Context, ref release.Ref, live *unstructured.Unstructured, e *release.Revision) (*unstructured.Unstructured, error) {
	token := fmt.Sprintf("kubepkg-%d", e.Number)
	retry := helmReleaseOf(ref)
	retry.SetAnnotations(map[string]string{meta.ReconcileRequestAnnotation: token, helmv2.ResetRequestAnnotation: token})
	return merge.Apply(ctx, f.cluster, merge.Change{Desired: retry, Live: live})
}
