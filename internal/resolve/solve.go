package resolve

import (
	"context"
	"errors"
)

// Solve meets every want or returns a *Failure. Any other error is the catalog's or the context's.
func Solve(_ context.Context, _ Catalog, _ Problem) (*Solution, error) {
	return nil, errors.ErrUnsupported
}

// SolveEach meets as many wants as it can, and returns a failure, by name, for each of the others.
// An installed package whose want is left out is in the solution as it runs.
func SolveEach(_ context.Context, _ Catalog, _ Problem) (*Solution, map[string]*Failure, error) {
	return nil, nil, errors.ErrUnsupported
}

// Graph gives the edges between the installed packages as they run.
func Graph(_ []Installed, _ map[string]bool) *Solution { return &Solution{} }

// Remove lists the packages to remove, each before those it needs. With autoremove it adds
// the dependencies that nothing needs any more.
func Remove(_ []Installed, _ map[string]bool, _ []string, _ bool) ([]string, error) {
	return nil, errors.ErrUnsupported
}

// Breakage is a requirement or conflict of Package that a change would violate.
type Breakage struct{ Package, Reason string }

// Breaks lists what would newly be wrong if the installed package of its name ran the candidate's variant.
func Breaks(_ []Installed, _ map[string]bool, _ Candidate, _ string) []Breakage { return nil }
