package intent

import (
	"context"
	"fmt"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Update is what is on offer above an installed package.
type Update struct {
	// Wanted is what `upgrade` would take, and Latest is the newest release whatever the constraint.
	Wanted, Latest resolve.Candidate
	// HeldBack says why Wanted is below Latest.
	HeldBack string
	// Unknown says why there was nothing to ask for newer versions. The other fields are then empty.
	Unknown string
}

// Outdated maps each installed package that has a newer version to what is on offer. It also has
// the packages of which that is not known.
func Outdated(ctx context.Context, in Input) (map[string]Update, error) {
	d, err := newDemand(ctx, in, Request{UpgradeAll: resolve.Newest})
	if err != nil {
		return nil, err
	}
	p, err := d.problem(nil)
	if err != nil {
		return nil, err
	}
	way, err := attain(ctx, in, func(in Input) (way reached, err error) {
		goal, failures, err := resolve.SolveEach(ctx, in.Catalog, p)
		if way = (reached{goal: goal, unmet: len(failures)}); err == nil {
			err = way.findRoute(ctx, in.Catalog, p)
		}
		return way, err
	})
	if err != nil {
		return nil, err
	}
	updates := map[string]Update{}
	for _, installed := range p.Installed {
		choice, chosen := way.goal.Choice(installed.Name)
		if !chosen {
			choice.Candidate = installed.Candidate
		}
		update := Update{Wanted: choice.Candidate, Latest: choice.Candidate, HeldBack: choice.HeldBack}
		if upstream, known := in.Upstream[installed.Name]; known {
			if upstream.Err != nil {
				updates[installed.Name] = Update{Unknown: upstream.Err.Error()}
			} else if upstream.Latest != "" {
				updates[installed.Name] = Update{Wanted: choice.Candidate, Latest: resolve.Candidate{Version: upstream.Latest}, HeldBack: upstream.Advice}
			}
			continue
		}
		if d.handWritten[installed.Name] != nil {
			update.Unknown = "its PackageSource is written by hand"
		} else {
			offer, err := in.Catalog.Versions(ctx, installed.Name, installed.Repository)
			if err != nil {
				return nil, err
			}
			if source := in.State.Record(installed.Name).Source; FromElsewhere(source) && source.OwnChart() == nil && !in.Catalog.AdHoc() {
				update.Unknown = fmt.Sprintf("it came from %s; give that as --repo or --bundle", source.Annotations[api.AnnotationOrigin])
			} else if len(offer.Candidates) == 0 {
				update.Unknown = "no repository offers it; see `kubepkg repo list`"
			}
			for _, offered := range offer.Candidates {
				if resolve.Admits("*", offered.Version) && offered.Withdrawn == "" && resolve.Compare(offered, update.Latest) > 0 {
					update.Latest = offered
				}
			}
		}
		if resolve.Compare(update.Latest, installed.Candidate) > 0 {
			update.Unknown = ""
			updates[installed.Name] = update
		} else if update.Unknown != "" {
			updates[installed.Name] = Update{Unknown: update.Unknown}
		}
	}
	return updates, nil
}
