package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/apply"
	"github.com/kubepkg/kubepkg/internal/install/commit"
	"github.com/kubepkg/kubepkg/internal/install/handover"
	"github.com/kubepkg/kubepkg/internal/install/journal"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/pullsecret"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

// ApplyOptions say how a plan is applied.
type ApplyOptions struct {
	// Concurrency bounds the components that are worked on at a time.
	Concurrency int
	// Timeout, if set, replaces each Package's upgrade.timeout.
	Timeout time.Duration
	// Events is called from many goroutines.
	Events func(status.Event)
	// OnWait hears of each writer that is waited for, and OnHandover hears that the operator does the work.
	OnWait     func(*lease.Holder)
	OnHandover func()
	// Warn hears of what went wrong without harm to the plan.
	Warn func(string)
}

// Apply carries out a plan that has no problems: by itself, or through the operator if one runs.
// If the cluster is no longer what the plan was made from, it changes nothing and returns a *state.StaleError.
func (e *Engine) Apply(ctx context.Context, p *plan.Plan, options ApplyOptions) (apply.Outcomes, error) {
	leases, err := e.surveyLeases(ctx, p)
	if err != nil {
		return nil, err
	}
	committing := commit.Options{OnWait: options.OnWait, Leases: leases, Remember: e.Sources.Remember, Warn: options.Warn}
	held, err := lease.Acquire(ctx, e.Store.Cluster, lease.Options{Name: lease.ApplyName(e.Store.Group), Kind: lease.CLI, OnWait: options.OnWait, Seen: leases})
	if errors.Is(err, lease.ErrOperatorHolds) {
		return e.handOver(ctx, p, committing, options)
	}
	if err != nil {
		return nil, err
	}
	defer held.Release()
	return e.run(held.Context(), p, committing, options)
}

// surveyLeases reads all Leases in one request.
func (e *Engine) surveyLeases(ctx context.Context, p *plan.Plan) (*lease.Survey, error) {
	var early sync.WaitGroup
	defer early.Wait()
	if p.State.Schema == state.SchemaMissing && !p.Empty() {
		// The Leases' namespace is most likely missing, which is slow to find out. Taking a Lease reports a failure.
		early.Go(func() { _ = store.MakeNamespace(ctx, e.Store.Cluster) })
	}
	return lease.TakeSurvey(ctx, e.Store.Cluster, e.Store.Group)
}

// run stores the intents and applies the plan. The caller holds the apply Lease.
func (e *Engine) run(ctx context.Context, p *plan.Plan, committing commit.Options, options ApplyOptions) (apply.Outcomes, error) {
	runner := apply.NewRunner(e.Store, apply.Options{Concurrency: options.Concurrency, Events: options.Events})
	defer runner.Close()
	tasks := make([]apply.Task, len(p.Changes))
	for i, change := range p.Changes {
		tasks[i] = apply.Task{Change: change, Timeout: options.Timeout}
	}
	if err := runner.PrePull(ctx, p, tasks); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	stored, unlock, err := commit.Plan(ctx, e.Store, p, committing)
	if err != nil {
		unlock()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	sources := make([]*api.PackageSource, len(stored))
	for i := range stored {
		tasks[i].Package, sources[i] = stored[i].Package, stored[i].Source
	}
	// No release waits for these, so they run beside the jobs.
	var beside errgroup.Group
	beside.Go(func() error { unlock(); return nil })
	beside.Go(func() error { return journal.ReportSources(ctx, e.Store, sources) })
	beside.Go(func() error { return pullsecret.Refresh(ctx, e.Store, p.Settings.ImagePullSecret) })
	var outcomes apply.Outcomes
	for _, job := range runner.Start(ctx, p, tasks, nil) {
		outcomes = append(outcomes, job.Wait())
	}
	if err := beside.Wait(); err != nil && ctx.Err() == nil {
		options.Warn(err.Error())
	}
	return outcomes, nil
}

// handOver stores the intents and follows the operator's work on them.
func (e *Engine) handOver(ctx context.Context, p *plan.Plan, committing commit.Options, options ApplyOptions) (apply.Outcomes, error) {
	if p.Settings.BackendName() != p.State.Settings.BackendName() {
		return nil, errors.New("the backend cannot be changed while the operator runs")
	}
	if err := e.checkOperatorFollows(ctx, p); err != nil {
		return nil, err
	}
	committing.Request = handover.NewRequest(options.Timeout)
	stored, unlock, err := commit.Plan(ctx, e.Store, p, committing)
	unlock()
	if err != nil {
		return nil, err
	}
	if options.OnHandover != nil && !p.Empty() {
		options.OnHandover()
	}
	return handover.Follow(ctx, e.Store, p, stored, options.Events)
}

// checkOperatorFollows refuses to hand a plan to an older operator that would do something else.
func (e *Engine) checkOperatorFollows(ctx context.Context, p *plan.Plan) error {
	needed := 1
	if p.Settings.RequireSigned && !p.State.Settings.RequireSigned {
		needed = 4
	}
	if p.Settings.StrictPermissions && !p.State.Settings.StrictPermissions || p.Settings.Relocation(nil) != nil {
		needed = 5
	}
	for _, change := range p.Changes {
		needed = max(needed, change.NeedsSchema())
	}
	if needed == 1 {
		return nil
	}
	holder, err := lease.Current(ctx, e.Store.Cluster, lease.ApplyName(e.Store.Group))
	if err != nil || holder == nil || holder.Schema >= needed {
		return err
	}
	harm := "would delete what this plan leaves in place"
	if needed > 2 {
		harm = "would not follow this plan's flags and fields"
	}
	return hint.With(fmt.Errorf("%s is an older kubepkg, which %s", holder, harm), "upgrade the operator to this version, or stop it, and run the command again")
}
