package sbom

import (
	"context"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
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
func Installed(cluster *state.State) []Package {
	var packages []Package
	for _, record := range cluster.Installed() {
		if source := record.Running(); source != nil && record.Latest() != nil {
			source = source.DeepCopy()
			source.Name = record.Name
			packages = append(packages, Package{Source: source, Variant: record.RunningVariant(), Wanted: record.Package.Annotations[api.AnnotationDependency] == ""})
		}
	}
	for i, p := range packages {
		variant := p.Source.Spec.Variant(p.Variant)
		for _, other := range packages {
			meets := func(r api.Requirement) bool {
				return !r.Optional && (r.Package == other.Source.Name || r.Capability == other.Source.Name || slices.Contains(other.Source.Spec.Provides, r.Capability))
			}
			if variant != nil && other.Source != p.Source && (slices.Contains(variant.DependsOn, other.Source.Name) || slices.ContainsFunc(variant.Requires, meets)) {
				packages[i].Needs = append(packages[i].Needs, other.Source.Name)
			}
		}
	}
	return packages
}
