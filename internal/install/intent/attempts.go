package intent

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// attempt is an upgrade that the operator has begun by itself, and that has not succeeded.
//
// Until a revision of it is under way or has failed for good, the package counts as running what it ran before, and
// each pass chooses the upgrade anew. So a version that is withdrawn, or a window that closes, ends the tries.
type attempt struct {
	api.AutoUpgrade
	record *state.Record
}

// attemptOf returns nil if there is none, or if a person has since asked for something that rules out the old version.
func attemptOf(record *state.Record) *attempt {
	if record.Package == nil || record.LastGood() == nil {
		return nil
	}
	noted, good := record.Package.AutoUpgrade(), VersionOf(record.SourceOf(record.LastGood()))
	if noted == nil {
		return nil
	}
	a := &attempt{AutoUpgrade: *noted, record: record}
	if retry := record.Package.Annotations[api.AnnotationRetry]; retry != a.Retry {
		a.Failures, a.Retry = 0, retry
	}
	if resolve.Compare(good, a.version()) >= 0 || !admits(wantOf(record.Package, !record.Package.IsDependency()), good) {
		return nil
	}
	return a
}

func (a *attempt) version() resolve.Candidate {
	return resolve.Candidate{Version: a.Version, Build: a.Build}
}

// aimsAt is false for a nil attempt.
func (a *attempt) aimsAt(source *api.PackageSource) bool {
	return a != nil && source != nil && resolve.Compare(VersionOf(source), a.version()) == 0
}

// covers reports whether a version lies above the one that runs, and is no newer than the attempt's.
func (a *attempt) covers(version, runs resolve.Candidate) bool {
	return resolve.Compare(version, runs) > 0 && resolve.Compare(version, a.version()) <= 0
}

func (a *attempt) exhausted() bool {
	return a != nil && a.Failures >= a.record.Package.Spec.MaxAttempts()
}

// betweenTries reports whether the stored source is the attempt's, while the old version runs in full.
func (a *attempt) betweenTries() bool {
	return a != nil && a.aimsAt(a.record.Source) && a.record.Classify().Good()
}

// yieldsToEdit reports whether the Package has changed since the last try. That change is applied to the old version first.
func (a *attempt) yieldsToEdit() bool {
	if a == nil || a.aimsAt(a.record.Running()) {
		return false
	}
	spec, snapshot := &a.record.Package.Spec, a.record.LastGood().Spec.Snapshot
	return a.Spec != state.Fingerprint(spec) && (snapshot == nil || !api.EqualJSON(&snapshot.Package, spec))
}

// noteAttempt keeps the note on an intent's Package true. begins says that the operator has just chosen the target by itself.
func noteAttempt(ctx context.Context, catalog Catalog, next *Intent, begins bool) {
	record, pkg, source := next.Record, next.Target.Package, next.Target.Source
	a := attemptOf(record)
	switch {
	case begins:
		if !a.aimsAt(source) {
			a = &attempt{record: record, AutoUpgrade: api.AutoUpgrade{Version: source.Spec.Version, Build: source.Spec.Build, Retry: pkg.Annotations[api.AnnotationRetry]}}
		}
		a.Spec = state.Fingerprint(&pkg.Spec)
	case a == nil, a.aimsAt(source) && record.Classify().Good():
		// In the second case a package that a person asked for needs that version now.
		delete(pkg.Annotations, api.AnnotationAutoUpgrade)
		return
	}
	metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationAutoUpgrade, api.AnnotationText(a.AutoUpgrade))
	next.Automatic = a.aimsAt(source)
	standing := record.Classify()
	failed := (standing == state.Failed || standing == state.RollbackFailed) && state.Desired(record.Latest()) == next.Target.Desired()
	next.GivenUp = next.Automatic && next.Op == Apply && failed && (a.exhausted() || isWithdrawn(ctx, catalog, pkg, a.version()))
}

// isWithdrawn reports whether a package's repository answers, and no longer offers a version.
func isWithdrawn(ctx context.Context, catalog Catalog, pkg *api.Package, version resolve.Candidate) bool {
	offer, err := catalog.Versions(ctx, pkg.Name, pkg.Spec.Repository)
	return err == nil && !slices.ContainsFunc(offer.Candidates, func(offered resolve.Candidate) bool {
		return resolve.Compare(offered, version) == 0 && offered.Withdrawn == ""
	})
}
