package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// adviceAfter is how long objects may be unready before their chart's later hooks come under suspicion.
const adviceAfter = 15 * time.Second

// laterHookOf names the event after an operation, if any of the hooks runs then.
func laterHookOf(operation string, hooks []release.Hook) string {
	runs := release.HooksOn(operation, hooks)
	if i := slices.IndexFunc(runs, func(run release.HookRun) bool { return strings.HasPrefix(run.Event, "post-") }); i >= 0 {
		return runs[i].Event
	}
	return ""
}

// waitWithAdvice waits for objects that may themselves wait for a hook which has yet to run. Nothing in
// the cluster tells such a deadlock from a slow start, so a wait that lasts names the flag that ends it.
func (s *supervisor) waitWithAdvice(ctx context.Context, do func(onWait func(string)) error) error {
	if policy := s.Policy(); s.laterHook == "" || policy.NoHooks || policy.Wait != api.WaitBeforeHooks {
		return s.withWayPastWaiting(s.wait(ctx, do))
	}
	patience := adviceAfter
	if deadline, limited := ctx.Deadline(); limited {
		patience = min(patience, time.Until(deadline)/4)
	}
	err := s.wait(ctx, func(onWait func(string)) error {
		line := &advisedLine{show: onWait}
		timer := time.AfterFunc(patience, func() {
			way := "use --wait after-hooks"
			if s.isDeclared() {
				way = s.wayToWait("after-hooks", api.WaitAfterHooks)
			}
			line.advise(fmt.Sprintf("; if it needs the %s hook first, %s", s.laterHook, way))
		})
		defer line.end()
		defer timer.Stop()
		return do(line.update)
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return hint.With(err, "the %s hook runs only once the objects are ready; if they need it first, %s", s.laterHook, s.wayToWait("after-hooks", api.WaitAfterHooks))
}

func (s *supervisor) isDeclared() bool {
	return s.x.change.Target != nil && s.x.change.Target.FromPlatform
}

// wayToWait names the flag for a mode or, since apply has none, the field of a platform file.
func (s *supervisor) wayToWait(flag string, mode api.WaitMode) string {
	if s.isDeclared() {
		return fmt.Sprintf("give %s `wait: %s` in the platform file", s.x.change.Package, mode)
	}
	return fmt.Sprintf("pass --wait %s for %s", flag, s.x.change.Package)
}

// advisedLine is a line of progress that gains a piece of advice.
type advisedLine struct {
	mu             sync.Mutex
	show           func(string)
	detail, advice string
}

func (l *advisedLine) update(detail string) { l.change(func() { l.detail = detail }) }
func (l *advisedLine) advise(advice string) { l.change(func() { l.advice = advice }) }
func (l *advisedLine) end()                 { l.change(func() { l.detail = "" }) }

func (l *advisedLine) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if edit(); l.detail != "" {
		l.show(l.detail + l.advice)
	}
}

// withWayPastWaiting names the flag for objects that will not turn ready, or go, in time.
func (s *supervisor) withWayPastWaiting(err error) error {
	switch failed, hasFailed := errors.AsType[*health.FailedError](err); {
	case !s.takesFlags() || s.Policy().Wait == api.WaitNever:
	case errors.Is(err, context.DeadlineExceeded):
		return hint.With(err, "to wait longer, pass --timeout; to go on without waiting, %s", s.wayToWait("never", api.WaitNever))
	case hasFailed && object.IsJob(failed.Object):
		return hint.With(err, "to go on without waiting for Jobs, as Helm does, %s", s.wayToWait("never", api.WaitNever))
	}
	return err
}

// withWayPastHooks names the flag for a hook that has failed.
func (s *supervisor) withWayPastHooks(err error) error {
	if _, failed := errors.AsType[*backend.HookError](err); !failed || !s.takesFlags() || errors.Is(err, context.Canceled) {
		return err
	}
	var longer string
	if errors.Is(err, context.DeadlineExceeded) {
		longer = "to wait longer, pass --timeout; "
	}
	if s.x.change.Op == intent.Remove {
		return hint.With(err, "%sto go on without the chart's hooks, run `kubepkg remove %s --no-hooks`", longer, s.x.change.Package)
	}
	return hint.With(err, "%sto go on without the chart's hooks, pass --no-hooks for %s", longer, s.x.change.Package)
}

// takesFlags is false for a PreUpgrade component, and for an automatic rollback, which no command repeats.
func (s *supervisor) takesFlags() bool {
	return !s.hook && (s.x.rollback == nil || s.x.change.Op == intent.Restore)
}
