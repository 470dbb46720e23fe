package install

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

var failureReasons = map[resolve.Kind]string{
	resolve.NotFound:                api.ReasonSourceNotFound,
	resolve.Unavailable:             api.ReasonSourceNotFound,
	resolve.VariantNotFound:         api.ReasonVariantNotFound,
	resolve.VersionMismatch:         api.ReasonVersionMismatch,
	resolve.NotAvailable:            api.ReasonVersionNotAvailable,
	resolve.RequirementsNotMet:      api.ReasonRequirementsNotMet,
	resolve.ConflictingRequirements: api.ReasonConflictingRequirements,
	resolve.Conflict:                api.ReasonConflict,
	resolve.CRDConflict:             api.ReasonCRDOwnershipConflict,
}

func refusal(failure *resolve.Failure) error {
	return &reasonError{cmp.Or(failureReasons[failure.Kind], api.ReasonInvalidConfiguration), failure}
}

// intended describes a package to the solver by its stored intent, which may be ahead of what runs.
func (p *pass) intended(record *state.Record) (resolve.Installed, bool, error) {
	spec, source, variant := &record.Package.Spec, record.Running(), record.RunningVariant()
	if source == nil {
		return resolve.Installed{}, false, nil
	}
	latest := record.Latest()
	pinned := spec.Suspend || record.Held() == api.HoldRollback || record.Terminating()
	if !pinned && record.Source != nil && (!record.Source.HandWritten() || !record.Recorded(latest)) {
		source = record.Source
	}
	if named := latest != nil && latest.Spec.Snapshot != nil && latest.Spec.Snapshot.Package.Variant != ""; !pinned && (spec.Variant != "" || named) {
		variant = cmp.Or(spec.Variant, api.DefaultVariant)
	}
	installed, err := installedAs(record, source, variant)
	switch {
	case installed.Fixed != resolve.NotFixed:
	case p.handWritten[record.Name] != nil:
		installed.Fixed = resolve.FixedHandWritten
	case fromElsewhere(source) && spec.Repository == "":
		installed.Fixed = resolve.FixedOrigin
	}
	return installed, err == nil, err
}

// problem wants every Package. It also finds which of the deleted ones can go.
func (p *pass) problem(ctx context.Context) resolve.Problem {
	problem := resolve.Problem{ServedAPIs: p.state.ServedAPIs, HandWritten: map[string]resolve.Candidate{}, NoNew: true, MayPull: map[string]bool{}}
	for name, source := range p.handWritten {
		var err error
		if problem.HandWritten[name], err = shadowing(source); err != nil {
			p.blocked[name] = err
		}
	}
	for _, record := range p.state.Installed() {
		pkg := record.Package
		installed, runs, err := p.intended(record)
		if runs {
			problem.Installed = append(problem.Installed, installed)
		}
		if err = errors.Join(err, pkg.Spec.Validate()); err != nil {
			p.blocked[record.Name] = err
		}
		if record.Terminating() || p.blocked[record.Name] != nil || runs && pkg.Spec.Suspend {
			continue
		}
		problem.MayPull[record.Name] = pkg.Spec.InstallRequirements
		want := resolve.Want{Name: record.Name, Repository: pkg.Spec.Repository, Ignore: pkg.Spec.IgnoreDependencies, Dependency: pkg.IsDependency() && runs}
		if !want.Dependency && record.Held() == "" {
			want.Constraint, want.Variant = pkg.Spec.Version, pkg.Spec.Variant
			if runs && installed.Fixed == resolve.NotFixed && p.mayMoveOn(ctx, record, installed) {
				want.Mode = resolve.Newest
			}
		}
		problem.Wants = append(problem.Wants, want)
	}
	p.findRemovable(problem.Installed)
	problem.Installed = slices.DeleteFunc(problem.Installed, func(i resolve.Installed) bool { return slices.Contains(p.removed, i.Name) })
	return problem
}

// mayMoveOn reports whether there is a newer version inside the constraint, which no plan has passed over.
func (p *pass) mayMoveOn(ctx context.Context, record *state.Record, installed resolve.Installed) bool {
	newest, found, _ := p.newestOffered(ctx, record.Package) // A repository that is down offers nothing new.
	return found && resolve.Compare(newest, installed.Candidate) > 0 && !p.choiceStands(ctx, record.Package, record.Source)
}

// findRemovable takes the deleted packages that nothing which stays requires, dependents first.
func (p *pass) findRemovable(installed []resolve.Installed) {
	if !slices.ContainsFunc(p.state.Installed(), (*state.Record).Terminating) {
		return
	}
	graph := resolve.Graph(installed, p.state.ServedAPIs)
	var names, order []string
	for _, choice := range slices.Backward(graph.Choices) {
		if !p.state.Record(choice.Name).Terminating() {
			continue
		}
		longer, err := resolve.Remove(installed, p.state.ServedAPIs, append(slices.Clone(names), choice.Name), false)
		if p.blocked[choice.Name] = err; err == nil {
			names, order = append(names, choice.Name), longer
		}
	}
	for _, record := range p.state.Installed() {
		if _, runs := graph.Choice(record.Name); record.Terminating() && !runs {
			order = append(order, record.Name)
			delete(p.blocked, record.Name)
		}
	}
	p.removed = order
}

// solve meets as many Packages as it can, and notes why it cannot meet the others.
func (p *pass) solve(ctx context.Context) (*resolve.Solution, error) {
	problem := p.problem(ctx)
	solution, failures, err := resolve.SolveEach(ctx, p.Sources, problem)
	if err != nil {
		return nil, err
	}
	for name, failure := range failures {
		p.blocked[name] = refusal(failure)
	}
	return p.patchDependencies(ctx, problem, solution), nil
}

// patchDependencies lets dependencies follow the constraints that were recorded for them. It is a
// step of its own, since those constraints must not hold their requirers back.
func (p *pass) patchDependencies(ctx context.Context, problem resolve.Problem, solution *resolve.Solution) *resolve.Solution {
	problem.Wants = slices.Clone(problem.Wants)
	patched := map[string]bool{}
	for _, installed := range problem.Installed {
		choice, _ := solution.Choice(installed.Name)
		if choice.Digest != installed.Digest {
			return solution // The pass after these moves gets to it.
		}
		if record := p.state.Record(installed.Name); installed.Dependency && installed.Fixed == resolve.NotFixed && p.mayMoveOn(ctx, record, installed) {
			patched[installed.Name] = true
		}
	}
	if len(patched) == 0 {
		return solution
	}
	for i, want := range problem.Wants {
		if problem.Wants[i].Mode = resolve.Keep; patched[want.Name] {
			problem.Wants[i].Mode, problem.Wants[i].Constraint = resolve.Newest, p.state.Record(want.Name).Package.Spec.Version
		}
	}
	further, failures, err := resolve.SolveEach(ctx, p.Sources, problem)
	if err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(failures)), func(name string) bool { return p.blocked[name] == nil }) {
		return solution
	}
	for i, choice := range further.Choices {
		if was, _ := solution.Choice(choice.Name); !patched[choice.Name] {
			further.Choices[i].HeldBack = was.HeldBack
		}
	}
	return further
}
