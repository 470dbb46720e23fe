// Package loop keeps a cluster at what its Packages say.
//
// Each pass observes the cluster, makes intents of the stored Packages, and carries out what package
// schedule decides. Charts are fetched and rendered as drafts, and changes are applied as jobs. The Loop holds both
// between passes, and a pass waits for neither. Its caller holds the apply Lease. A pass reads from the API server and not from a cache, so it never misses its own writes.
package loop

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/apply"
	"github.com/kubepkg/kubepkg/internal/install/content/sandbox"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/journal"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/operator/schedule"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Options say how a Loop applies changes, and whom it tells.
type Options struct {
	Concurrency int
	Backoff     status.Backoff
	// PrepareNamespace is apply.Options'.
	PrepareNamespace func(*metav1.ObjectMeta, *api.PackageSource)
	// Again asks for another pass.
	Again func()
	// OnOutcome hears of each change that ends, with its Package as it was stored.
	OnOutcome func(pkg *api.Package, outcome apply.Outcome)
	// OnWarning hears what a person should know of a package.
	OnWarning func(pkg *api.Package, message string)
	// OnRestore hears what of kubepkg's own was deleted, and is written again.
	OnRestore func(what string)
}

// Sources is where packages come from.
type Sources interface {
	intent.Catalog
	plan.Fetchers
	// NotInMirror is intent.Input's.
	NotInMirror(ctx context.Context, choices []resolve.Choice) []resolve.Choice
}

// Loop holds what outlasts a pass.
type Loop struct {
	store   *store.Store
	runner  *apply.Runner
	options Options
	// tracking counts the jobs whose end has not been handled yet.
	tracking sync.WaitGroup
	// working is held by a pass from its first read until its jobs have started, and by WhileIdle.
	working sync.Mutex
	// settings are the last that a pass found stored, or nil. working guards them.
	settings *state.Settings
	// drafts are the starts that have no job yet. working guards them too.
	drafts map[string]*draft

	mu sync.Mutex
	// jobs are under way.
	jobs     map[string]*apply.Job
	attempts schedule.Attempts
	// readers are the packages that take values from each Secret and ConfigMap.
	readers map[schedule.Reference][]string
	// touched are the packages whose referenced values have changed since the last pass.
	touched map[string]bool
	// waiting says that the last pass left something that the end of a job may free.
	waiting bool
}

// New returns a Loop that must be closed, once the context of its passes has ended.
func New(on *store.Store, options Options) *Loop {
	return &Loop{
		store: on, options: options,
		runner: apply.NewRunner(on, apply.Options{Concurrency: options.Concurrency, Backoff: options.Backoff, Unattended: true, PrepareNamespace: options.PrepareNamespace}),
		jobs:   map[string]*apply.Job{}, attempts: schedule.Attempts{}, touched: map[string]bool{}, drafts: map[string]*draft{},
	}
}

// Close returns when no write is under way.
func (l *Loop) Close() {
	l.working.Lock()
	defer l.working.Unlock()
	l.tracking.Wait()
	l.runner.Close()
}

// Changed notes that a Secret or ConfigMap was written, and reports whether any package reads it.
func (l *Loop) Changed(object schedule.Reference) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range l.readers[object] {
		l.touched[name] = true
	}
	return len(l.readers[object]) > 0
}

// Waiting reports whether a package is blocked by something that may have changed.
func (l *Loop) Waiting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting
}

// Resync makes the next pass look afresh at the packages that were up to date.
func (l *Loop) Resync() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.attempts.ForgetUpToDate()
}

// HasJob reports whether a change of the package is under way.
func (l *Loop) HasJob(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.jobs[name] != nil
}

// WhileIdle runs do unless a change of the package is under way, and starts none meanwhile.
func (l *Loop) WhileIdle(name string, do func() error) error {
	l.working.Lock()
	defer l.working.Unlock()
	if l.HasJob(name) {
		return nil
	}
	return do()
}

// track holds a job until it ends, and then records its result under the fingerprint of its inputs.
func (l *Loop) track(ctx context.Context, job *apply.Job, inputs string) {
	name := job.Change.Package
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs[name] = job
	l.tracking.Go(func() {
		outcome := job.Wait()
		l.options.OnOutcome(job.Package, outcome)
		outage := outcome.Result == status.Refused && artifact.IsOutage(outcome.Err)
		failed := slices.Contains([]status.Result{status.Failed, status.RolledBack, status.Refused}, outcome.Result)
		if job.Change.Automatic && failed && !outage {
			if err := journal.CountFailure(ctx, l.store, job.Package, job.Change.Target.Source); err != nil && ctx.Err() == nil {
				l.options.OnWarning(job.Package, err.Error())
			}
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.jobs, name)
		l.attempts.Record(name, inputs, outcome.Result, l.options.Backoff, time.Now())
		if outage || errors.Is(outcome.Err, sandbox.ErrLimit) || status.ReasonOf(outcome.Err) == api.ReasonPrePullFailed {
			l.attempts.MarkCostly(name)
		}
		if outcome.Err != nil || l.waiting || job.Change.Waiting.Reason == api.ReasonStepping || len(l.jobs) == 0 {
			l.options.Again()
		}
	})
}
