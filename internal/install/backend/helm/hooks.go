package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/content/helmchart"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// hookRunner writes, awaits and deletes the hooks of one release.
type hookRunner struct {
	*helm
	past   *history
	waiter backend.HookSupervisor
	// generated is Rendered.Generated.
	generated map[object.Key][]string
	// created has the UIDs of the objects that its hooks have made.
	created []types.UID
	// interrupted says that a run was killed since the release last worked, and may have left hooks behind.
	interrupted bool
}

// runHooks runs an event's hooks one by one, by weight and then by name. Their success is recorded, so
// that a resumed run does not repeat them.
func (a *action) runHooks(ctx context.Context, event helmrelease.HookEvent) error {
	if a.supervisor.Policy().NoHooks {
		return nil
	}
	hooks, err := a.hooksOf(ctx, a.record, event)
	if err != nil || len(hooks) == 0 {
		return err
	}
	done := strings.FieldsFunc(a.record.Labels[api.AnnotationHooksDone], func(r rune) bool { return r == '.' })
	if !slices.Contains(done, event.String()) {
		if err := a.runAll(ctx, event, hooks); err != nil {
			return err
		}
		a.record.Labels[api.AnnotationHooksDone] = strings.Join(append(done, event.String()), ".")
		if err := a.save(ctx, a.record); err != nil {
			return err
		}
	}
	return a.deleteAfterSuccess(ctx, hooks)
}

func (h *helm) Test(ctx context.Context, ref release.Ref, supervisor backend.HookSupervisor) error {
	past, err := h.history(ctx, ref)
	if err != nil {
		return err
	}
	if past.Newest() == nil {
		return fmt.Errorf("the release %s has no record", ref)
	}
	rec, err := h.load(ctx, ref, past.Newest().Number)
	if err != nil {
		return err
	}
	r := &hookRunner{helm: h, past: past, waiter: supervisor}
	tests, err := r.hooksOf(ctx, rec, helmrelease.HookTest)
	if err != nil {
		return err
	}
	if err := r.runAll(ctx, helmrelease.HookTest, tests); err != nil {
		return err
	}
	return r.deleteAfterSuccess(ctx, tests)
}

func (r *hookRunner) runAll(ctx context.Context, event helmrelease.HookEvent, hooks []helmchart.Hook) error {
	for i, hook := range hooks {
		if err := r.runHook(ctx, hook); err != nil {
			return errors.Join(&backend.HookError{Event: event.String(), Err: err}, r.deleteAfterFailure(ctx, hooks[:i], hook, err))
		}
	}
	return nil
}

func (r *hookRunner) deleteAfterSuccess(ctx context.Context, hooks []helmchart.Hook) error {
	slices.Reverse(hooks)
	return r.deleteHooks(ctx, hooks, helmrelease.HookSucceeded)
}

// deleteAfterFailure follows the hooks' delete policies, even past the deadline. A run that was only
// cancelled leaves its hooks for the run that resumes it.
func (r *hookRunner) deleteAfterFailure(ctx context.Context, succeeded []helmchart.Hook, failed helmchart.Hook, cause error) error {
	if backend.Interrupted(ctx) {
		return nil
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = backend.WithGrace(ctx)
		defer cancel()
	}
	var err error
	if _, neverRan := errors.AsType[*release.LeftHookError](cause); !neverRan {
		err = r.deleteHooks(ctx, []helmchart.Hook{failed}, helmrelease.HookFailed)
	}
	return errors.Join(err, r.deleteHooks(ctx, succeeded, helmrelease.HookSucceeded))
}

func (r *hookRunner) hooksOf(ctx context.Context, rec *record, event helmrelease.HookEvent) ([]helmchart.Hook, error) {
	hooks, err := r.charts.Hooks(ctx, rec.Release, nil, event)
	slices.SortStableFunc(hooks, func(x, y helmchart.Hook) int {
		return cmp.Or(cmp.Compare(x.Weight, y.Weight), cmp.Compare(x.Name, y.Name))
	})
	return hooks, err
}

func (r *hookRunner) runHook(ctx context.Context, hook helmchart.Hook) error {
	hook.LastRun = helmrelease.HookExecution{StartedAt: helmtime.Now(), Phase: helmrelease.HookPhaseFailed}
	defer func() { hook.LastRun.CompletedAt = helmtime.Now() }()
	afresh := len(hook.DeletePolicies) == 0 || slices.Contains(hook.DeletePolicies, helmrelease.HookBeforeHookCreation)
	for i, obj := range hook.Objects {
		live, err := r.writeHook(ctx, obj, afresh)
		if err != nil {
			return err
		}
		hook.Objects[i].SetName(live.GetName())
		if err := r.waiter.AwaitHook(ctx, live); err != nil {
			return err
		}
	}
	hook.LastRun.Phase = helmrelease.HookPhaseSucceeded
	return nil
}

// writeHook makes one object of a hook. With afresh, an earlier run's is deleted first.
func (r *hookRunner) writeHook(ctx context.Context, obj *unstructured.Unstructured, afresh bool) (*unstructured.Unstructured, error) {
	before, err := r.liveHook(ctx, obj)
	if err != nil {
		return nil, err
	}
	if before != nil {
		if _, err := crd.CheckHook(ctx, r.cluster, r.past.ref, obj, before); err != nil {
			return nil, err
		}
		switch generated := r.generated[object.KeyOf(obj)]; {
		case before.GetDeletionTimestamp() != nil:
		case release.HookLeaves(r.past.ref, before):
			return before, nil
		case len(generated) > 0:
			obj = withoutKeys(obj, generated)
		default:
			if err := r.clearHook(ctx, obj, before, afresh); err != nil {
				return nil, err
			}
		}
	}
	live, err := r.applyOrRecreate(ctx, merge.Change{Desired: obj})
	if err == nil && (before == nil || before.GetUID() != live.GetUID()) {
		r.created = append(r.created, live.GetUID())
	}
	return live, err
}

// clearHook makes room for a hook's object where an earlier run of it is still there.
func (r *hookRunner) clearHook(ctx context.Context, obj, before *unstructured.Unstructured, afresh bool) error {
	left := release.LeftHook{Live: before, Afresh: afresh, Overwritable: r.interrupted || r.waiter.Policy().Replace}
	if !afresh {
		// The server's answer has the defaults that the live object has. A refusal says that the two differ.
		after, err := merge.DryRun(ctx, r.cluster, merge.Change{Desired: obj, Live: before})
		left.Same = err == nil && object.SameContent(before, after)
	}
	goes, err := left.Goes()
	if goes {
		_, err = r.deleteTransient(ctx, prune.Transient{Live: before, Hook: obj})
	}
	return err
}

// liveHook returns nil for an object that does not exist, or that has no name until it is created.
func (r *hookRunner) liveHook(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if obj.GetName() == "" {
		return nil, nil
	}
	return r.cluster.Get(ctx, obj)
}

func withoutKeys(secret *unstructured.Unstructured, keys []string) *unstructured.Unstructured {
	rest := object.WithSecretData(secret).DeepCopy()
	for _, key := range keys {
		unstructured.RemoveNestedField(rest.Object, "data", key)
	}
	return rest
}

func (r *hookRunner) deleteHooks(ctx context.Context, hooks []helmchart.Hook, policy helmrelease.HookDeletePolicy) error {
	for _, hook := range hooks {
		if slices.Contains(hook.DeletePolicies, policy) {
			if err := r.deleteHook(ctx, hook); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *hookRunner) deleteHook(ctx context.Context, hook helmchart.Hook) error {
	return kube.Each(hook.Objects, func(_ int, obj *unstructured.Unstructured) error {
		live, err := r.liveHook(ctx, obj)
		if live != nil {
			_, err = r.deleteTransient(ctx, prune.Transient{Live: live, Hook: obj, Own: slices.Contains(r.created, live.GetUID())})
		}
		return err
	})
}

// applyOrRecreate applies a change. If the object is terminating, it waits until that is gone and creates it again.
func (r *hookRunner) applyOrRecreate(ctx context.Context, change merge.Change) (*unstructured.Unstructured, error) {
	live, err := merge.Apply(ctx, r.cluster, change)
	if err == nil && live.GetDeletionTimestamp() != nil {
		if err := r.waiter.AwaitGone(ctx, []*unstructured.Unstructured{live}); err != nil {
			return nil, err
		}
		live, err = merge.Apply(ctx, r.cluster, merge.Change{Desired: change.Desired})
	}
	if err != nil {
		return nil, err
	}
	return crd.AwaitServed(ctx, r.cluster, live)
}

// deleteTransient reports whether the object was deleted, and waits until it has gone.
func (r *hookRunner) deleteTransient(ctx context.Context, transient prune.Transient) (bool, error) {
	transient.Of = r.past.ref
	deleted, err := r.waiter.DeleteTransient(ctx, transient)
	if !deleted {
		return false, err
	}
	return true, r.waiter.AwaitGone(ctx, []*unstructured.Unstructured{transient.Live})
}
