package plan

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/values/refs"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/plan/preflight"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// packagesAtOnce is how many packages are fetched or rendered at a time.
const packagesAtOnce = 16

// Fetchers reach the charts of sources.
type Fetchers interface {
	// Fetcher needs no index.
	Fetcher(ctx context.Context, source *api.PackageSource) (*artifact.Client, error)
}

// Input is what a Plan is built from.
type Input struct {
	Set      *intent.Set
	Store    *store.Store
	Fetchers Fetchers
	// InFlight are the changes of earlier plans that are still being applied.
	InFlight []*Change
	// Problems has what is already known to keep a package's change from being applied.
	Problems map[string]error
	// Learn, if set, is told the APIs of each own chart that is rendered. If it reports news, Build ends with ErrLearned.
	Learn func(*intent.Target, APIs) bool
	// Review makes a plan that is only shown. What the user's rights keep it from checking goes into Unchecked, and is no problem.
	Review bool
	// Timeout, if set, replaces each Package's as the time that its templates have.
	Timeout time.Duration
}

// builder fills in one Plan. Each change is worked on by one goroutine at a time.
type builder struct {
	store    *store.Store
	fetchers Fetchers
	inFlight []*Change
	plan     *Plan
	values   *refs.Resolver
	slots    chan struct{}
	// rendering has the options that hold for every chart.
	rendering content.Options
	// review is nil unless the plan is only shown.
	review *review
}

// Build returns an error only if it cannot tell what the intents take. The Plan's Err says whether it can be applied.
func Build(ctx context.Context, in Input) (*Plan, error) {
	using, err := backendFor(in)
	if err != nil {
		return nil, err
	}
	b := newBuilder(in, using)
	if in.Review {
		b.beginReview()
	}
	b.eachChange(func(change *Change) { b.inSlot(func() { b.findSteps(ctx, change) }) })
	facts := b.readAhead(ctx)
	b.renderAll(ctx)
	if b.learn(in.Learn) {
		return nil, ErrLearned
	}
	b.eachChange(func(change *Change) {
		b.keepGenerated(ctx, change)
		b.checkImages(ctx, change)
	})
	return b.check(ctx, in.Set, facts)
}

func backendFor(in Input) (backend.Backend, error) {
	using, err := observe.Backend(in.Store, in.Set.Settings)
	if err != nil {
		return nil, err
	}
	return using, cmp.Or(in.Set.Settings.Check(), in.Set.State.CheckBackend(in.Set.Settings))
}

func newBuilder(in Input, using backend.Backend) *builder {
	p := newPlan(in.Set)
	p.Backend, p.cluster = using, &clusterCache{backend: using, cluster: in.Store.Cluster}
	for _, change := range p.Changes {
		if problem := in.Problems[change.Package]; problem != nil {
			change.fail(problem)
		}
	}
	return &builder{
		store: in.Store, fetchers: in.Fetchers, inFlight: in.InFlight, plan: p, slots: make(chan struct{}, packagesAtOnce),
		values: refs.NewResolver(in.Store.Cluster.Typed.CoreV1(), p.Settings.ValuesSecret, p.Redactor), rendering: content.Options{Timeout: in.Timeout},
	}
}

// check holds the rendered changes against each other and against the cluster.
func (b *builder) check(ctx context.Context, set *intent.Set, facts *preflight.ClusterFacts) (*Plan, error) {
	p := b.plan
	for _, change := range p.Changes {
		change.checkSize()
		p.Redactor.Publish(change.objectNames())
	}
	p.Claims = b.settleClaims(ctx)
	b.decideFates(ctx)
	if err := b.preflight(ctx, facts); err != nil {
		return nil, p.Redactor.Error(err)
	}
	b.eachChange(func(change *Change) { b.findImpact(ctx, change) })
	b.checkAccess(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	b.review.conclude()
	return p.conclude(set)
}

func (b *builder) eachChange(do func(*Change)) {
	var group sync.WaitGroup
	for _, change := range b.plan.Changes {
		group.Go(func() { do(change) })
	}
	group.Wait()
}

func (b *builder) inSlot(do func()) {
	b.slots <- struct{}{}
	defer func() { <-b.slots }()
	do()
}

// changeInFlight finds the change of a package that is still being applied, or returns nil.
func (b *builder) changeInFlight(name string) *Change {
	if i := slices.IndexFunc(b.inFlight, func(c *Change) bool { return c.Package == name }); i >= 0 {
		return b.inFlight[i]
	}
	return nil
}

// readAhead reads all releases that change at once, where rendering would read them along the graph.
// It also starts to read what the preflight needs, and returns nil if nothing is to be rendered.
func (b *builder) readAhead(ctx context.Context) *preflight.ClusterFacts {
	var changing []release.Ref
	for _, change := range b.plan.Changes {
		changing = append(changing, change.changing()...)
	}
	if len(changing) == 0 {
		return nil
	}
	facts := preflight.ReadClusterFacts(ctx, b.store.Cluster)
	b.readReleases(ctx, changing)
	return facts
}

// changing lists the releases that are to be rendered.
func (c *Change) changing() (releases []release.Ref) {
	for _, step := range c.AllSteps() {
		if !step.Unchanged && len(c.Problems) == 0 {
			releases = append(releases, step.Spec.Ref)
		}
	}
	return releases
}

// readReleases fills the cache. An error is cached too, and is reported later with its package.
func (b *builder) readReleases(ctx context.Context, releases []release.Ref) {
	_ = kube.Each(releases, func(_ int, ref release.Ref) error {
		_, err := b.plan.cluster.Release(ctx, ref)
		return err
	})
}
