// Package handover follows the operator while it applies a plan that a CLI has stored.
//
// The plan and its stored Packages go in. The events and outcomes that applying it here would have given
// come out, read from the Packages' statuses. Nothing is written, so the operator goes on if the CLI stops.
package handover

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/apply"
	"github.com/kubepkg/kubepkg/internal/install/commit"
	"github.com/kubepkg/kubepkg/internal/install/diagnosis"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

// requestLength is how many random characters make a request's ID unique among those of one Package.
const requestLength = 12

// leastPatience is how long an outage is waited out even under a shorter timeout.
const leastPatience = 15 * time.Second

// leastSilence is how long an operator that names no trouble has to take a request up, even under a shorter timeout.
const leastSilence = 30 * time.Second

// NewRequest returns a request for the operator. A timeout that is not zero replaces each Package's.
func NewRequest(timeout time.Duration) *api.Request {
	return &api.Request{ID: rand.Text()[:requestLength], Timeout: metav1.Duration{Duration: timeout}}
}

// Follow waits until the operator has answered each change's request. If the operator stops, it returns
// a *state.StaleError, so that the caller plans again and applies the rest itself. events may be nil.
func Follow(ctx context.Context, on *store.Store, p *plan.Plan, stored []commit.Stored, events func(status.Event)) (apply.Outcomes, error) {
	outcomes := make(apply.Outcomes, len(p.Changes))
	f := &follower{events: events}
	// An outage is waited out for as long as the operator would wait for a package.
	patience := leastPatience
	for i, change := range p.Changes {
		outcomes[i] = apply.Outcome{Change: change, Result: status.Unchanged}
		if stored[i].Request != "" {
			f.open = append(f.open, &request{id: stored[i].Request, uid: stored[i].Package.UID, outcome: &outcomes[i]})
			f.timeout = max(f.timeout, timeoutOf(stored[i].Package))
			patience = max(patience, f.timeout)
		}
	}
	if len(f.open) > 0 {
		if err := f.watch(kube.WithPatience(ctx, patience), on); err != nil {
			return nil, err
		}
	}
	return outcomes, kube.Each(outcomes, func(i int, outcome apply.Outcome) (err error) {
		outcomes[i].Notes, err = notesOf(ctx, p, outcome)
		return err
	})
}

func timeoutOf(pkg *api.Package) time.Duration {
	if open := pkg.OpenRequest(); open != nil && open.Timeout.Duration > 0 {
		return open.Timeout.Duration
	}
	return pkg.Spec.Timeout()
}

type follower struct {
	events func(status.Event)
	// open are the requests that are not answered yet.
	open []*request
	// timeout is the longest of theirs.
	timeout time.Duration
	// moved is when the operator was last seen at work on any of them.
	moved time.Time
}

// request is one change that the operator was asked for.
type request struct {
	id string
	// uid tells the Package that was asked from a later one of the same name.
	uid     types.UID
	outcome *apply.Outcome
	// shown counts the entries of its progress that have ended and were shown.
	shown int
	// working says that the operator has a job for it, which has a timeout of its own.
	working bool
	// delay is what the operator last gave as its reason for not having begun, or nil.
	delay *metav1.Condition
}

func (f *follower) watch(ctx context.Context, on *store.Store) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		err := lease.AwaitHolder(ctx, on.Cluster, lease.ApplyName(on.Group), func(h *lease.Holder) bool { return h.Kind != lease.Operator })
		if err == nil {
			err = &state.StaleError{Changed: []string{"the operator stopped"}}
		}
		stop(err)
	}()
	f.moved = time.Now()
	idle := time.AfterFunc(math.MaxInt64, func() {})
	defer func() { idle.Stop() }()
	see := func(packages []*unstructured.Unstructured) bool {
		done := f.see(packages)
		idle.Stop()
		if left, giveUp := f.deadline(); giveUp != nil {
			idle = time.AfterFunc(left, func() { stop(giveUp) })
		}
		return done
	}
	if err := kube.Follow(ctx, on.Resource(store.Packages), metav1.ListOptions{}, see); err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		if errors.As(err, new(*url.Error)) {
			return hint.With(fmt.Errorf("follow the operator: %w", err), "the operator goes on by itself; see `kubepkg list` once the cluster answers")
		}
		return err
	}
	return nil
}

func (f *follower) see(packages []*unstructured.Unstructured) (done bool) {
	byUID := map[types.UID]*unstructured.Unstructured{}
	for _, pkg := range packages {
		byUID[pkg.GetUID()] = pkg
	}
	before := len(f.open)
	f.open = slices.DeleteFunc(f.open, func(r *request) bool { return f.answered(r, byUID[r.uid]) })
	if len(f.open) < before {
		f.moved = time.Now()
	}
	return len(f.open) == 0
}

// deadline says when to give up, and with which error. That is nil while the operator is at work on a request.
func (f *follower) deadline() (time.Duration, error) {
	if len(f.open) == 0 || slices.ContainsFunc(f.open, func(r *request) bool { return r.working }) {
		return 0, nil
	}
	limit, name, why := max(f.timeout, leastSilence), f.open[0].outcome.Change.Package, ""
	if i := slices.IndexFunc(f.open, func(r *request) bool { return r.delay != nil }); i >= 0 {
		limit, name, why = f.timeout, f.open[i].outcome.Change.Package, ": "+status.InOneLine(f.open[i].delay.Message)
	}
	return limit - time.Since(f.moved), hint.With(fmt.Errorf("timed out after %s: the operator has not begun on %s%s", limit, name, why),
		"the change is stored, and the operator goes on trying; see `kubepkg status %s` and the operator's log", name)
}

// noteDelay shows each new reason why the operator has not begun.
func (f *follower) noteDelay(r *request, stored *api.PackageStatus) {
	delay := meta.FindStatusCondition(stored.Conditions, api.ConditionDelayed)
	if delay != nil && (r.delay == nil || r.delay.Message != delay.Message) && f.events != nil {
		f.events(status.Event{Label: r.outcome.Change.Package, Phase: status.PhaseWarning, Detail: status.InOneLine(delay.Message)})
	}
	if r.working {
		f.moved = time.Now()
	}
	r.delay, r.working = delay, delay == nil && stored.Progress != nil && stored.Progress.Request == r.id
}

// answered shows a request's progress, and sets its outcome if it has one. live is nil if the Package is gone.
func (f *follower) answered(r *request, live *unstructured.Unstructured) bool {
	outcome, change := r.outcome, r.outcome.Change
	if live == nil {
		outcome.Result = status.Removed
		if change.Op != intent.Remove {
			outcome.Result, outcome.Err = status.Failed, errors.New("its Package was deleted meanwhile")
		}
		return true
	}
	// The spec is left out, since it is large and not needed.
	var pkg api.Package
	if runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"metadata": live.Object["metadata"], "status": live.Object["status"]}, &pkg) != nil {
		return false
	}
	f.noteDelay(r, &pkg.Status)
	if progress := pkg.Status.Progress; progress != nil && progress.Request == r.id && f.events != nil {
		var events []status.Event
		events, r.shown = status.EventsOf(change.Package, progress.Components, r.shown)
		for _, event := range events {
			f.events(event)
		}
	}
	switch open := pkg.OpenRequest(); {
	case pkg.Status.HandledRequest == r.id:
		ready := meta.FindStatusCondition(pkg.Status.Conditions, api.ConditionReady)
		outcome.Result, outcome.Err = status.ResultOf(ready, change.Op == intent.Restore)
		outcome.Diagnosis = status.DiagnosisOf(&pkg.Status)
	case open == nil || open.ID != r.id:
		outcome.Result, outcome.Err = status.Failed, hint.With(errors.New("a later change superseded this one"), "see `kubepkg status %s`", change.Package)
	default:
		return false
	}
	return true
}

// notesOf reads the NOTES of the releases that the operator has applied.
func notesOf(ctx context.Context, p *plan.Plan, outcome apply.Outcome) (map[string]string, error) {
	notes := map[string]string{}
	for _, step := range outcome.Change.Steps {
		if outcome.Result != status.Applied || step.Rendered == nil || step.Rendered.Notes == "" {
			continue
		}
		rel, err := p.Backend.Get(ctx, step.Spec.Ref, 0)
		if err != nil {
			return nil, err
		}
		if rel != nil {
			notes[step.Name()] = p.Redactor.Text(diagnosis.BlankerOf(rel).Data(rel.Notes))
		}
	}
	return notes, nil
}
