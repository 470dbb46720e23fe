package intent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// The solver may choose a version that the cluster cannot get to: no steps lead there, or the mirror lacks its charts, since a
// bundle carries its repositories' whole indexes. To look at each version beforehand would take too long. So this file solves
// again and again, each time without such a version.

// denial is a version that cannot be had.
type denial struct {
	resolve.Candidate
	reason, why string
}

// attainable is a catalog without the versions that are denied.
type attainable struct {
	Catalog
	denied map[string][]denial
}

func (a attainable) denies(version resolve.Candidate) bool {
	return slices.ContainsFunc(a.denied[version.Name], func(d denial) bool { return d.Digest == version.Digest })
}

func (a attainable) Versions(ctx context.Context, name, repository string) (resolve.Offer, error) {
	offer, err := a.Catalog.Versions(ctx, name, repository)
	if len(a.denied[name]) > 0 {
		offer.Candidates = slices.DeleteFunc(slices.Clone(offer.Candidates), a.denies)
	}
	return offer, err
}

// reached is a solution, with the way there.
type reached struct {
	goal *resolve.Solution
	// route is nil if the goal can be applied at once. stuck says why a route has no steps.
	route *resolve.Route
	stuck *resolve.Failure
	// unmet counts the wants that the goal leaves out.
	unmet int
	// catalog is what the goal was chosen from, and denied has the newest version that each package cannot have.
	catalog Catalog
	denied  map[string]status.Waiting
}

func (r *reached) findRoute(ctx context.Context, catalog resolve.Catalog, p resolve.Problem) (err error) {
	if r.route, err = resolve.FindRoute(ctx, catalog, p, r.goal); errors.As(err, &r.stuck) {
		return nil
	}
	return err
}

// attain leaves a package that cannot be had otherwise at a version that is denied, so that the error names what is missing.
// Its last call of solve is the one whose result it returns.
func attain(ctx context.Context, in Input, solve func(Input) (reached, error)) (reached, error) {
	catalog, needed := attainable{Catalog: in.Catalog, denied: map[string][]denial{}}, map[string]bool{}
	in.Catalog = catalog
	best, err := solve(in)
	for err == nil {
		denials := slices.DeleteFunc(best.denials(ctx, in), func(d denial) bool { return needed[d.Name] })
		if len(denials) == 0 {
			best.catalog, best.denied = catalog, catalog.holdBack(best.goal)
			break
		}
		for _, d := range denials {
			// A source that the cluster has stored is chosen whether or not it is on offer.
			repeated, unmet := catalog.denies(d.Candidate), best.unmet
			catalog.denied[d.Name] = append(catalog.denied[d.Name], d)
			if best, err = solve(in); repeated || err != nil || best.unmet > unmet {
				delete(catalog.denied, d.Name)
				needed[d.Name] = true
				best, err = solve(in)
			}
		}
	}
	return best, err
}

func (r *reached) denials(ctx context.Context, in Input) (denials []denial) {
	if r.stuck != nil {
		choice, _ := r.goal.Choice(r.route.Stepping[0])
		return []denial{{choice.Candidate, api.ReasonNoUpgradePath, strings.Join(r.stuck.Reasons, "; ")}}
	}
	if in.NotInMirror == nil {
		return nil
	}
	solutions, fetched := []*resolve.Solution{r.goal}, []resolve.Choice{}
	if r.route != nil {
		solutions = append(solutions, r.route.Steps...)
	}
	for _, solution := range solutions {
		for _, choice := range solution.Choices {
			running := in.State.Record(choice.Name).Running()
			isListed := func(other resolve.Choice) bool { return other.Name == choice.Name && other.Digest == choice.Digest }
			if (running == nil || resolve.Compare(VersionOf(running), choice.Candidate) != 0) && !slices.ContainsFunc(fetched, isListed) {
				fetched = append(fetched, choice)
			}
		}
	}
	for _, choice := range in.NotInMirror(ctx, fetched) {
		denials = append(denials, denial{choice.Candidate, api.ReasonNotInMirror, "it is not in the mirror"})
	}
	return denials
}

// holdBack notes on each choice the newer version that it is denied.
func (a attainable) holdBack(solution *resolve.Solution) map[string]status.Waiting {
	waiting := map[string]status.Waiting{}
	for i := range solution.Choices {
		choice := &solution.Choices[i]
		if len(a.denied[choice.Name]) == 0 {
			continue
		}
		newest := slices.MaxFunc(a.denied[choice.Name], func(a, b denial) int { return resolve.Compare(a.Candidate, b.Candidate) })
		if resolve.Compare(newest.Candidate, choice.Candidate) > 0 {
			choice.HeldBack = labelOf(newest.Candidate) + " is not taken: " + newest.why
			waiting[choice.Name] = status.Waiting{Version: newest.Version, Build: newest.Build, Reason: newest.reason, Message: choice.HeldBack}
		}
	}
	return waiting
}
