package intent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Rollback asks for an earlier revision of a package.
type Rollback struct {
	Name string
	// To is the revision's number, or 0 for the previous good one.
	To int64
	// Force leaves a version that is not rollback-safe, and breaks dependents.
	Force bool
	// Disposal says what becomes of the data that the revision does not have.
	Disposal api.Disposal
	// Options hold for this run.
	Options api.RunOptions
}

// FromRollback moves the packages that a revision needs at other versions, restores the revision, and then
// updates the packages whose passed values change with it. The package itself needs no repository.
func FromRollback(ctx context.Context, in Input, rollback Rollback) (*Set, error) {
	record, err := in.State.Find(rollback.Name)
	if err = cmp.Or(CheckCRDsStay(in.State), err); err != nil {
		return nil, err
	}
	revision, err := rollbackTarget(record, rollback.To)
	if err != nil {
		return nil, err
	}
	if state.Partial(revision) {
		return nil, hint.With(fmt.Errorf("revision %d of %s was deleted, and only its version is known", revision.Spec.Revision, record.Name),
			"install that version again with `kubepkg install %s@%s`", record.Name, revision.Spec.Version)
	}
	restored, err := subject{record: record, source: record.SourceOf(revision), variant: state.VariantOf(revision)}.describe()
	if err != nil {
		return nil, err
	}
	installed, err := running(in.State)
	if err != nil {
		return nil, err
	}
	// If the members cannot be moved, the package can still be forced back alone.
	members, unmoved := memberIntents(ctx, in, restored, installed)
	if installed, err = withMembers(installed, members); err != nil {
		return nil, err
	}
	if risks := rollbackRisks(in.State, revision, restored, installed, members); len(risks) > 0 && !rollback.Force {
		return nil, hint.With(errors.Join(risks...), "pass --force to roll back anyway")
	}
	installed[slices.IndexFunc(installed, func(i resolve.Installed) bool { return i.Name == record.Name })] = restored
	graph := resolve.Graph(installed, in.State.ServedAPIs)

	choice, _ := graph.Choice(record.Name)
	restore, err := restoreIntent(record, revision, choice)
	if err != nil {
		return nil, err
	}
	for _, member := range members {
		restore.After = append(restore.After, member.Package)
	}
	if unmoved != nil {
		restore.Warnf("the packages that it needs stay as they are: %v", unmoved)
	}
	others, _, err := (&demand{Input: in, handWritten: handWrittenSources(in.State)}).intents(ctx, without(graph, append(restore.After, record.Name)))
	if err != nil {
		return nil, err
	}
	for i := range others {
		others[i].After = append(slices.Clip(others[i].After), record.Name)
	}
	set := &Set{State: in.State, Settings: in.State.Settings, Intents: slices.Concat(members, []Intent{restore}, others)}
	isNamed := func(pkg string) bool { return pkg == record.Name }
	set.dispose(rollback.Disposal, isNamed)
	set.passOptions(rollback.Options, isNamed)
	set.noteSettings()
	return set, nil
}

// without leaves some packages out of a solution.
func without(solution *resolve.Solution, names []string) *resolve.Solution {
	named := func(choice resolve.Choice) bool { return slices.Contains(names, choice.Name) }
	return &resolve.Solution{Choices: slices.DeleteFunc(slices.Clone(solution.Choices), named)}
}

// restoreIntent brings back a revision on request, and holds the package there.
func restoreIntent(record *state.Record, revision *api.PackageRevision, choice resolve.Choice) (Intent, error) {
	restored, pkg := record.SourceOf(revision), packageOf(record)
	setRollbackTo(pkg, revision.Spec.Revision)
	hold := rollbackHold(record, &restored.Spec)
	hold.Revision, hold.Retry = revision.Spec.Revision, pkg.Annotations[api.AnnotationRetry]
	return Intent{
		Package: record.Name, Op: Restore, Record: record, Restores: revision,
		Target: &Target{Package: pkg, Source: cmp.Or(record.Source, restored), Variant: choice.Variant, Passed: PassedValues(choice)},
		Reason: fmt.Sprintf("back to revision %d", revision.Spec.Revision),
	}, pkg.PlaceHold(hold)
}

func setRollbackTo(pkg *api.Package, revision int64) {
	metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationRollbackTo, strconv.FormatInt(revision, 10))
}

// rollbackTo is the revision that a Package's annotation asks for, or 0 if it holds no number.
func rollbackTo(pkg *api.Package) int64 {
	number, _ := strconv.ParseInt(pkg.Annotations[api.AnnotationRollbackTo], 10, 64)
	return number
}

func rollbackTarget(record *state.Record, number int64) (*api.PackageRevision, error) {
	name := record.Name
	switch {
	case record.Terminating():
		return nil, beingRemoved(name)
	case record.Package.Spec.Suspend:
		return nil, hint.With(fmt.Errorf("%s is suspended", name), "unset spec.suspend in its Package first")
	}
	// If an earlier rollback was interrupted, this one finishes it rather than going further back.
	if number = cmp.Or(number, rollbackTo(record.Package)); number == 0 {
		return record.Previous()
	}
	const seeHistory = "see `kubepkg history %s`"
	revision := record.Revision(number)
	switch {
	case revision == nil:
		return nil, hint.With(fmt.Errorf("%s has no revision %d", name, number), seeHistory, name)
	case !revision.Good():
		return nil, hint.With(fmt.Errorf("revision %d of %s was never applied in full", number, name), seeHistory, name)
	}
	return revision, nil
}

func rollbackRisks(observed *state.State, to *api.PackageRevision, restored resolve.Installed, installed []resolve.Installed, members []Intent) []error {
	var risks []error
	if unsafe := observed.Record(restored.Name).UnsafeSince(to); unsafe != nil {
		risks = append(risks, unsafeError(restored.Name, unsafe))
	}
	for _, member := range members {
		if unsafe := member.UnsafeDowngrade(); unsafe != nil {
			risks = append(risks, unsafeError(member.Package, unsafe))
		}
	}
	for _, breakage := range resolve.Breaks(installed, observed.ServedAPIs, restored.Candidate, restored.Variant) {
		harm := "would break " + breakage.Package
		if breakage.Package == restored.Name {
			harm = "does not fit what is installed now"
		}
		risks = append(risks, fmt.Errorf("the rollback %s: %s", harm, breakage.Reason))
	}
	return risks
}

// rollbackRule has the ways in which a request and the operator differ over a package that was rolled back.
type rollbackRule struct {
	// retriesFailures lets only a requested rollback stand. After an automatic one, the failed upgrade is tried again.
	retriesFailures bool
	// survivesEdits lets a rollback stand although the Package has changed since, as long as the values
	// passed to it have not. A request that is about another package must not upgrade this one.
	survivesEdits bool
}

var (
	rollbackOfRequest  = rollbackRule{survivesEdits: true}
	rollbackOfOperator = rollbackRule{retriesFailures: true}
)

// stands reports whether the newest revision is a rollback that answers a Package together with the
// stored PackageSource. Applying those would bring back what was undone.
func (r rollbackRule) stands(record *state.Record, pkg *api.Package, target *Target) bool {
	latest := record.Latest()
	if latest == nil || latest.Spec.RestoredFrom == 0 || r.retriesFailures && !state.Requested(latest) {
		return false
	}
	stored := Target{Package: pkg, Source: cmp.Or(record.Source, target.Source), Passed: target.Passed}
	// New passed values wait for the end of a hold if they would bring back the Package's own.
	if stored.Desired() == state.Desired(latest) || record.HeldAtRollback() && record.ValuesUndone() {
		return true
	}
	samePassed := latest.Spec.Snapshot != nil && api.EqualJSON(latest.Spec.Snapshot.Passed, target.Passed)
	return samePassed && (r.survivesEdits || record.HeldAtRollback())
}
