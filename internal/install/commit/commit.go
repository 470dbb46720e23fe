// Package commit stores intents in the cluster, before any release is touched.
//
// A plan or a list of intents goes in, and the Packages and PackageSources as they are stored come out.
// Every writer takes the intent Lease, reads the cluster again, and writes only if it is still what the
// intents were made from. So two writers never overwrite each other, and whatever is interrupted
// afterwards can be finished from what is stored.
package commit

import (
	"cmp"
	"context"
	"maps"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

// Stored is one package's objects once its intent is written.
type Stored struct {
	// Package is nil only if it could not be created.
	Package *api.Package
	// Source is nil for a removal.
	Source *api.PackageSource
	// Request is the one that asks the operator for the change, or "".
	Request string
	// Err says why the intent is not stored. Only Intents sets it.
	Err error
}

// Options say how a plan is committed.
type Options struct {
	// OnWait hears of each holder of the intent Lease that is waited for.
	OnWait func(*lease.Holder)
	// Leases, if set, are as they were just read, which saves a request.
	Leases *lease.Survey
	// Remember stores which indexes were accepted, so that nothing older is taken later.
	Remember func(context.Context) error
	// Warn hears of a status that could not be written.
	Warn func(string)
	// Request, if set, asks the operator to make the changes.
	Request *api.Request
}

// Plan stores a plan's intents, and returns what is stored for each change. If the cluster is no longer
// what the plan was made from, it writes nothing and returns a *state.StaleError.
//
// The caller must call unlock, also after an error. It is a request of its own, which can run beside other work.
func Plan(ctx context.Context, on *store.Store, p *plan.Plan, options Options) (stored []Stored, unlock func(), err error) {
	// The operator looks at the releases afresh, so they matter only to a caller who applies the plan itself.
	var withReleases []string
	if options.Request == nil {
		withReleases = p.Packages()
	}
	t := transaction{
		basis: p.State.Basis(withReleases),
		reread: func(ctx context.Context) (state.Basis, error) {
			now, err := observe.Again(ctx, on, p.Backend)
			if err != nil {
				return nil, err
			}
			return now.Basis(withReleases), nil
		},
		write: func(ctx context.Context) (err error) {
			stored, err = writePlan(ctx, on, p, options)
			return err
		},
	}
	if !p.Empty() {
		t.lock = &lease.Options{Kind: lease.CLI, OnWait: options.OnWait, Seen: options.Leases}
	}
	unlock, err = t.run(ctx, on)
	return stored, unlock, err
}

// Intents stores the operator's intents, and returns what is stored for each. A Package that the server
// refuses gets an Err, and does not stop the others. If one that must be written has changed since it
// was observed, nothing is written, and the error is a *state.StaleError.
func Intents(ctx context.Context, on *store.Store, intents []intent.Intent) ([]Stored, error) {
	stored := make([]Stored, len(intents))
	var due []int
	for i, next := range intents {
		stored[i] = Stored{Package: next.Record.Package, Source: next.Record.Source}
		if needsWriting(next) {
			due = append(due, i)
		}
	}
	if len(due) == 0 {
		return stored, nil
	}
	basisOf := func(record func(intent.Intent) *state.Record) state.Basis {
		basis := state.Basis{}
		for _, i := range due {
			maps.Copy(basis, record(intents[i]).Basis())
		}
		return basis
	}
	unlock, err := transaction{
		lock:  &lease.Options{Kind: lease.Operator},
		basis: basisOf(func(next intent.Intent) *state.Record { return next.Record }),
		reread: func(ctx context.Context) (state.Basis, error) {
			now, err := observe.Records(ctx, on)
			if err != nil {
				return nil, err
			}
			return basisOf(func(next intent.Intent) *state.Record { return now.Record(next.Package) }), nil
		},
		write: func(ctx context.Context) error {
			return kube.Each(due, func(_ int, i int) (err error) {
				stored[i], err = writeTarget(ctx, on, intents[i], nil)
				stored[i].Err = err
				return context.Cause(ctx)
			})
		},
	}.run(ctx, on)
	unlock()
	return stored, err
}

func needsWriting(next intent.Intent) bool {
	if next.Op == intent.Remove || next.Record.Terminating() {
		return false
	}
	return next.Target.DiffersFrom(next.Record) || next.Target.BookkeepingIsDue(next.Record)
}

// Settings stores what a writer's flags say. The caller holds the apply Lease.
func Settings(ctx context.Context, on *store.Store, change state.SettingsChange) error {
	observed, err := observe.State(ctx, on)
	if err != nil {
		return err
	}
	next := observed.Settings.With(change)
	if err := cmp.Or(next.Check(), observed.CheckBackend(next)); err != nil || !observed.SavesSettings(next) {
		return err
	}
	return on.SaveSettings(ctx, next)
}
