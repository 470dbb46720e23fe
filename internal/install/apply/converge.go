package apply

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/journal"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// apply makes a revision of the change's target, and brings the releases to it.
func (x *execution) apply(ctx context.Context) (status.Result, error) {
	namespaced, err := x.begin(ctx)
	if err != nil {
		return status.Failed, err
	}
	limited, cancel := x.withTimeout(ctx, x.timeout())
	failure := x.converge(limited, namespaced)
	cancel()
	switch err, lost := x.journal.FinishAnnouncement(), cutOff(limited, failure); {
	case lost != nil:
		return status.Interrupted, lost
	case err != nil:
		return status.Failed, err
	case failure != nil && ctx.Err() != nil:
		return status.Interrupted, failure
	case failure != nil:
		return x.handleFailure(ctx, x.plan.Redactor.Error(failure))
	}
	x.progress.finishIfSilent(ctx, "ready")
	if err := x.conclude(ctx, ""); err != nil {
		return status.Failed, err
	}
	return status.Applied, nil
}

// begin records the revision. It makes the namespaces of the first steps meanwhile, since both lie
// on the critical path, and returns the steps for which that worked.
func (x *execution) begin(ctx context.Context) (namespaced []*plan.Step, err error) {
	var early sync.WaitGroup
	namespaced = make([]*plan.Step, len(x.change.Steps))
	for i, step := range x.change.Steps {
		if install := step.Spec.Component.Install; !step.Unchanged && len(install.DependsOn)+len(x.change.Hooks) == 0 {
			known := namespaceUnknown
			if step.NewNamespace {
				known = namespaceMissing
			}
			early.Go(func() {
				// After a failure the step tries again, and reports it.
				if x.namespaces.ensure(ctx, install, known) == nil {
					namespaced[i] = step
				}
			})
		}
	}
	err = x.journal.Begin(ctx, journal.Draft(x.change, x.plan.Backend.Traits().Name))
	if err == nil {
		err = x.noteInTransit(ctx)
	}
	if early.Wait(); err != nil {
		return nil, err
	}
	if len(x.change.AllSteps())+len(x.change.Drops) > 0 {
		x.journal.Announce(ctx, x.dependencies())
	}
	if len(x.change.Hooks) > 0 {
		// The end of the hooks is written to the revision, which needs the announcement's version of it.
		err = x.journal.FinishAnnouncement()
	}
	return namespaced, err
}

// converge runs the hooks, applies the steps, and then uninstalls the drops and the hooks.
func (x *execution) converge(ctx context.Context, namespaced []*plan.Step) error {
	dependsOn := func(step, earlier *plan.Step) bool {
		return slices.Contains(step.Spec.Component.Install.DependsOn, earlier.Name())
	}
	run := func(step *plan.Step) error {
		if step.Unchanged {
			return x.checkStep(ctx, step)
		}
		return x.applyStep(ctx, step, slices.Contains(namespaced, step))
	}
	if err := x.giveBack(ctx); err != nil {
		return err
	}
	if len(x.change.Hooks) > 0 && !x.journal.HooksDone() {
		if err := alongGraph(x.change.Hooks, dependsOn, run); err != nil {
			return err
		}
		if err := x.journal.MarkHooksDone(ctx); err != nil {
			return err
		}
	}
	if err := cmp.Or(alongGraph(x.change.Steps, dependsOn, run), x.journal.AwaitAnnouncement()); err != nil {
		return err
	}
	if err := x.ownCRDs(ctx, x.change.OwnedCRDs); err != nil {
		return err
	}
	if err := x.drop(ctx, x.change.Drops); err != nil {
		return err
	}
	return kube.Each(x.change.Hooks, func(_ int, hook *plan.Step) error {
		return x.supervise(ctx, work{ref: hook.Spec.Ref, hook: true, quiet: true}, func(s *supervisor) error {
			return x.plan.Backend.Uninstall(ctx, hook.Spec.Ref, false, s)
		})
	})
}

func workOn(step *plan.Step) work {
	w := work{ref: step.Spec.Ref, component: step.Name(), rules: step.Rules, upgradeCRDs: step.Spec.Component.Install.UpgradeCRDs, done: "ready"}
	if step.Rendered != nil {
		w.laterHook = laterHookOf(step.Operation(), step.Rendered.HookEvents)
		w.planned = slices.Concat(step.Rendered.Objects, step.Rendered.Hooks)
	}
	return w
}

// checkStep waits for the conditions of a component whose release is already right.
func (x *execution) checkStep(ctx context.Context, step *plan.Step) error {
	if step.Spec.Component.IsHook() {
		return nil
	}
	x.reach(step.Name(), backend.Result{Revision: step.Current.Revision})
	return x.supervise(ctx, workOn(step), func(s *supervisor) error {
		if err := x.namespaces.ensure(ctx, step.Spec.Component.Install, namespaceExists); err != nil {
			return err
		}
		if err := s.awaitReturned(ctx); err != nil {
			return err
		}
		if err := s.awaitUnchecked(ctx); err != nil {
			return err
		}
		return s.AwaitConditions(ctx)
	})
}

// awaitUnchecked waits for the objects of a release that was applied without waiting, once its Package asks to wait again.
func (s *supervisor) awaitUnchecked(ctx context.Context) error {
	if s.Policy().Wait == api.WaitNever || !s.x.change.Record.SkippedWaiting(s.component) {
		return nil
	}
	rel, err := s.x.plan.Backend.Get(ctx, s.ref, 0)
	if rel == nil {
		return err
	}
	held, err := inventory.Held(ctx, s.x.store.Cluster, s.ref, rel.Objects)
	if err != nil {
		return err
	}
	live := make([]*unstructured.Unstructured, len(held))
	for i, candidate := range held {
		live[i] = candidate.Live
	}
	return s.AwaitReady(ctx, live)
}

var doings = map[plan.Action]string{plan.Adopt: "adopting", plan.Downgrade: "downgrading", plan.Reconfigure: "reconfiguring"}

func (x *execution) applyStep(ctx context.Context, step *plan.Step, hasNamespace bool) error {
	w, hook, current := workOn(step), step.Spec.Component.IsHook(), step.Current
	switch {
	case hook:
		w.hook, w.doing, w.done = true, "running before the upgrade", "done"
	case current.Upgrades():
		w.doing = cmp.Or(doings[x.change.Verb()], "upgrading")
	default:
		w.doing = "installing"
	}
	return x.supervise(ctx, w, func(s *supervisor) error {
		if !hasNamespace {
			if err := x.namespaces.ensure(ctx, step.Spec.Component.Install, namespaceUnknown); err != nil {
				return err
			}
		}
		turn, err := x.plan.AtItsTurn(ctx, x.change, step)
		if err != nil {
			return err
		}
		owned := slices.Concat(x.change.OwnedCRDs, turn.NewCRDs)
		request := &backend.Request{Input: *step.Input(), OwnedCRDs: owned, BeforeObjects: x.journal.AwaitAnnouncement, Planned: turn.Rendered}
		request.Timeout = x.timeout()
		// A Job that has ended never runs again, so a hook's earlier release goes, unless this very run was interrupted.
		if hook && current != nil && (current.Status != release.Pending || current.Digest != step.Spec.Digest) {
			if err := x.plan.Backend.Uninstall(ctx, step.Spec.Ref, false, s); err != nil {
				return err
			}
			request.Planned = nil
		}
		result, err := x.plan.Backend.Apply(ctx, request, s)
		if err != nil {
			return err
		}
		result.Notes = s.secrets.Data(result.Notes)
		x.reach(step.Name(), result)
		return x.ownCRDs(ctx, turn.NewCRDs)
	})
}

// stepIsReady lets dependents start as soon as a first install is ready, since nothing would undo that.
// After an upgrade they wait until it is recorded, because it is rolled back if that fails.
func (x *execution) stepIsReady() {
	firstInstall := x.change.Applies() && x.change.Record.LastGood() == nil && len(x.change.Hooks)+len(x.change.Drops) == 0
	if int(x.readySteps.Add(1)) == len(x.change.Steps) && firstInstall {
		x.freeDependents()
	}
}
