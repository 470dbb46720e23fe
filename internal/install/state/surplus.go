package state

import (
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
)

// Surplus lists the revisions to delete so that the package keeps to its limit. Tries that changed nothing in
// the end go first, so that failures never push out a revision to which one could roll back.
func (r *Record) Surplus() []*api.PackageRevision {
	excess := len(r.Revisions) - r.Package.Spec.HistoryLimit()
	if excess <= 0 {
		return nil
	}
	var surplus []*api.PackageRevision
	for i, revision := range r.Revisions {
		if len(surplus) < excess && r.wasInVain(i) && !r.Needs(revision) {
			surplus = append(surplus, revision)
		}
	}
	rest := slices.DeleteFunc(slices.Clone(r.Revisions), func(revision *api.PackageRevision) bool { return slices.Contains(surplus, revision) })
	return append(surplus, slices.DeleteFunc(rest[:excess-len(surplus)], r.Needs)...)
}

// wasInVain reports whether the revision at an index is a failure that was undone or repeated, or the undoing of one.
// The newest revision never is.
func (r *Record) wasInVain(i int) bool {
	if i == len(r.Revisions)-1 {
		return false
	}
	revision, next := r.Revisions[i], r.Revisions[i+1]
	if isAutomaticRollback(revision) {
		isRestored := func(later *api.PackageRevision) bool { return later.Spec.RestoredFrom == revision.Spec.Revision }
		return r.Revision(revision.Spec.RestoredFrom) != nil && !slices.ContainsFunc(r.Revisions[i:], isRestored)
	}
	return !revision.Good() && (revision.Spec.RollbackSafe || VersionOf(next) == VersionOf(revision))
}

func isAutomaticRollback(revision *api.PackageRevision) bool {
	return revision.Spec.RestoredFrom != 0 && !Requested(revision)
}

// Origin is the revision that an automatic rollback is a copy of, if that is still on record, and else the revision itself.
func (r *Record) Origin(revision *api.PackageRevision) *api.PackageRevision {
	if origin := r.Revision(revision.Spec.RestoredFrom); origin != nil && isAutomaticRollback(revision) {
		return origin
	}
	return revision
}
