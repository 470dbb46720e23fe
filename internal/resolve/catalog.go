// Package resolve chooses a version and a variant for every package of a cluster.
//
// It does no I/O of its own: what is on offer comes from a Catalog, and what runs from a Problem.
// docs/versions.md states the rules.
package resolve

import (
	"context"
	"encoding/json"
)

// DefaultVariant is the variant that a package runs unless something names another.
const DefaultVariant = "default"

// Catalog says what is on offer. The solver asks only about what it reaches, from one goroutine,
// and changes nothing that it is given.
type Catalog interface {
	// Versions lists the versions of a package in one repository or, if repository is "", in the
	// first by priority that has the name. An unknown name gives an empty Offer, not an error.
	Versions(ctx context.Context, name, repository string) (Offer, error)
	// Providers names the packages with any version that lists the capability in Provides,
	// by repository priority and then by name.
	Providers(ctx context.Context, capability string) ([]string, error)
	// Names lists every package, for suggestions.
	Names(ctx context.Context) ([]string, error)
}

// Offer is what one repository has of one package.
type Offer struct {
	Repository string
	// Candidates are newest first: by version, then by build.
	Candidates []Candidate
	// Shadowed are the other repositories that carry the name, by priority.
	Shadowed []Shadow
}

// Shadow is a repository whose versions of a package are not considered.
type Shadow struct {
	Repository string
	Versions   []string
}

// Candidate is one build of one version of a package.
type Candidate struct {
	Name string
	// Version is "" for an unversioned package, which matches only the empty constraint.
	Version string
	Build   int32
	// Digest identifies the content. Two candidates of one version and build differ if it does.
	Digest string
	// Repository is "" for a hand-written source.
	Repository string
	Provides   []string
	Conflicts  []string
	CRDs       []string
	Variants   []Variant
	Marks
}

// Marks are what an index says beside a version. No digest covers them, so they may change after it is published.
type Marks struct {
	// Notes are its release notes.
	Notes string `json:"notes,omitempty"`
	// Withdrawn is why it must not be chosen any more.
	Withdrawn string `json:"yanked,omitempty"`
	// UpgradeFrom is a constraint on the versions that may upgrade straight to it.
	UpgradeFrom string `json:"upgradeFrom,omitempty"`
}

// Variant is one way to run a candidate.
type Variant struct {
	Name     string
	Requires []Requirement
}

// Requirement names a package or a capability, never both.
// Version, Variant and Values apply to a package only.
type Requirement struct {
	Package    string
	Capability string
	Version    string
	Variant    string
	Optional   bool
	// Values are JSON objects passed to the required package, by component.
	Values map[string]json.RawMessage
}

// Target is the package or capability that is required.
func (r Requirement) Target() string {
	if r.Package != "" {
		return r.Package
	}
	return r.Capability
}

// String gives the requirement as people read it, such as "db >=2 (variant ha)".
func (r Requirement) String() string {
	text := r.Target()
	if r.Version != "" {
		text += " " + r.Version
	}
	if r.Variant != "" {
		text += " (variant " + r.Variant + ")"
	}
	return text
}
