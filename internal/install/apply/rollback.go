package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/journal"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// handleFailure records that the newest revision failed, and rolls it back if that is safe.
func (x *execution) handleFailure(ctx context.Context, failure error) (status.Result, error) {
	if err := errors.Join(x.noteInTransit(ctx), x.journal.MarkFailed(ctx, status.Message(failure), x.reached)); err != nil {
		return status.Failed, errors.Join(failure, err)
	}
	record := x.journal.Record()
	if should, whyNot := record.ShouldRollBack(); !should {
		failure = x.withNextStep(failure, whyNot)
		return status.Failed, errors.Join(failure, x.journal.Prune(ctx), x.report(ctx, status.ReadyCondition(record)))
	}
	good := record.LastGood()
	err := x.planAutomaticRollback(ctx, good)
	if err == nil {
		err = x.restore(ctx, good, false)
	}
	if errors.Is(err, kube.ErrOutOfReach) {
		return status.Interrupted, fmt.Errorf("%s\nthe rollback to %s is not finished: %w", failure, good.Spec.Version, err)
	}
	if err != nil {
		return status.Failed, hint.With(fmt.Errorf("%w\nthe rollback to %s failed too: %w", failure, good.Spec.Version, err),
			"see `kubepkg status %s`", record.Name)
	}
	if x.rollbackDeletedCause(failure) {
		failure = hint.With(errors.New(failure.Error()), "the rollback deleted the failed object; to keep it for debugging, set upgrade.atomic to false in the Package")
	}
	failure = fmt.Errorf("%w\nrolled back to %s", failure, good.Spec.Version)
	if target, before := x.change.Target, good.Spec.Snapshot; !target.FromPlatform && before != nil && !api.EqualJSON(before.Package.Components, target.Package.Spec.Components) {
		failure = hint.With(failure, "the Package keeps the new values, so the next change tries them again; correct a wrong one with --set, or drop it with --unset")
	}
	return status.RolledBack, failure
}

// rollbackDeletedCause reports whether a failure names an object that is gone now, so that its hints lead nowhere.
func (x *execution) rollbackDeletedCause(failure error) bool {
	return slices.ContainsFunc(x.gate.List().With(prune.Delete), func(entry prune.Entry) bool {
		return strings.Contains(failure.Error(), entry.Key().String())
	})
}

// withNextStep says what a person can do about a failure that is not rolled back.
func (x *execution) withNextStep(failure error, whyNotRolledBack string) error {
	record := x.journal.Record()
	switch first := record.LastGood() == nil; {
	case first && (x.change.Target.Adopts() || len(record.Strays) > 0):
		return hint.With(failure, "fix the cause and run the same command again, or leave the releases running without kubepkg, with `kubepkg remove %s --keep-releases`", record.Name)
	case first:
		return hint.With(failure, "fix the cause and run the same command again, or uninstall it with `kubepkg remove %s --keep-data`", record.Name)
	}
	goBack := "rollback " + record.Name
	if good := record.LastGood(); !state.CanRestore(good) {
		goBack = "install " + record.Name + "@" + good.Spec.Version
	} else if record.UnsafeSince(good) != nil {
		goBack += " --force"
	}
	return hint.With(fmt.Errorf("%w\nnot rolled back: %s", failure, whyNotRolledBack),
		"fix the cause and run the same command again, or go back with `kubepkg %s`", goBack)
}

// restoreAsPlanned is a rollback that was asked for, or an automatic one that a dead writer left unfinished.
func (x *execution) restoreAsPlanned(ctx context.Context) (status.Result, error) {
	requested := x.change.Target.Package.Annotations[api.AnnotationRollbackTo] != ""
	x.rollback = x.change.Rollback
	var err error
	if requested && x.restoredAlready() {
		err = x.tidy(ctx)
	} else {
		err = x.restore(ctx, x.change.Restores, requested)
	}
	switch {
	case err != nil:
		return status.Failed, err
	case !requested:
		return status.RolledBack, errors.New(status.ReadyCondition(x.journal.Record()).Message)
	}
	return status.Restored, nil
}

// restoredAlready reports whether an earlier run made this very rollback, and died before it cleared the request.
func (x *execution) restoredAlready() bool {
	record := x.change.Record
	if record.Classify() != state.RolledBackOnRequest || record.Package.Annotations[api.AnnotationRollbackTo] == "" {
		return false
	}
	latest := record.Latest()
	return latest.Spec.RestoredFrom == x.change.Restores.Spec.Revision && state.Desired(latest) == x.change.Target.Desired()
}

// restore makes a revision that is a copy of target, and brings the releases back to it.
func (x *execution) restore(ctx context.Context, target *api.PackageRevision, requested bool) error {
	draft := journal.DraftRollback(target, x.change.Target.Desired(), x.plan.Backend.Traits().Name, requested)
	journal.NoteMirror(draft, x.change.RestoredImages)
	if record := x.journal.Record(); !requested && record.Classify() == state.RollingBack {
		draft.Spec.RestoredFrom = record.Latest().Spec.RestoredFrom
	} else if !requested {
		// Naming the original lets the copies that earlier failures have left be pruned.
		draft.Spec.RestoredFrom = record.Origin(target).Spec.Revision
	}
	if err := x.journal.Begin(ctx, draft); err != nil {
		return err
	}
	if err := x.noteInTransit(ctx); err != nil {
		return err
	}
	x.journal.Announce(ctx, x.dependencies())
	if err := x.journal.FinishAnnouncement(); err != nil {
		return err
	}
	timeout := x.timeout()
	if !requested {
		timeout = max(timeout, minRollbackTime)
	}
	limited, cancel := x.withTimeout(ctx, timeout)
	defer cancel()
	clear(x.reached)
	clear(x.notes)
	failure := x.plan.Redactor.Error(x.restoreReleases(limited, target))
	if failure == nil {
		x.progress.finishIfSilent(ctx, "rolled back")
		return x.conclude(ctx, fmt.Sprintf("rolled back to revision %d", draft.Spec.RestoredFrom))
	}
	if lost := cutOff(limited, failure); lost != nil || ctx.Err() != nil {
		return cmp.Or(lost, failure)
	}
	if err := x.journal.MarkFailed(ctx, status.Message(failure), x.reached); err != nil {
		return errors.Join(failure, err)
	}
	reported := x.report(ctx, status.ReadyCondition(x.journal.Record()))
	return errors.Join(failure, reported, x.journal.ClearAnnotations(ctx, x.change.Target.Package, api.AnnotationRollbackTo))
}

func (x *execution) restoreReleases(ctx context.Context, target *api.PackageRevision) error {
	if err := x.giveBack(ctx); err != nil {
		return err
	}
	maps.Copy(x.reached, x.rollback.InPlace)
	definitions := x.journal.Record().Components(target)
	restore := func(component api.RevisionComponent) error {
		return x.restoreComponent(ctx, component, definitions[component.Name])
	}
	needs := func(component, earlier api.RevisionComponent) bool {
		return slices.Contains(component.DependsOn, earlier.Name)
	}
	if err := alongGraph(x.rollback.Reinstall, needs, restore); err != nil {
		return err
	}
	neededBy := func(component, earlier api.RevisionComponent) bool { return x.rollback.DependsOn(earlier, component) }
	if err := alongGraph(x.rollback.Revert, neededBy, restore); err != nil {
		return err
	}
	if err := x.drop(ctx, x.rollback.Drops); err != nil {
		return err
	}
	return kube.Each(target.Spec.Components, func(_ int, component api.RevisionComponent) error {
		if _, inPlace := x.rollback.InPlace[component.Name]; !inPlace || len(x.returned) == 0 {
			return nil
		}
		return restore(component)
	})
}

// restoreComponent takes nil for a definition that is not on record. A component that is in place only
// waits for the objects that it got back.
func (x *execution) restoreComponent(ctx context.Context, component api.RevisionComponent, definition *api.Component) error {
	w := work{ref: state.RefOf(component), component: component.Name, done: "rolled back"}
	_, inPlace := x.rollback.InPlace[component.Name]
	if !inPlace {
		w.doing = "rolling back"
	}
	if restored := x.rollback.Restored[w.ref]; restored != nil {
		w.laterHook, w.planned = laterHookOf(release.OnRollback, restored.Hooks), restored.Objects
	}
	return x.supervise(ctx, w, func(s *supervisor) (err error) {
		if definition != nil {
			if s.rules, err = health.Compile(definition.Install); err != nil {
				return err
			}
			if err := x.namespaces.ensure(ctx, definition.Install, namespaceUnknown); err != nil {
				return err
			}
		}
		if inPlace {
			return s.awaitReturned(ctx)
		}
		result, err := x.plan.Backend.Restore(ctx, w.ref, x.rollback.Target.BackendRevision(component.Name), s)
		if err == nil {
			x.reach(component.Name, backend.Result{Revision: result.Revision})
		}
		return err
	})
}

// planAutomaticRollback is for a rollback that no plan has shown. It may delete only what the plan of the
// failed revision listed without waiting for success, and what the tries at its target have created.
func (x *execution) planAutomaticRollback(ctx context.Context, target *api.PackageRevision) (err error) {
	record := x.journal.Record()
	input := claims.RollbackInput{Record: record, Target: target, Get: x.plan.Backend.Get}
	for _, hook := range x.change.Hooks {
		input.Hooks = append(input.Hooks, hook.Spec.Ref)
	}
	namespaces := func() []string {
		names := record.Namespaces()
		for ref := range x.plan.State.Releases {
			names = append(names, ref.Namespace)
		}
		return names
	}
	if input.Releases, _, err = observe.Releases(ctx, x.plan.Backend, namespaces); err != nil {
		return err
	}
	input.Releases = slices.DeleteFunc(input.Releases, func(rel release.Summary) bool {
		_, known := x.plan.State.Releases[rel.Ref]
		return !known && !record.Names(rel.Ref) && !x.plan.Claims.HeldByAnother(rel.Ref, record.Name)
	})
	if x.rollback, err = claims.PlanRollback(ctx, input); err != nil {
		return err
	}
	created := func(live *unstructured.Unstructured) bool { return record.CreatedByFailure(live) }
	if err := x.checkScaling(ctx, created); err != nil {
		return err
	}
	change := inventory.OfRollback(record, x.rollback)
	// The plan has given the same warnings.
	taken, _, err := inventory.New(x.store.Cluster, x.newestOf, input.Releases, []inventory.Change{change}).Take(ctx, change)
	if err != nil {
		return err
	}
	taken.DeletesData, taken.RestoredRevision = x.change.DeletesData, x.rollback.RevisionOf
	taken.MayDelete = func(live *unstructured.Unstructured) bool {
		listed := x.change.Fates.Find(object.KeyOf(live))
		return x.change.Fates.Deletes(live.GetUID()) && !listed.Deferred || created(live)
	}
	x.gate = x.gateFor(prune.Decide(taken))
	return nil
}

// checkScaling refuses a rollback that would shrink a StatefulSet, and so delete claims that are not among those that may go.
func (x *execution) checkScaling(ctx context.Context, mayGo func(claim *unstructured.Unstructured) bool) error {
	for ref, restored := range x.rollback.Restored {
		current, err := x.newestOf(ctx, ref)
		if err != nil {
			return err
		}
		previous, autoscaled := object.AllByKey(current.InEffect()), merge.Autoscalers(ctx, x.store.Cluster, current.InEffect(), restored.Objects)
		for _, obj := range restored.Objects {
			write := merge.Change{Previous: previous[object.KeyOf(obj)], Desired: obj, Autoscaled: autoscaled, Verbatim: x.plan.Backend.Traits().Delegates}
			if err := inventory.CheckWrite(ctx, x.store.Cluster, write, mayGo); err != nil {
				return err
			}
		}
	}
	return nil
}
