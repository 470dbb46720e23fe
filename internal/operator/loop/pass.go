package loop

import (
	"context"
	"maps"
	"time"

	"github.com/kubepkg/kubepkg/internal/install/apply"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
	"github.com/kubepkg/kubepkg/internal/operator/schedule"
)

// snapshot is the Loop as it was before a pass read the cluster. A job that ends later counts as under
// way for that pass, since the pass may not have seen its writes.
type snapshot struct {
	jobs     map[string]*apply.Job
	touched  map[string]bool
	attempts schedule.Attempts
}

// Pass starts what is due, and returns when the next pass is due, or the zero time if only a change calls
// for one. It opens its sources once it knows the cluster's settings.
func (l *Loop) Pass(ctx context.Context, open func(state.Settings) (Sources, error)) (time.Time, error) {
	l.working.Lock()
	defer l.working.Unlock()
	l.mu.Lock()
	before := snapshot{jobs: maps.Clone(l.jobs), touched: l.touched, attempts: maps.Clone(l.attempts)}
	l.touched = map[string]bool{}
	l.mu.Unlock()

	decision, err := l.pass(ctx, before, open)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = err != nil || decision.Waiting
	if err != nil {
		// Keep the touched packages for the next pass. renewDrafts has already removed those with a new draft.
		maps.Copy(l.touched, before.touched)
	}
	for _, name := range decision.StillTouched {
		l.touched[name] = true
	}
	for _, job := range before.jobs {
		// A job that ended during the pass did not know yet that anything waits for it.
		if l.waiting && job.Ended() {
			l.options.Again()
		}
	}
	return decision.Next, err
}

func (l *Loop) pass(ctx context.Context, before snapshot, open func(state.Settings) (Sources, error)) (decision schedule.Decision, err error) {
	// A CLI writes several objects under the intent Lease, and a pass must see all of them or none.
	var observed *state.State
	err = lease.Between(ctx, l.store.Cluster, lease.IntentName(l.store.Group), func() (err error) {
		observed, err = observe.State(ctx, l.store)
		return err
	})
	if err != nil {
		return decision, err
	}
	if err := l.restoreOwn(ctx, observed); err != nil {
		return decision, err
	}
	sources, err := open(observed.Settings)
	if err != nil {
		return decision, err
	}
	now := time.Now()
	set, err := intent.FromStored(ctx, intent.Input{State: observed, Catalog: sources, NotInMirror: sources.NotInMirror, Now: now})
	if err != nil {
		return decision, err
	}
	if err := l.checkRepositoriesStay(ctx, set.Intents); err != nil {
		return decision, err
	}
	for _, notice := range set.Notices {
		l.options.OnWarning(notice.Package, notice.Message)
	}
	l.watchValues(&set.Set, before.touched)

	input := schedule.Input{
		Intents: set, Jobs: map[string]schedule.Job{}, Drafts: map[string]string{},
		Touched: before.touched, Attempts: before.attempts, Backoff: l.options.Backoff, Now: now,
	}
	for name, job := range before.jobs {
		input.Jobs[name] = schedule.Job{Goal: job.Change.Goal(), Request: job.Request(), Ended: job.Ended()}
	}
	for name, d := range l.drafts {
		input.Drafts[name] = d.inputs
	}
	decision = schedule.Decide(input)
	err = l.carryOut(ctx, &decision, set.Set, sources, before)
	return decision, err
}

// watchValues notes who reads which Secret and ConfigMap. It comes before any value is read, so that
// no change to one is missed. The attempts of touched packages, and of those that are gone, no longer count.
func (l *Loop) watchValues(set *intent.Set, touched map[string]bool) {
	readers := schedule.Readers(set)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readers = readers
	maps.DeleteFunc(l.attempts, func(name string, _ schedule.Attempt) bool {
		return touched[name] || set.State.Record(name).Package == nil
	})
	maps.DeleteFunc(touched, func(name string, _ bool) bool { return set.State.Record(name).Package == nil })
}
