package plan

import (
	"context"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/backend/builtin"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/values/refs"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Imagine is Build for an imagined cluster. It renders the charts and checks nothing else, so its plan cannot be applied.
func Imagine(ctx context.Context, in Input, cluster *kube.Cluster) (*Plan, error) {
	helm, err := builtin.Open(cluster, api.DefaultGroup, release.BackendHelm)
	if err != nil {
		return nil, err
	}
	p := newPlan(in.Set)
	p.Backend = withoutReleases{helm}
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

type withoutReleases struct{ backend.Backend }

func (withoutReleases) Get(context.Context, release.Ref, int) (*release.Release, error) {
	return nil, nil
}
