package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/diagnosis"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// work describes what is done to one release.
type work struct {
	ref         release.Ref
	component   string
	rules       *health.Rules
	upgradeCRDs api.CRDUpgrade
	// hook says that the release is a PreUpgrade component's, which exists only to be run.
	hook bool
	// laterHook is the event of the hooks that run once the objects are ready, or "" if the chart has none.
	laterHook string
	// planned are the objects and the hooks that the plan has rendered.
	planned []*unstructured.Unstructured
	// doing and done are the first and the last word of the progress. Without doing, only a wait is shown.
	doing, done string
	// quiet shows nothing but a failure.
	quiet bool
}

// supervisor is the backend.Supervisor of one piece of work: it waits, passes deletions to the gate, and shows progress.
type supervisor struct {
	work
	x *execution
	// shown says that some progress was shown, so the end is shown too.
	shown   atomic.Bool
	secrets diagnosis.Blanker

	mu sync.Mutex
	// waiting counts the waits under way. The worker slot is given up while there is any.
	waiting int
}

// supervise runs do in one of the runner's slots.
func (x *execution) supervise(ctx context.Context, w work, do func(*supervisor) error) error {
	x.clock.count(1, 0)
	defer x.clock.count(-1, 0)
	if !x.takeSlot(ctx.Done()) {
		return context.Cause(ctx)
	}
	defer func() { <-x.runner.slots }()
	s := &supervisor{work: w, x: x}
	s.secrets.Add(w.planned...)
	if w.doing != "" {
		s.show(ctx, w.doing)
	}
	err := do(s)
	var timeout *timeoutError
	timedOut := errors.As(context.Cause(ctx), &timeout)
	if timedOut {
		err = timeout.explain(err)
	}
	switch {
	case err == nil && s.shown.Load():
		x.progress.emit(context.WithoutCancel(ctx), w.component, status.PhaseSucceeded, w.done)
	case err != nil && (ctx.Err() == nil || timedOut):
		x.progress.emit(context.WithoutCancel(ctx), w.component, status.PhaseFailed, "failed")
	}
	return x.change.InComponent(w.component, s.withWayPastHooks(err))
}

// takeSlot reports false if giveUp is closed first.
func (x *execution) takeSlot(giveUp <-chan struct{}) bool {
	x.clock.count(0, 1)
	defer x.clock.count(0, -1)
	select {
	case x.runner.slots <- struct{}{}:
		return true
	case <-giveUp:
		return false
	}
}

func (s *supervisor) show(ctx context.Context, detail string) {
	if !s.quiet {
		s.shown.Store(true)
		s.x.progress.emit(ctx, s.component, status.PhaseWorking, detail)
	}
}

func (s *supervisor) wait(ctx context.Context, do func(onWait func(string)) error) error {
	s.mu.Lock()
	if s.waiting++; s.waiting == 1 {
		<-s.x.runner.slots
	}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.waiting--; s.waiting == 0 {
			s.x.takeSlot(nil)
		}
	}()
	err := do(func(detail string) { s.show(ctx, "waiting for "+detail) })
	s.diagnose(ctx, err)
	return err
}

func (s *supervisor) Policy() backend.Policy {
	options := s.x.change.RunsWith()
	return backend.Policy{NoHooks: options.NoHooks, Replace: options.Replace, Wait: s.x.change.WaitOf(s.component), Images: s.x.change.RestoredImages}
}

func (s *supervisor) ApplyCRDs(ctx context.Context, crds []*unstructured.Unstructured, firstInstall bool) error {
	if err := s.x.journal.AwaitAnnouncement(); err != nil {
		return err
	}
	if err := crd.Apply(ctx, s.x.store.Cluster, crds, s.upgradeCRDs, firstInstall); err != nil {
		return err
	}
	return s.ownCRDs(ctx, crds)
}

func (s *supervisor) AwaitReady(ctx context.Context, objects []*unstructured.Unstructured) error {
	if s.secrets.Add(objects...); !s.hook {
		s.x.gate.NoteWritten(objects)
	}
	if err := cmp.Or(s.ownCRDs(ctx, objects), s.giveLogin(ctx, objects...)); err != nil {
		return err
	}
	if s.Policy().Wait == api.WaitNever {
		// A backend's description of a release turns ready once its controller has written the objects.
		objects = slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool { return !release.Describes(obj) })
	}
	return s.waitWithAdvice(ctx, func(onWait func(string)) error { return s.watcher(ctx).AwaitReady(ctx, objects, s.rules, onWait) })
}

func (s *supervisor) AwaitConditions(ctx context.Context) (err error) {
	if s.Policy().Wait != api.WaitNever {
		err = s.wait(ctx, func(onWait func(string)) error { return s.watcher(ctx).AwaitConditions(ctx, s.rules, onWait) })
	}
	if err == nil {
		s.x.stepIsReady()
	}
	return err
}

func (s *supervisor) AwaitHook(ctx context.Context, hook *unstructured.Unstructured) error {
	s.secrets.Add(hook)
	if err := s.giveLogin(ctx, hook); err != nil {
		return err
	}
	return s.wait(ctx, func(onWait func(string)) error { return s.watcher(ctx).AwaitHook(ctx, hook, onWait) })
}

func (s *supervisor) AwaitGone(ctx context.Context, objects []*unstructured.Unstructured) error {
	err := s.wait(ctx, func(onWait func(string)) error { return s.watcher(ctx).AwaitGone(ctx, objects, onWait) })
	if s.x.change.Op == intent.Remove {
		return s.withWayPastWaiting(err)
	}
	return err
}

func (s *supervisor) Delete(ctx context.Context, from release.Ref, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	if s.hook {
		return s.x.gate.DeleteAllOf(ctx, from, objects)
	}
	return s.x.gate.Delete(ctx, from, objects)
}

func (s *supervisor) DeleteTransient(ctx context.Context, transient prune.Transient) (bool, error) {
	return s.x.gate.DeleteTransient(ctx, transient)
}

func (s *supervisor) Fates() prune.List { return s.x.gate.List() }
