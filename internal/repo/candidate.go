// Package repo reads repositories: it verifies an index, keeps a compact catalog of it in the
// cache, and offers several repositories to the solver in order of priority.
package repo

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Candidate is a spec as the solver sees it. The repository is "" for a hand-written source.
func Candidate(name string, spec *api.PackageSourceSpec, repository string) (resolve.Candidate, error) {
	digest, err := api.SpecDigest(spec)
	if err != nil {
		return resolve.Candidate{}, err
	}
	candidate := candidateOf(spec, digest)
	candidate.Name, candidate.Repository = name, repository
	return candidate, nil
}

func candidateOf(spec *api.PackageSourceSpec, digest string) resolve.Candidate {
	candidate := resolve.Candidate{
		Version: spec.Version, Build: spec.Build, Digest: digest,
		Provides: spec.Provides, Conflicts: spec.Conflicts, CRDs: spec.CRDs,
	}
	if candidate.Version == api.UnversionedVersion {
		candidate.Version = ""
	}
	for _, variant := range spec.Variants {
		var requires []resolve.Requirement
		for _, name := range variant.DependsOn {
			requires = append(requires, resolve.Requirement{Package: name})
		}
		for _, r := range variant.Requires {
			requires = append(requires, requirementOf(r))
		}
		candidate.Variants = append(candidate.Variants, resolve.Variant{Name: variant.Name, Requires: requires})
	}
	return candidate
}

func requirementOf(r api.Requirement) resolve.Requirement {
	requirement := resolve.Requirement{Package: r.Package, Capability: r.Capability, Version: r.Version, Variant: r.Variant, Optional: r.Optional}
	for component, passed := range r.Components {
		if passed.Values == nil || len(passed.Values.Raw) == 0 {
			continue
		}
		if requirement.Values == nil {
			requirement.Values = map[string]json.RawMessage{}
		}
		requirement.Values[component] = passed.Values.Raw
	}
	return requirement
}

// CheckPinned says which part of a spec could change without changing the spec's digest.
func CheckPinned(spec *api.PackageSourceSpec) error {
	for _, variant := range spec.Variants {
		for _, c := range variant.Components {
			ref := spec.SourceRef
			switch {
			case c.Chart != nil && c.Chart.Digest == "":
				return fmt.Errorf("the chart of component %s has no digest", c.Name)
			case c.Chart == nil && (ref == nil || ref.Kind != api.SourceOCIArtifact || !strings.Contains(ref.URL, "@sha256:")):
				return fmt.Errorf("component %s has a path, but sourceRef is not an OCIArtifact whose url ends in @sha256:DIGEST", c.Name)
			}
		}
	}
	return nil
}
