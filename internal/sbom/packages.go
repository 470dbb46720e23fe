package sbom

import (
	"context"

	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Solve gives the packages that an empty cluster would get, each after those that it needs.
func Solve(ctx context.Context, set intent.Catalog, problem resolve.Problem) (packages []Package, warnings []string, err error) {
	solution, err := resolve.Solve(ctx, set, problem)
	if err != nil {
		return nil, nil, err
	}
	for _, choice := range solution.Choices {
		source, err := set.Source(ctx, choice.Candidate)
		if err != nil {
			return nil, nil, err
		}
		packages = append(packages, Package{Source: source, Variant: choice.Variant, Needs: choice.Needs, Passed: choice.Passed, Wanted: choice.Wanted})
	}
	return packages, solution.Warnings, nil
}

// Installed gives what a cluster runs. A package that was never applied is left out.
func Installed(cluster *state.State) ([]Package, error) {
	graph, err := intent.Graph(cluster)
	if err != nil {
		return nil, err
	}
	needs := map[string][]string{}
	for _, choice := range graph.Choices {
		needs[choice.Name] = choice.Needs
	}
	var packages []Package
	for _, record := range cluster.Installed() {
		if source := record.Running(); source != nil && record.Latest() != nil {
			source = source.DeepCopy()
			source.Name = record.Name
			packages = append(packages, Package{Source: source, Variant: record.RunningVariant(), Needs: needs[record.Name], Wanted: !record.Package.IsDependency()})
		}
	}
	return packages, nil
}
