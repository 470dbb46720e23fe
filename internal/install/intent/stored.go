package intent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// StoredSet is what the stored Packages ask for. A package that cannot be met does not stop the others.
type StoredSet struct {
	Set
	// Blocked says why a package has no intent.
	Blocked map[string]error
	// Choices are the solver's, by package.
	Choices map[string]resolve.Choice
	// Notices tell a person that part of a Package is ignored.
	Notices []Notice
	// Next is when the next upgrade window opens, or the zero time.
	Next time.Time
}

// Notice is a message about a Package.
type Notice struct {
	Package *api.Package
	Message string
}

// FromStored works out what every package should be, by its Package alone. It is the operator's way in.
func FromStored(ctx context.Context, in Input) (*StoredSet, error) {
	handWritten := handWrittenSources(in.State)
	var solved storedSolution
	way, err := attain(ctx, in, func(in Input) (_ reached, err error) {
		solved, err = solveStored(ctx, in, handWritten)
		return solved.way, err
	})
	if err != nil {
		return nil, err
	}
	for name, denied := range way.denied {
		record := in.State.Record(name)
		if a := attemptOf(record); a.exhausted() {
			denied = solved.paces[name].waiting(record, a.version())
		}
		solved.waiting[name] = cmp.Or(solved.waiting[name], denied)
	}
	if way.route != nil {
		solved.takeFirstStep(way)
	}
	set := &StoredSet{Set: Set{State: in.State, Settings: in.State.Settings}, Blocked: solved.blocked, Choices: map[string]resolve.Choice{}}
	for _, choice := range solved.solution.Choices {
		set.Choices[choice.Name] = choice
		// A package that another one pulls in again has to finish going first.
		if set.Blocked[choice.Name] != nil || slices.Contains(solved.removed, choice.Name) {
			continue
		}
		next, notices, err := storedIntent(ctx, in, choice, handWritten[choice.Name], solved)
		if err != nil {
			set.Blocked[choice.Name] = err
			continue
		}
		set.Intents, set.Notices = append(set.Intents, next), append(set.Notices, notices...)
	}
	for _, pace := range solved.paces {
		if !pace.opens.IsZero() && (set.Next.IsZero() || pace.opens.Before(set.Next)) {
			set.Next = pace.opens
		}
	}
	set.Intents, err = withRemovals(in.State, set.Intents, solved.removed, func(string) string { return reasonDeleted })
	for i := range set.Intents {
		set.Intents[i].Unattended = true
	}
	set.noteSettings()
	return set, err
}

func storedIntent(ctx context.Context, in Input, choice resolve.Choice, handWritten *api.PackageSource, solved storedSolution) (Intent, []Notice, error) {
	record := in.State.Record(choice.Name)
	pkg := packageOf(record)
	if record.Package == nil || pkg.IsDependency() && record.Held() == "" && !pkg.Spec.Suspend {
		dependencyOfOperator.apply(pkg, record, choice)
	}
	if record.Held() == "" {
		delete(pkg.Annotations, api.AnnotationHold)
	}
	var notices []Notice
	if asked := pkg.Annotations[api.AnnotationRollbackTo]; asked != "" && !pkg.Spec.Suspend {
		if revision := record.Revision(rollbackTo(pkg)); revision != nil && revision.Good() && !state.Partial(revision) && !record.Terminating() {
			restore, err := restoreIntent(record, revision, choice)
			// A rollback waits only for the members that a CLI's plan has put before it.
			restore.After = slices.DeleteFunc(slices.Clone(choice.After), func(name string) bool { return in.State.Record(name).OpenRequest() == nil })
			return restore, nil, err
		}
		notices = []Notice{{record.Package, fmt.Sprintf("cannot roll back to %q: it is not the number of a revision that was applied in full", asked)}}
		delete(pkg.Annotations, api.AnnotationRollbackTo)
	}
	source, err := sourceOf(ctx, in, choice, handWritten, pkg.Spec.Repository)
	if err != nil {
		return Intent{}, nil, err
	}
	next := resume(Intent{
		Package: choice.Name, Op: Apply, Record: record, After: choice.After, HeldBack: choice.HeldBack, Waiting: solved.waiting[choice.Name],
		Target: &Target{Package: pkg, Source: source, Variant: choice.Variant, Passed: PassedValues(choice)},
	})
	if sourceIsLost(record) {
		// A repository that is down offers nothing to pass over.
		_ = notePassedOver(ctx, in.Catalog, record, next.Target)
	}
	noteAttempt(ctx, in.Catalog, &next, solved.begun[choice.Name])
	if next.GivenUp {
		next.Waiting = status.Waiting{Reason: api.ReasonAttemptsExhausted, Message: fmt.Sprintf(
			"%s is not tried again until a newer version comes or the Package changes; go back with `kubepkg rollback %s --force`", source.Spec.Version, record.Name)}
	}
	if approvalIsSpent(record, next) {
		delete(pkg.Annotations, api.AnnotationApproved)
	}
	return next, notices, next.checkDowngrade(solved.paces[choice.Name].set)
}

// approvalIsSpent reports whether a package runs the version that was approved, or a later one, with no build of it to come.
func approvalIsSpent(record *state.Record, next Intent) bool {
	approved := resolve.Candidate{Version: next.Target.Package.Annotations[api.AnnotationApproved]}
	if approved.Version == "" || record.LastGood() == nil || record.OpenRequest() != nil {
		return false
	}
	runs := VersionOf(record.SourceOf(record.LastGood()))
	buildToCome := resolve.Compare(resolve.Candidate{Version: next.Waiting.Version}, approved) == 0 || resolve.Compare(VersionOf(next.Target.Source), runs) > 0
	return resolve.Compare(runs, approved) >= 0 && !buildToCome
}

// resume turns an Apply into what the revisions show was decided before: to stay rolled back, or to
// finish a rollback that a dead writer began or never got to.
func resume(next Intent) Intent {
	record, target, latest := next.Record, next.Target, next.Record.Latest()
	standing, stored := record.Classify(), cmp.Or(record.Source, target.Source)
	// kubepkg 1.3 placed no hold, and its rollbacks last until a new version comes.
	released := record.Held() == "" && !api.EqualJSON(&stored.Spec, &target.Source.Spec)
	stays := !released && rollbackOfOperator.stands(record, target.Package, target)
	switch {
	case target.Package.Spec.Suspend, onlyVersionKnown(record, target.Source), stays && standing.RolledBack() && !mendsItself(record):
		next.Op, target.Source = Leave, stored
	case stays && standing == state.RollingBack && record.Revision(latest.Spec.RestoredFrom) != nil:
		next.Op, next.Restores, target.Source = Restore, record.Revision(latest.Spec.RestoredFrom), stored
		setRollbackTo(target.Package, latest.Spec.RestoredFrom)
	case owesAutomaticRollback(record) && state.Desired(latest) == target.Desired():
		next.Op, next.Restores = Restore, record.LastGood()
	}
	return next
}

// owesAutomaticRollback reports whether the rollback of a failed upgrade is unfinished, or was never begun.
func owesAutomaticRollback(record *state.Record) bool {
	switch record.Classify() {
	case state.RollingBack:
		return record.LastGood() != nil
	case state.Failed:
		should, _ := record.ShouldRollBack()
		return should
	}
	return false
}
