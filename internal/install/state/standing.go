package state

import "fmt"

// Standing is where a package's newest revision leaves it.
type Standing int

// The standings of a package.
const (
	// NeverApplied has no revision.
	NeverApplied Standing = iota
	// Applying is an install or an upgrade that is under way, or was interrupted.
	Applying
	Applied
	// Failed is an install or an upgrade that failed and has not been rolled back.
	Failed
	// RollingBack is a rollback that is under way, or was interrupted.
	RollingBack
	RolledBackOnRequest
	RolledBackAfterFailure
	RollbackFailed
)

// Classify names the package's standing.
func (r *Record) Classify() Standing {
	latest := r.Latest()
	if latest == nil {
		return NeverApplied
	}
	rollback := latest.Spec.RestoredFrom != 0
	switch {
	case !rollback && latest.Unfinished():
		return Applying
	case !rollback && latest.Good():
		return Applied
	case !rollback:
		return Failed
	case latest.Unfinished():
		return RollingBack
	case !latest.Good():
		return RollbackFailed
	case Requested(latest):
		return RolledBackOnRequest
	}
	return RolledBackAfterFailure
}

// RolledBack reports whether a rollback has finished, asked for or not.
func (s Standing) RolledBack() bool { return s == RolledBackOnRequest || s == RolledBackAfterFailure }

// Good reports whether the newest revision was applied in full.
func (s Standing) Good() bool { return s == Applied || s.RolledBack() }

// UpToDate reports whether the newest revision has applied a desired digest and variant in full, and its releases are still as it left them.
func (r *Record) UpToDate(desired, variant string) bool {
	return r.Classify() == Applied && r.aimsAt(desired, variant) && len(r.Diverged()) == 0
}

// Resumes reports whether the newest revision is an unfinished attempt at a desired digest and variant.
func (r *Record) Resumes(desired, variant string) bool {
	return r.Classify() == Applying && r.aimsAt(desired, variant)
}

func (r *Record) aimsAt(desired, variant string) bool {
	return Desired(r.Latest()) == desired && VariantOf(r.Latest()) == variant
}

// ShouldRollBack reports whether a failure of the newest revision is undone, and else why it is not.
func (r *Record) ShouldRollBack() (should bool, whyNot string) {
	switch failed := r.Latest(); {
	case r.LastGood() == nil:
		return false, "there is no earlier revision"
	case !r.Package.Spec.Atomic():
		return false, "its Package sets upgrade.atomic to false"
	case !failed.Spec.RollbackSafe && r.SourceOf(failed).OwnChart() != nil:
		was := r.SourceOf(r.LastGood()).OwnChart()
		if onlyValuesChanged := was != nil && was.Digest == r.SourceOf(failed).OwnChart().Digest; !onlyValuesChanged || r.UnsafeSince(r.LastGood()) != nil {
			return false, "its chart has changed, and was not given with --rollback-safe"
		}
	case !failed.Spec.RollbackSafe:
		return false, failed.Spec.Version + " is not marked rollback-safe (rollback.safe in its PackageSource)"
	}
	whyNot = r.NoWayBack()
	return whyNot == "", whyNot
}

// NoWayBack says what in the package's history keeps a failure from being undone, or is "".
func (r *Record) NoWayBack() string {
	good := r.LastGood()
	if unsafe := r.UnsafeSince(good); unsafe != nil {
		return fmt.Sprintf("%s, which was tried since %s, is not marked rollback-safe", VersionOf(unsafe), VersionOf(good))
	}
	if good != nil && !CanRestore(good) {
		return fmt.Sprintf("revision %d does not record the Helm revisions to roll back to", good.Spec.Revision)
	}
	return ""
}
