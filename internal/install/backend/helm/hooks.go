package helm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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

// runHooks runs an event's hooks one by one, by weight and then by name. Their success is recorded, so
// that a resumed run does not repeat them.
func (a *action) runHooks(ctx context.Context, event helmrelease.HookEvent) error {
	if a.supervisor.Policy().NoHooks {
		return nil
	}
	hooks, err := a.hooksOf(ctx, event)
	if err != nil || len(hooks) == 0 {
		return err
	}
	done := strings.FieldsFunc(a.record.Labels[api.AnnotationHooksDone], func(r rune) bool { return r == '.' })
	if !slices.Contains(done, event.String()) {
		for i, hook := range hooks {
			if err := a.runHook(ctx, hook); err != nil {
				return errors.Join(&backend.HookError{Event: event.String(), Err: err}, a.deleteAfterFailure(ctx, hooks[:i], hook, err))
			}
		}
		a.record.Labels[api.AnnotationHooksDone] = strings.Join(append(done, event.String()), ".")
		if err := a.save(ctx, a.record); err != nil {
			return err
		}
	}
	slices.Reverse(hooks)
	return a.deleteHooks(ctx, hooks, helmrelease.HookSucceeded)
}

// deleteAfterFailure follows the hooks' delete policies, even past the deadline. A run that was only
// cancelled leaves its hooks for the run that resumes it.
func (a *action) deleteAfterFailure(ctx context.Context, succeeded []helmchart.Hook, failed helmchart.Hook, cause error) error {
	if errors.Is(ctx.Err(), context.Canceled) || kube.CheckFence(ctx) != nil {
		return nil
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), graceTime)
		defer cancel()
	}
	var err error
	if _, neverRan := errors.AsType[*release.LeftHookError](cause); !neverRan {
		err = a.deleteHooks(ctx, []helmchart.Hook{failed}, helmrelease.HookFailed)
	}
	return errors.Join(err, a.deleteHooks(ctx, succeeded, helmrelease.HookSucceeded))
}

func (a *action) hooksOf(ctx context.Context, event helmrelease.HookEvent) ([]helmchart.Hook, error) {
	hooks, err := a.charts.Hooks(ctx, a.record.Release, nil, event)
	slices.SortStableFunc(hooks, func(x, y helmchart.Hook) int {
		return cmp.Or(cmp.Compare(x.Weight, y.Weight), cmp.Compare(x.Name, y.Name))
	})
	return hooks, err
}

func (a *action) runHook(ctx context.Context, hook helmchart.Hook) error {
	hook.LastRun = helmrelease.HookExecution{StartedAt: helmtime.Now(), Phase: helmrelease.HookPhaseFailed}
	defer func() { hook.LastRun.CompletedAt = helmtime.Now() }()
	afresh := len(hook.DeletePolicies) == 0 || slices.Contains(hook.DeletePolicies, helmrelease.HookBeforeHookCreation)
	for i, obj := range hook.Objects {
		live, err := a.writeHook(ctx, obj, afresh)
		if err != nil {
			return err
		}
		hook.Objects[i].SetName(live.GetName())
		if err := a.supervisor.AwaitHook(ctx, live); err != nil {
			return err
		}
	}
	hook.LastRun.Phase = helmrelease.HookPhaseSucceeded
	return nil
}

// writeHook makes one object of a hook. With afresh, an earlier run's is deleted first.
func (a *action) writeHook(ctx context.Context, obj *unstructured.Unstructured, afresh bool) (*unstructured.Unstructured, error) {
	before, err := a.liveHook(ctx, obj)
	if err != nil {
		return nil, err
	}
	if before != nil {
		if _, err := crd.CheckHook(ctx, a.cluster, a.past.ref, obj, before); err != nil {
			return nil, err
		}
		switch generated := a.generated[object.KeyOf(obj)]; {
		case before.GetDeletionTimestamp() != nil:
		case release.HookLeaves(a.past.ref, before):
			return before, nil
		case len(generated) > 0:
			obj = withoutKeys(obj, generated)
		default:
			if err := a.clearHook(ctx, obj, before, afresh); err != nil {
				return nil, err
			}
		}
	}
	live, err := a.applyOrRecreate(ctx, merge.Change{Desired: obj})
	if err == nil && (before == nil || before.GetUID() != live.GetUID()) {
		a.created = append(a.created, live.GetUID())
	}
	return live, err
}

// clearHook makes room for a hook's object where an earlier run of it is still there.
func (a *action) clearHook(ctx context.Context, obj, before *unstructured.Unstructured, afresh bool) error {
	left := release.LeftHook{Live: before, Afresh: afresh, Overwritable: a.interrupted || a.supervisor.Policy().Replace}
	if !afresh {
		// The server's answer has the defaults that the live object has. A refusal says that the two differ.
		after, err := merge.DryRun(ctx, a.cluster, merge.Change{Desired: obj, Live: before})
		left.Same = err == nil && object.SameContent(before, after)
	}
	goes, err := left.Goes()
	if goes {
		_, err = a.deleteTransient(ctx, prune.Transient{Live: before, Hook: obj})
	}
	return err
}

// liveHook returns nil for an object that does not exist, or that has no name until it is created.
func (a *action) liveHook(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if obj.GetName() == "" {
		return nil, nil
	}
	return a.cluster.Get(ctx, obj)
}

func withoutKeys(secret *unstructured.Unstructured, keys []string) *unstructured.Unstructured {
	rest := merge.WithSecretData(secret).DeepCopy()
	for _, key := range keys {
		unstructured.RemoveNestedField(rest.Object, "data", key)
	}
	return rest
}

func (a *action) deleteHooks(ctx context.Context, hooks []helmchart.Hook, policy helmrelease.HookDeletePolicy) error {
	for _, hook := range hooks {
		if slices.Contains(hook.DeletePolicies, policy) {
			if err := a.deleteHook(ctx, hook); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *action) deleteHook(ctx context.Context, hook helmchart.Hook) error {
	return kube.Each(hook.Objects, func(_ int, obj *unstructured.Unstructured) error {
		live, err := a.liveHook(ctx, obj)
		if live != nil {
			_, err = a.deleteTransient(ctx, prune.Transient{Live: live, Hook: obj, Own: slices.Contains(a.created, live.GetUID())})
		}
		return err
	})
}
