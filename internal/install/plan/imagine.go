package plan

import (
	"context"
	"sync"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/backend/helm"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/values/refs"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// Imagined is the backend of an empty cluster that no server stands behind. Nothing changes there, so a plan that is made again
// takes the renderings of the last.
type Imagined struct {
	backend.Backend
	Cluster *kube.Cluster

	rendered sync.Map // of *release.Rendered, by the digest of all that went into it
}

// NewImagined takes a cluster from kube.Imagined.
func NewImagined(cluster *kube.Cluster) *Imagined {
	return &Imagined{Backend: helm.New(cluster, api.DefaultGroup), Cluster: cluster}
}

// Get finds no release.
func (*Imagined) Get(context.Context, release.Ref, int) (*release.Release, error) { return nil, nil }

// Render tells the packages that come before a chart by their CRDs and the names of their objects.
func (i *Imagined) Render(ctx context.Context, input *content.Input, options content.Options) (*release.Rendered, error) {
	if input.Chart == nil {
		return i.Backend.Render(ctx, input, options)
	}
	before, spec := object.CRDNames(options.PlannedCRDs), input.Spec
	if spec.Digest = input.Chart.Digest; options.Earlier != nil {
		for _, obj := range options.Earlier() {
			before = append(before, object.KeyOf(obj).String())
		}
	}
	key := state.Fingerprint(spec) + state.Fingerprint(before)
	if known, isRendered := i.rendered.Load(key); isRendered {
		return known.(*release.Rendered), nil
	}
	rendered, err := i.Backend.Render(ctx, input, options)
	if err == nil {
		i.rendered.Store(key, rendered)
	}
	return rendered, err
}

// Imagine is Build for an imagined cluster. It renders the charts and checks nothing else, so its plan cannot be applied.
func Imagine(ctx context.Context, in Input, imagined *Imagined) (*Plan, error) {
	p := newPlan(in.Set)
	p.Backend = imagined
	p.cluster = &clusterCache{backend: p.Backend}
	b := &builder{
		fetchers: in.Fetchers, plan: p, slots: make(chan struct{}, packagesAtOnce),
		values: refs.NewResolver(nil, "", p.Redactor), rendering: content.Options{AllHooks: true},
	}
	b.eachChange(func(change *Change) { b.inSlot(func() { b.findSteps(ctx, change) }) })
	if b.renderAll(ctx); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if b.learn(in.Learn) {
		return nil, ErrLearned
	}
	for _, change := range p.Changes {
		for _, step := range change.Steps {
			// No turn will come in which it could be rendered.
			if step.Rendered != nil && step.Rendered.Failure != nil {
				change.fail(change.InComponent(step.Name(), step.Rendered.Failure))
			}
		}
	}
	return p.conclude(in.Set)
}
