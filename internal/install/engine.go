// Package install is the engine as a CLI uses it. It only wires the stages together, each of which
// is a package below it:
//
//	observe ─▶ State ─ intent ─▶ Set ─ plan ─▶ Plan ─ commit ─▶ Stored ─ apply or handover ─▶ Outcomes
//
// A request goes in, and a Plan comes out without any write. Applying that Plan either does exactly
// what it shows, or changes nothing because the cluster has moved on. The operator runs the same stages
// from operator/loop.
package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/adopt"
	"github.com/kubepkg/kubepkg/internal/install/backend/helm"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// maxLessons bounds how often a plan starts again. A chart may render more once it comes after another, so once is not always enough.
const maxLessons = 4

// Sources is where packages come from.
type Sources interface {
	intent.Catalog
	plan.Fetchers
	// NotInMirror is intent.Input's.
	NotInMirror(ctx context.Context, choices []resolve.Choice) []resolve.Choice
	// Publication is that too.
	Publication(ctx context.Context, source *api.PackageSource) (notice.Publication, error)
	// Repositories lists the cluster's Repositories, and reads them only once.
	Repositories(ctx context.Context) ([]api.Repository, error)
	// Remember stores in the cluster which indexes were accepted, so that nothing older is taken later.
	Remember(ctx context.Context) error
}

// Charts makes packages of the charts that a user names, and of those that were installed that way.
type Charts interface {
	// Offer lays those packages over the catalog, and adds to a request what is asked of them.
	Offer(ctx context.Context, in intent.Input, request intent.Request) (intent.Input, intent.Request, error)
	// Learn is plan.Input's. The next Offer has what was learned.
	Learn(target *intent.Target, apis plan.APIs) bool
	// Reread makes the local content that a source names available again.
	Reread(ctx context.Context, source *api.PackageSource) error
}

// Engine plans and applies.
type Engine struct {
	// Store is nil for planning without a cluster.
	Store   *store.Store
	Sources Sources
	Charts  Charts
	// Imagined, if set, is what charts are rendered for where there is no Store.
	Imagined *plan.Imagined
	// Review makes plans that are only shown, for a user who may have no other right than to read.
	Review bool
	// Whole shows what an upgrade that takes steps comes to. It is for plans that are neither applied nor saved.
	Whole bool
	// Timeout, if set, replaces each Package's as the time that its templates have.
	Timeout time.Duration
}

// Plan works out what a request takes. The plan's Err says whether it can be applied.
func (e *Engine) Plan(ctx context.Context, request intent.Request) (*plan.Plan, error) {
	asItIs := func(intent.Input, *intent.Request) error { return nil }
	first, err := e.planRequest(ctx, request, asItIs)
	if err != nil || !e.Whole || first.Goal == nil || first.Err() != nil {
		return first, err
	}
	request.Whole = true
	if whole, err := e.planRequest(ctx, request, asItIs); err == nil && whole.Err() == nil {
		return whole, nil
	}
	// The steps may well clear away what stands in the way today.
	first.Unchecked = append(first.Unchecked, "the later steps cannot be checked against today's cluster, so what they change and delete is not shown")
	return first, context.Cause(ctx)
}

// PlanAdoption is Plan for wants that take over what already runs. releases says, by component, which
// release is taken over, where that is not the component's own name and namespace.
func (e *Engine) PlanAdoption(ctx context.Context, request intent.Request, releases map[string]release.Ref) (*plan.Plan, error) {
	return e.planRequest(ctx, request, func(in intent.Input, request *intent.Request) (err error) {
		// What is adopted is a Helm release, whichever backend looks after it from now on.
		reader := adopt.Reader{
			Releases: helm.New(e.Store.Cluster, e.Store.Group), Core: e.Store.Cluster.Typed.CoreV1(), Fetcher: e.Sources.Fetcher,
			PlatformSecret: in.State.Settings.With(request.Settings).ValuesSecret,
		}
		request.Wants = slices.Clone(request.Wants)
		for i, want := range request.Wants {
			if request.Wants[i], err = adopt.Want(ctx, in, reader, want, releases); err != nil {
				return err
			}
		}
		return nil
	})
}

// PlanRollback needs no repository and no chart for the package itself.
func (e *Engine) PlanRollback(ctx context.Context, rollback intent.Rollback) (*plan.Plan, error) {
	in, err := e.observe(ctx, intent.Request{})
	if err != nil {
		return nil, err
	}
	set, err := intent.FromRollback(ctx, in, rollback)
	if err != nil {
		return nil, err
	}
	return e.build(ctx, set, nil)
}

// Load makes a saved plan again, or returns a *state.StaleError.
func (e *Engine) Load(ctx context.Context, saved *plan.Saved) (*plan.Plan, error) {
	for _, change := range saved.Changes {
		if err := e.Charts.Reread(ctx, change.Target.Source); err != nil {
			return nil, err
		}
	}
	return plan.Load(ctx, saved, e.Store, e.Sources, e.Sources)
}

// Outdated maps each installed package that has a newer version to what is on offer. It fetches no chart.
func (e *Engine) Outdated(ctx context.Context) (map[string]intent.Update, error) {
	in, err := e.observe(ctx, intent.Request{})
	if err != nil {
		return nil, err
	}
	if in, _, err = e.Charts.Offer(ctx, in, intent.Request{UpgradeAll: resolve.Newest}); err != nil {
		return nil, err
	}
	return intent.Outdated(ctx, in)
}

// Audit lists the installed packages of which their publishers warn, and says why it could not tell of others.
func (e *Engine) Audit(ctx context.Context) ([]intent.Audited, map[string]error, error) {
	in, err := e.observe(ctx, intent.Request{})
	if err != nil {
		return nil, nil, err
	}
	audited, unknown := intent.Audit(ctx, in)
	return audited, unknown, context.Cause(ctx)
}

// observe reads what a request's intents are made from.
func (e *Engine) observe(ctx context.Context, request intent.Request) (in intent.Input, err error) {
	in = intent.Input{State: &state.State{}, Catalog: e.Sources, Publication: e.Sources.Publication, Offline: e.Store == nil, Review: e.Review}
	if in.Offline {
		if e.Imagined != nil {
			in.State.ServedAPIs, err = observe.ImaginedAPIs(ctx, e.Imagined.Cluster)
		}
		return in, err
	}
	in.NotInMirror = e.Sources.NotInMirror
	if len(request.Wants) > 0 {
		// Both are needed later and are cached, errors included. Reading them now saves two round trips.
		go func() { _, _ = e.Store.Cluster.Version(ctx) }()
		go func() { _, _ = e.Sources.Repositories(ctx) }()
	}
	if in.State, err = observe.State(ctx, e.Store); err != nil || request.Manifests == nil {
		return in, err
	}
	in.Repositories, err = e.Store.Repositories(ctx)
	return in, err
}

// planRequest starts again whenever rendering an own chart has shown which APIs it brings or uses, since those order the packages.
func (e *Engine) planRequest(ctx context.Context, asked intent.Request, amend func(intent.Input, *intent.Request) error) (*plan.Plan, error) {
	observed, err := e.observe(ctx, asked)
	if err != nil {
		return nil, err
	}
	attempt := func(asked intent.Request, learn func(*intent.Target, plan.APIs) bool) (*plan.Plan, error) {
		in, request, err := e.Charts.Offer(ctx, observed, asked)
		if err == nil {
			err = amend(in, &request)
		}
		if err != nil {
			return nil, err
		}
		set, err := intent.FromRequest(ctx, in, request)
		if err != nil {
			return nil, err
		}
		return e.build(ctx, set, learn)
	}
	for range maxLessons {
		planned, err := attempt(asked, e.Charts.Learn)
		if failure, unsolved := errors.AsType[*resolve.Failure](err); unsolved && failure.Kind == resolve.RequirementsNotMet && len(asked.Wants) > 0 {
			// One of the charts that are named beside these packages may bring the API that they lack.
			onlyCharts := asked
			onlyCharts.Wants = nil
			if _, lesson := attempt(onlyCharts, e.Charts.Learn); errors.Is(lesson, plan.ErrLearned) {
				continue
			}
		}
		if !errors.Is(err, plan.ErrLearned) {
			return planned, err
		}
	}
	return attempt(asked, nil)
}

func (e *Engine) build(ctx context.Context, set *intent.Set, learn func(*intent.Target, plan.APIs) bool) (*plan.Plan, error) {
	if e.Store == nil && e.Imagined != nil {
		return plan.Imagine(ctx, plan.Input{Set: set, Fetchers: e.Sources, Learn: learn}, e.Imagined)
	} else if e.Store == nil {
		return plan.Offline(set)
	}
	if e.Review {
		return plan.Build(ctx, plan.Input{Set: set, Store: e.Store, Fetchers: e.Sources, Learn: learn, Review: true})
	}
	set.Warnings = slices.Concat(state.UnreadWarnings(set.State.Installed()...), set.Warnings, e.impersonationWarnings(ctx, set.Settings))
	return plan.Build(ctx, plan.Input{Set: set, Store: e.Store, Fetchers: e.Sources, Learn: learn, Timeout: e.Timeout})
}

// impersonationWarnings tell whoever acts as another user that this does not limit what a controller does for them.
func (e *Engine) impersonationWarnings(ctx context.Context, settings state.Settings) []string {
	user := e.Store.Cluster.Config.Impersonate.UserName
	if user == "" {
		return nil
	}
	// The plan reports a backend that is unknown, and the run a Lease that cannot be read.
	writer := "the operator"
	if using, err := observe.Backend(e.Store, settings); err == nil && using.Traits().Delegates {
		writer = "the controller of the " + using.Traits().Name + " backend"
	} else if holder, _ := lease.Current(ctx, e.Store.Cluster, lease.ApplyName(e.Store.Group)); holder == nil || holder.Kind != lease.Operator {
		return nil
	}
	return []string{fmt.Sprintf("%s writes the charts' objects with its own rights, and not with those of %s", writer, user)}
}
