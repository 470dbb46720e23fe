package plan

import (
	"context"
	"net/url"

	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/intent"
)

// Draft is one change whose charts are being fetched and rendered. Drafts are Build in two halves, for a
// writer that must not wait for the slowest package: Begin starts each by itself, and Finish makes a plan of those that are done.
type Draft struct {
	// Stop gives the draft up. Its owner calls it in the end in any case.
	Stop context.CancelFunc

	change *Change
	from   *builder
	done   chan struct{}
}

// Done is closed once the draft can be finished.
func (d *Draft) Done() <-chan struct{} { return d.done }

// Drafter begins the drafts of one State.
type Drafter struct {
	in      Input
	backend backend.Backend
	// rendering bounds the renderings, and fetching the fetches from each server, so that one which stalls holds up no other.
	rendering chan struct{}
	fetching  map[string]chan struct{}
}

// NewDrafter ignores the intents of the input's Set.
func NewDrafter(in Input) (*Drafter, error) {
	using, err := backendFor(in)
	return &Drafter{in: in, backend: using, rendering: make(chan struct{}, packagesAtOnce), fetching: map[string]chan struct{}{}}, err
}

// Begin returns at once. The draft is rendered after those of earlier that its intent comes after.
func (d *Drafter) Begin(ctx context.Context, next intent.Intent, earlier map[string]*Draft) *Draft {
	in, set := d.in, *d.in.Set
	in.Set, set.Intents = &set, []intent.Intent{next}
	if request := next.Record.OpenRequest(); request != nil {
		in.Timeout = request.Timeout.Duration
	}
	b := newBuilder(in, d.backend)
	b.slots = d.rendering
	server := serverOf(next)
	if d.fetching[server] == nil {
		d.fetching[server] = make(chan struct{}, packagesAtOnce)
	}
	fetching, awaited := d.fetching[server], draftsOf(next.After, earlier)
	ctx, stop := context.WithCancel(ctx)
	draft := &Draft{Stop: stop, change: b.plan.Changes[0], from: b, done: make(chan struct{})}
	go func() {
		defer close(draft.done)
		fetching <- struct{}{}
		b.findSteps(ctx, draft.change)
		b.readReleases(ctx, draft.change.changing())
		<-fetching
		b.renderAfter(ctx, draft.change, awaited)
		b.keepGenerated(ctx, draft.change)
		b.checkImages(ctx, draft.change)
	}()
	return draft
}

// serverOf names the host that an intent's first chart comes from, or is "" if it likely needs none.
func serverOf(next intent.Intent) string {
	if next.Op != intent.Apply || next.RevisionUpToDate() {
		return ""
	}
	source, location := &next.Target.Source.Spec, ""
	if source.SourceRef != nil {
		location = source.SourceRef.URL
	}
	if variant := source.Variant(next.Target.Variant); variant != nil && len(variant.Components) > 0 && variant.Components[0].Chart != nil {
		location = variant.Components[0].Chart.Repository
	}
	if parsed, err := url.Parse(location); err == nil {
		return parsed.Host
	}
	return location
}

// Finish checks drafts that are done against the cluster as the input has it. The input has one intent for
// each draft, in the same order and with the same goal. No draft can be finished twice.
func Finish(ctx context.Context, in Input, drafts []*Draft) (*Plan, error) {
	using, err := backendFor(in)
	if err != nil {
		return nil, err
	}
	b := newBuilder(in, using)
	for i, draft := range drafts {
		fresh, change := b.plan.Changes[i], draft.change
		fresh.Warnings = change.Warnings
		if change.Intent = fresh.Intent; len(change.Problems) == 0 {
			change.Problems = fresh.Problems
		}
		b.plan.Changes[i] = change
		b.plan.Redactor.AddAll(draft.from.plan.Redactor)
		b.plan.cluster.adopt(draft.from.plan.cluster)
	}
	return b.check(ctx, in.Set, b.readAhead(ctx))
}
