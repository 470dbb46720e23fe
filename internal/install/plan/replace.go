package plan

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/replace"
)

// Replaced lists the UIDs of all that the change deletes to let a write through.
func (c *Change) Replaced() []types.UID { return uidsOf(c.replacedObjects()) }

func (c *Change) replacedObjects() (objects []*unstructured.Unstructured) {
	for _, obstacle := range c.Replaces {
		objects = append(objects, obstacle.Goes()...)
	}
	return objects
}

// runsCodeBefore reports whether a hook that can do anything at all runs before a step's objects are written.
func (c *Change) runsCodeBefore(step *Step) bool {
	packageDoes := !step.Spec.Component.IsHook() && slices.ContainsFunc(c.Hooks, func(hook *Step) bool { return !hook.Unchanged })
	return packageDoes || !c.RunsWith().NoHooks && runsCodeFirst(step.Operation(), step.Rendered.HookEvents)
}

func runsCodeFirst(operation string, hooks []release.Hook) bool {
	return slices.ContainsFunc(release.HooksOn(operation, hooks), func(run release.HookRun) bool {
		return strings.HasPrefix(run.Event, "pre-") && object.RunsOnce(run.Object)
	})
}

// findRollbackObstacles tries what a rollback changes. The preflight does not, since the server has taken those manifests before.
func (b *builder) findRollbackObstacles(ctx context.Context, change *Change) error {
	if b.plan.Backend.Traits().Delegates {
		return nil
	}
	consent := func(live *unstructured.Unstructured) bool {
		// Going back from a failure undoes what that has made, be the rollback automatic or not.
		return change.RunsWith().Replace || !change.Record.Classify().Good() && change.Record.CreatedByFailure(live)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(change.restored()), release.Ref.Compare) {
		obstacles, err := b.obstaclesTo(ctx, change, ref)
		if err != nil {
			return err
		}
		hooksFirst := !change.RunsWith().NoHooks && runsCodeFirst(release.OnRollback, change.restored()[ref].Hooks)
		for _, obstacle := range obstacles {
			switch {
			case obstacle.Loss != "":
				change.Warnf("%v, so it stays as it is", obstacle)
			case obstacle.MayGo(consent):
				change.Replaces = append(change.Replaces, obstacle)
				change.warn(obstacle.Warnings)
			case hooksFirst:
				change.Warnf("%v; unless a hook fixes that, the rollback fails; %s", obstacle, obstacle.Hint())
			default:
				change.fail(obstacle)
			}
		}
	}
	return nil
}

func (b *builder) obstaclesTo(ctx context.Context, change *Change, ref release.Ref) ([]*replace.Obstacle, error) {
	current, err := b.plan.cluster.Release(ctx, ref)
	if err != nil {
		return nil, err
	}
	previous, objects := current.Manifests(), change.restored()[ref].Objects
	obstacles := make([]*replace.Obstacle, len(objects))
	err = kube.Each(objects, func(i int, obj *unstructured.Unstructured) error {
		was := previous[object.KeyOf(obj)]
		differs := len(was) == 0 || slices.ContainsFunc(was, func(old *unstructured.Unstructured) bool { return !reflect.DeepEqual(old, obj) })
		if !differs || object.IsCRD(obj) || obj.GetName() == "" {
			return nil
		}
		obstacle, err := replace.Try(ctx, b.store.Cluster, ref, merge.Change{Previous: was, Desired: obj}, change.Fates)
		if apierrors.IsForbidden(err) {
			// The operator may have the rights.
			return nil
		}
		if obstacle != nil && (!obstacle.InPlace() || release.HolderOf(obstacle.Write.Live) == ref) {
			obstacles[i] = obstacle
		}
		return err
	})
	return slices.DeleteFunc(obstacles, func(obstacle *replace.Obstacle) bool { return obstacle == nil }), err
}
