package resolve

import "strings"

// Kind sorts failures for programs.
type Kind string

// The kinds of failure.
const (
	NotFound                Kind = "NotFound"                // no source has a wanted package
	VariantNotFound         Kind = "VariantNotFound"         // a wanted package lacks the variant
	VersionMismatch         Kind = "VersionMismatch"         // a hand-written source is outside the constraint
	NotAvailable            Kind = "NotAvailable"            // no version on offer is inside the constraint
	RequirementsNotMet      Kind = "RequirementsNotMet"      // nothing that may be chosen meets a requirement
	ConflictingRequirements Kind = "ConflictingRequirements" // requirers disagree on a version, variant or value
	Conflict                Kind = "Conflict"                // two packages exclude each other
	CRDConflict             Kind = "CRDConflict"             // two packages list one CRD
	Cycle                   Kind = "Cycle"                   // hard requirements form a cycle
	NoPath                  Kind = "NoPath"                  // no steps lead from what runs to a solution; only FindRoute gives it
	Deadline                Kind = "Deadline"                // the search was stopped
	Unavailable             Kind = "Unavailable"             // the catalog could not be read; only SolveEach gives it
	Invalid                 Kind = "Invalid"                 // the request is malformed
)

// Failure says why a request has no solution.
type Failure struct {
	Kind Kind
	// Summary is the first line, and Reasons the chain of facts under it.
	Summary string
	Reasons []string
	// Packages are those involved, sorted.
	Packages []string
	// Remedy is the next step.
	Remedy string
}

func (f *Failure) Error() string {
	return strings.Join(append([]string{f.Summary}, f.Reasons...), "\n  ")
}

// Line gives the failure on one line, for a condition's message.
func (f *Failure) Line() string {
	if len(f.Reasons) == 0 {
		return f.Summary
	}
	return f.Summary + ": " + strings.Join(f.Reasons, "; ")
}

// Hint returns the next step.
func (f *Failure) Hint() string { return f.Remedy }
