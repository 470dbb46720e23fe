package install

import (
	"context"
	"errors"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

// maxPlans bounds how often a plan is made because the cluster changed under the last one.
const maxPlans = 8

// Round is one attempt to plan and apply.
type Round struct {
	// Plan makes the plan, and Apply shows it, asks, and calls Engine.Apply.
	Plan  func() (*plan.Plan, error)
	Apply func(*plan.Plan) error
	// OnWait hears of each other CLI that is waited for.
	OnWait func(*lease.Holder)
	// OnStale hears what has changed before a plan is made again. If it is nil, a stale plan is an error.
	OnStale func(*state.StaleError)
}

// Converge takes a round for each step of a request, and returns the last plan.
func (e *Engine) Converge(ctx context.Context, round Round) (*plan.Plan, error) {
	for {
		p, err := e.takeStep(ctx, round)
		switch {
		case err != nil || len(p.Steps) == 0:
			return p, err
		case p.Empty():
			return p, hint.With(errors.New("the next step of the upgrade changes nothing"), "see whether `kubepkg list` shows a package as suspended or held")
		}
	}
}

// takeStep repeats a round for as long as its plan turns out stale.
func (e *Engine) takeStep(ctx context.Context, round Round) (*plan.Plan, error) {
	for attempt := 1; ; attempt++ {
		// If the cluster cannot be reached, planning gives the better message.
		_ = e.awaitTurn(ctx, round.OnWait)
		p, err := round.Plan()
		if err != nil {
			return nil, err
		}
		err = round.Apply(p)
		var stale *state.StaleError
		if !errors.As(err, &stale) || round.OnStale == nil || attempt == maxPlans {
			return p, err
		}
		round.OnStale(stale)
	}
}

// awaitTurn waits while another CLI is applying, since a plan made meanwhile would be stale.
func (e *Engine) awaitTurn(ctx context.Context, onWait func(*lease.Holder)) error {
	var announced string
	return lease.AwaitHolder(ctx, e.Store.Cluster, lease.ApplyName(e.Store.Group), func(holder *lease.Holder) bool {
		if holder.Kind != lease.Operator && holder.Identity != announced {
			announced = holder.Identity
			onWait(holder)
		}
		return holder.Kind == lease.Operator
	})
}
