package apply

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/gate"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/journal"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// execution carries out one task.
type execution struct {
	runner *Runner
	store  *store.Store
	plan   *plan.Plan
	task   *Task
	change *plan.Change

	journal    *journal.Journal
	progress   *progress
	namespaces namespaces
	// gate deletes what the plan has listed. An automatic rollback has one of its own.
	gate *gate.Gate
	// returned are the objects that were given back to releases which are not written.
	returned []*unstructured.Unstructured
	// freeDependents lets the jobs that wait for this one start. It may be called more than once.
	freeDependents func()
	// readySteps counts the components that have turned ready.
	readySteps atomic.Int32
	// skippedFor is the package that the change waited for in vain, or nil.
	skippedFor *status.NotReadyError
	// clock is that of the latest withTimeout, or nil.
	clock *clock
	// rollback is set once a rollback has begun.
	rollback *claims.Rollback

	mu sync.Mutex
	// reached has the release's revision of each component that is ready.
	reached map[string]int
	notes   map[string]string
	// markedCRDs are known to carry the package's mark.
	markedCRDs []string
	// warnings and diagnoses are what the waits have found.
	warnings, diagnoses []string
}

func newExecution(runner *Runner, p *plan.Plan, job *Job) *execution {
	x := &execution{
		runner: runner, store: runner.store, plan: p, task: &job.Task, change: job.Change,
		journal:        journal.Open(runner.store, job.Change.Record, job.Package),
		progress:       newProgress(runner, p, &job.Task),
		namespaces:     newNamespaces(runner, p.Settings, job.Change),
		freeDependents: sync.OnceFunc(func() { close(job.usable) }),
		reached:        map[string]int{},
		notes:          map[string]string{},
	}
	x.gate = x.gateFor(job.Change.Fates)
	return x
}

func (x *execution) run(ctx context.Context, awaited []*Job) Outcome {
	result, err := x.dispatch(ctx, awaited)
	if err != nil && (ctx.Err() != nil || errors.Is(err, kube.ErrOutOfReach)) {
		result, err = status.Interrupted, cmp.Or(context.Cause(ctx), err)
	}
	return Outcome{Change: x.change, Result: result, Err: x.plan.Redactor.Error(err), Notes: x.notes, Warnings: x.warnings, Diagnosis: x.diagnosis()}
}

func (x *execution) dispatch(ctx context.Context, awaited []*Job) (status.Result, error) {
	if x.change.Op == intent.Leave {
		return x.leave(ctx)
	}
	if len(x.change.Problems) > 0 {
		err := x.plan.Redactor.Error(errors.Join(x.change.Problems...))
		return status.Refused, errors.Join(err, x.reportBlocked(ctx, err))
	}
	if err := x.reportWaiting(ctx, awaited); err != nil {
		return status.Failed, err
	}
	switch err := awaitAll(ctx, awaited); {
	case errors.As(err, &x.skippedFor) && x.change.UpToDate:
		// The package runs as it did, but what needs it must not build on it.
		return status.Skipped, errors.Join(err, x.tidy(ctx))
	case x.skippedFor != nil:
		return status.Skipped, errors.Join(err, x.reportBlocked(ctx, err))
	case err != nil:
		return status.Interrupted, err
	}
	switch {
	case x.change.UpToDate:
		return x.keep(ctx)
	case x.change.Op == intent.Remove:
		return x.remove(ctx)
	case x.change.Op == intent.Restore:
		return x.restoreAsPlanned(ctx)
	}
	// A CLI has pulled the images of its whole plan before it stored any of it.
	if x.runner.options.Unattended {
		if err := x.runner.prePull(ctx, x.plan, x.task, x.progress); err != nil {
			err = x.plan.Redactor.Error(err)
			return status.Refused, errors.Join(err, x.reportBlocked(ctx, err))
		}
	}
	return x.apply(ctx)
}

// leave writes no release. What needs the package may go on only if its newest revision is good.
func (x *execution) leave(ctx context.Context) (status.Result, error) {
	if !x.journal.Record().Classify().Good() {
		err := hint.With(errors.New("it is suspended and not ready"), "unset spec.suspend in the Package %s", x.change.Package)
		return status.Skipped, errors.Join(err, x.report(ctx, status.SuspendedUnready()))
	}
	return x.keep(ctx)
}

// keep finishes the bookkeeping of a package whose releases stay as they are.
func (x *execution) keep(ctx context.Context) (status.Result, error) {
	if len(x.change.Fates.With(prune.Delete)) > 0 {
		if err := x.settleLeftovers(ctx); err != nil {
			return status.Failed, err
		}
	}
	if err := x.tidy(ctx); err != nil {
		return status.Failed, err
	}
	return status.Unchanged, nil
}

func (x *execution) timeout() time.Duration {
	return cmp.Or(x.task.Timeout, x.journal.Record().Package.Spec.Timeout())
}

// reach notes that a component is ready.
func (x *execution) reach(component string, result backend.Result) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.reached[component] = result.Revision
	if result.Notes != "" {
		x.notes[component] = x.plan.Redactor.Text(result.Notes)
	}
}
