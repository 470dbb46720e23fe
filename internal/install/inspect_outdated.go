package install

import (
	"context"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Update is what is on offer above an installed package.
type Update struct {
	// Wanted is what `upgrade` would take, and Latest the newest release whatever the constraint.
	Wanted, Latest resolve.Candidate
	// HeldBack says why Wanted is below Latest.
	HeldBack string
}

// Outdated maps each installed package that has a newer version to what is on offer. It fetches no chart.
func (e *Engine) Outdated(ctx context.Context) (map[string]Update, error) {
	p, err := e.newPlanner(ctx, Request{UpgradeAll: resolve.Newest})
	if err != nil {
		return nil, err
	}
	if err := p.collect(ctx); err != nil {
		return nil, err
	}
	problem, err := p.problem(nil)
	if err != nil {
		return nil, err
	}
	solution, _, err := resolve.SolveEach(ctx, e.Sources, problem)
	if err != nil {
		return nil, err
	}
	updates := map[string]Update{}
	for _, installed := range problem.Installed {
		choice, chosen := solution.Choice(installed.Name)
		if !chosen {
			choice.Candidate = installed.Candidate
		}
		update := Update{Wanted: choice.Candidate, Latest: choice.Candidate, HeldBack: choice.HeldBack}
		if p.handWritten[installed.Name] == nil {
			offer, err := e.Sources.Versions(ctx, installed.Name, installed.Repository)
			if err != nil {
				return nil, err
			}
			for _, candidate := range offer.Candidates {
				if resolve.Admits("*", candidate.Version) && resolve.Compare(candidate, update.Latest) > 0 {
					update.Latest = candidate
				}
			}
		}
		if resolve.Compare(update.Latest, installed.Candidate) > 0 {
			updates[installed.Name] = update
		}
	}
	return updates, nil
}
