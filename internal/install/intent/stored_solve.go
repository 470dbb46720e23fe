package intent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// failureReasons give each kind of the solver's failures the reason of a Ready condition.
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

type storedSolution struct {
	upgrades
	way       reached
	installed []resolve.Installed
	paces     map[string]pace
	// removed are the deleted Packages that can go, in order.
	removed []string
	blocked map[string]error
}

// solveStored meets as many Packages as it can, and notes why it cannot meet the others.
func solveStored(ctx context.Context, in Input, handWritten map[string]*api.PackageSource) (storedSolution, error) {
	// The members of a requested rollback can move only if the solver sees what comes back. If that cannot be
	// met, the rollback was forced, and goes ahead alone.
	solved, err := solveAs(ctx, in, handWritten, restoredSubject)
	forced := func(record *state.Record) bool {
		return pendingRollback(record) != nil && solved.blocked[record.Name] != nil
	}
	if err == nil && slices.ContainsFunc(in.State.Installed(), forced) {
		return solveAs(ctx, in, handWritten, storedSubject)
	}
	return solved, err
}

func solveAs(ctx context.Context, in Input, handWritten map[string]*api.PackageSource, subjectOf func(*state.Record) subject) (storedSolution, error) {
	paces := pacesOf(in.State, in.Now)
	refusals := refusePins(ctx, in, paces)
	p, blocked := storedProblem(in, handWritten, subjectOf, paces)
	removed, needed, err := storedRemovals(in.State, p.Installed)
	if err != nil {
		return storedSolution{}, err
	}
	maps.Copy(blocked, needed)
	for _, name := range removed {
		delete(blocked, name)
	}
	p.Installed = slices.DeleteFunc(p.Installed, func(i resolve.Installed) bool { return slices.Contains(removed, i.Name) })

	catalog := withRecorded(in.Catalog, in.State, p)
	catalog.hidden = unapproved(p, paces)
	asked, failures, err := resolve.SolveEach(ctx, catalog, p)
	if err != nil {
		return storedSolution{}, err
	}
	for name, failure := range failures {
		blocked[name] = status.WithReason(cmp.Or(failureReasons[failure.Kind], api.ReasonInvalidConfiguration), failure)
	}
	u := &upgrader{Input: in, problem: p, offers: catalog, paces: paces, asked: asked, blocked: blocked}
	solved := storedSolution{upgrades: u.find(ctx), installed: p.Installed, paces: paces, removed: removed, blocked: blocked}
	for name, refusal := range refusals {
		// The hub learns of a newer version in the same breath.
		refusal.Version, refusal.Build = solved.waiting[name].Version, solved.waiting[name].Build
		solved.waiting[name] = refusal
	}
	solved.way = reached{goal: solved.solution, unmet: len(blocked)}
	err = solved.way.findRoute(ctx, withoutFailedSteps(catalog, in.State, p.Installed), p)
	return solved, err
}

// unapproved hides the newer versions besides the approved one, of each package whose Package does not ask for another.
func unapproved(p resolve.Problem, paces map[string]pace) map[string]func(resolve.Candidate) bool {
	hidden := map[string]func(resolve.Candidate) bool{}
	for _, installed := range p.Installed {
		if pace := paces[installed.Name]; pace.approved != "" && (installed.Dependency || resolve.Admits(installed.Constraint, installed.Version)) {
			hidden[installed.Name] = func(c resolve.Candidate) bool {
				return resolve.Compare(c, installed.Candidate) > 0 && !pace.approves(c)
			}
		}
	}
	return hidden
}

// storedRemovals orders the deleted Packages that can go. A version that is only asked for keeps none of them,
// since a CLI, which goes by what runs, has let them be deleted.
func storedRemovals(observed *state.State, stored []resolve.Installed) (removed []string, needed map[string]error, err error) {
	rule := removalRule{partial: true}
	if removed, needed, err = rule.order(observed, stored); err != nil || len(needed) == 0 {
		return removed, needed, err
	}
	asTheyRun, err := running(observed)
	if err != nil {
		return nil, nil, err
	}
	more, stillNeeded, err := rule.order(observed, asTheyRun)
	if slices.ContainsFunc(removed, func(name string) bool { return !slices.Contains(more, name) }) {
		return removed, needed, err
	}
	return more, stillNeeded, err
}

// storedProblem wants every Package that is valid, at its installed version if that will do. It returns what is wrong with the others.
func storedProblem(in Input, handWritten map[string]*api.PackageSource, subjectOf func(*state.Record) subject, paces map[string]pace) (resolve.Problem, map[string]error) {
	p := newProblem(in.State, handWritten)
	p.NoNew, p.MayPull = true, map[string]bool{}
	invalid := p.invalidSources
	for _, record := range in.State.Installed() {
		pkg, runs := record.Package, record.Running() != nil
		var installed resolve.Installed
		var err error
		if runs {
			installed, err = p.addInstalled(subjectOf(record))
		}
		if err = errors.Join(err, pkg.Spec.Validate()); err != nil {
			invalid[record.Name] = err
		}
		if record.Terminating() || invalid[record.Name] != nil || runs && pkg.Spec.Suspend {
			continue
		}
		dependency := pkg.IsDependency() && runs
		binding := !dependency && record.Held() == ""
		want := wantOf(pkg, binding)
		want.Dependency = dependency
		pace := paces[record.Name]
		if installed.Fixed == resolve.NotFixed && record.LastGood() != nil && admits(want, installed.Candidate) && !pace.set.pinsBelow(installed.Candidate) {
			installed.Fixed = pace.fixes(record.Name)
			p.Installed[len(p.Installed)-1] = installed
		}
		if installed.Fixed == resolve.NotFixed && handWritten[record.Name] == nil {
			want.Exact = cmp.Or(want.Exact, pace.set.exact())
		}
		p.Wants = append(p.Wants, want)
		p.MayPull[record.Name] = pkg.Spec.InstallRequirements
	}
	for _, name := range slices.Sorted(maps.Keys(paces)) {
		if exact := paces[name].set.exact(); exact != nil && in.State.Record(name).Package == nil {
			p.Wants = append(p.Wants, resolve.Want{Name: name, Dependency: true, Exact: exact})
		}
	}
	return p.Problem, invalid
}

// storedSubject describes a package by its stored objects, which may be ahead of what runs. A package
// that is suspended, rolled back or deleted is described by what runs.
func storedSubject(record *state.Record) subject {
	s := subject{record: record, source: record.Running(), variant: record.RunningVariant()}
	spec, latest := &record.Package.Spec, record.Latest()
	if spec.Suspend || record.Held() == api.HoldRollback || record.Terminating() {
		return s
	}
	if record.Source != nil && !attemptOf(record).betweenTries() && (!record.Source.HandWritten() || !record.Recorded(latest)) {
		s.source = record.Source
	}
	wasNamed := latest != nil && latest.Spec.Snapshot != nil && latest.Spec.Snapshot.Package.Variant != ""
	if spec.Variant != "" || wasNamed {
		s.variant = cmp.Or(spec.Variant, api.DefaultVariant)
	}
	return s
}

// restoredSubject is storedSubject once the rollbacks that a CLI has asked for are done.
func restoredSubject(record *state.Record) subject {
	if revision := pendingRollback(record); revision != nil {
		return subject{record: record, source: record.SourceOf(revision), variant: state.VariantOf(revision)}
	}
	return storedSubject(record)
}

// pendingRollback is the revision that a CLI has held a package at, while it is still to be brought back.
func pendingRollback(record *state.Record) *api.PackageRevision {
	hold := record.Hold()
	if hold == nil || hold.Revision != rollbackTo(record.Package) || record.Package.Spec.Suspend || record.Terminating() {
		return nil
	}
	return record.Revision(hold.Revision)
}
