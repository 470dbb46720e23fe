package intent

import (
	"context"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// mirrored is a catalog without some versions that the mirror lacks. A bundle carries its repositories' whole indexes.
type mirrored struct {
	Catalog
	lacking map[string][]resolve.Candidate
}

func (m mirrored) Versions(ctx context.Context, name, repository string) (resolve.Offer, error) {
	offer, err := m.Catalog.Versions(ctx, name, repository)
	if lacking := m.lacking[name]; len(lacking) > 0 {
		offer.Candidates = slices.DeleteFunc(slices.Clone(offer.Candidates), func(c resolve.Candidate) bool {
			return slices.ContainsFunc(lacking, func(other resolve.Candidate) bool { return other.Digest == c.Digest })
		})
	}
	return offer, err
}

// attempted is a solution, with the number of wants that it leaves out.
type attempted[T any] struct {
	result   T
	solution *resolve.Solution
	unmet    int
}

// withinMirror solves again and again, each time without a chosen version that the mirror lacks. A package that cannot
// be had otherwise keeps such a version, so that the error names the missing chart. It returns the catalog of its solution,
// and the newest version that each package is denied.
func withinMirror[T any](ctx context.Context, in Input, solve func(Input) (attempted[T], error)) (_ T, _ Catalog, denied map[string]status.Waiting, _ error) {
	best, err := solve(in)
	if err != nil || in.NotInMirror == nil {
		return best.result, in.Catalog, nil, err
	}
	catalog, needed := mirrored{Catalog: in.Catalog, lacking: map[string][]resolve.Candidate{}}, map[string]bool{}
	in.Catalog = catalog
	for {
		lacking := in.NotInMirror(ctx, slices.DeleteFunc(slices.Clone(best.solution.Choices), func(choice resolve.Choice) bool {
			running := in.State.Record(choice.Name).Running()
			return needed[choice.Name] || running != nil && isChosen(running, choice)
		}))
		if len(lacking) == 0 {
			return best.result, catalog, catalog.holdBack(best.solution), nil
		}
		for _, choice := range lacking {
			// A source that the cluster has stored is chosen whether or not it is on offer.
			repeated := slices.ContainsFunc(catalog.lacking[choice.Name], func(c resolve.Candidate) bool { return c.Digest == choice.Digest })
			catalog.lacking[choice.Name] = append(catalog.lacking[choice.Name], choice.Candidate)
			next, err := solve(in)
			if repeated || err != nil || next.unmet > best.unmet {
				delete(catalog.lacking, choice.Name)
				needed[choice.Name] = true
				next, err = solve(in)
			}
			if best = next; err != nil {
				return best.result, catalog, nil, err
			}
		}
	}
}

// holdBack notes on each choice the newer version that the mirror lacks.
func (m mirrored) holdBack(solution *resolve.Solution) map[string]status.Waiting {
	denied := map[string]status.Waiting{}
	for _, name := range slices.Sorted(maps.Keys(m.lacking)) {
		newest := slices.MaxFunc(m.lacking[name], resolve.Compare)
		i := slices.IndexFunc(solution.Choices, func(choice resolve.Choice) bool { return choice.Name == name })
		if i >= 0 && resolve.Compare(newest, solution.Choices[i].Candidate) > 0 {
			solution.Choices[i].HeldBack = labelOf(newest) + " is not taken: it is not in the mirror"
			denied[name] = status.Waiting{Version: newest.Version, Build: newest.Build, Reason: api.ReasonNotInMirror, Message: solution.Choices[i].HeldBack}
		}
	}
	return denied
}
