package bundle

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/resolve"
	"github.com/kubepkg/kubepkg/internal/sbom"
)

// Steps gives the versions that a cluster must pass through to reach packages. The problem says what it runs and serves,
// and its installed packages need only their names, versions, variants and digests.
func Steps(ctx context.Context, set intent.Catalog, packages []sbom.Package, problem resolve.Problem) (steps []sbom.Package, err error) {
	running := problem.Installed
	problem.Installed = nil
	for _, p := range packages {
		source := p.Source
		i := slices.IndexFunc(running, func(in resolve.Installed) bool { return in.Name == source.Name })
		if i < 0 || source.HandWritten() || source.OwnChart() != nil {
			continue
		}
		in, repository := running[i], source.Labels[api.LabelRepository]
		offer, err := set.Versions(ctx, source.Name, repository)
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(offer.Candidates, func(c resolve.Candidate) bool { return resolve.Compare(c, in.Candidate) == 0 }); at >= 0 {
			in.Candidate = offer.Candidates[at]
		} else {
			// What a version requires is unknown once it has left the index.
			in.Repository, in.Variants = repository, []resolve.Variant{{Name: cmp.Or(in.Variant, api.DefaultVariant)}}
		}
		problem.Installed = append(problem.Installed, in)
		problem.Wants = append(problem.Wants, resolve.Want{
			Name: source.Name, Variant: p.Variant, Repository: repository, Exact: &resolve.Exact{Version: source.Spec.Version, Build: source.Spec.Build},
		})
	}
	if len(problem.Wants) == 0 {
		return nil, nil
	}
	goal, err := resolve.Solve(ctx, set, problem)
	if err != nil {
		return nil, err
	}
	route, err := resolve.FindRoute(ctx, set, problem, goal)
	if route == nil || err != nil {
		return nil, err
	}
	for _, step := range route.Steps {
		for _, choice := range step.Choices {
			runs := func(in resolve.Installed) bool {
				return in.Name == choice.Name && resolve.Compare(in.Candidate, choice.Candidate) == 0
			}
			carries := func(p sbom.Package) bool {
				return p.Source.Name == choice.Name && resolve.Compare(intent.VersionOf(p.Source), choice.Candidate) == 0
			}
			if slices.ContainsFunc(running, runs) || slices.ContainsFunc(packages, carries) || slices.ContainsFunc(steps, carries) {
				continue
			}
			source, err := set.Source(ctx, choice.Candidate)
			if err != nil {
				return nil, err
			}
			steps = append(steps, sbom.Package{Source: source, Variant: choice.Variant, Passed: choice.Passed, Step: true})
		}
	}
	return steps, nil
}
