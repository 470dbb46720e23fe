package status

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// Current is the Ready condition as it is now. The stored one says only what the last writer saw, and
// a restore drops it. releasesRead says that the record has the package's releases.
func Current(record *state.Record, releasesRead bool) metav1.Condition {
	stored := record.Ready()
	if record.Terminating() && (stored == nil || stored.Reason != api.ReasonTerminating) {
		return notReady(api.ReasonTerminating, fmt.Sprintf("`kubepkg remove %s` finishes the removal, and --keep-releases leaves it running", record.Name))
	}
	if packageChanged(record) {
		return notReady(api.ReasonProgressing, "its Package changed and is not applied yet")
	}
	current := ReadyCondition(record)
	// Without its releases, a package whose revisions were deleted cannot be told from one that never had any.
	outdated := stored != nil && stored.Status == metav1.ConditionTrue && !record.Classify().Good() && (releasesRead && len(record.Unread) == 0 || record.Latest() != nil)
	if stored != nil && !outdated {
		current = *stored
	}
	if diverged := Diverged(record); diverged != nil && releasesRead && current.Status == metav1.ConditionTrue {
		return *diverged
	}
	return current
}

// packageChanged reports whether a Package has a spec that no writer has answered yet.
func packageChanged(record *state.Record) bool {
	pkg, stored, latest := record.Package, record.Ready(), record.Latest()
	switch {
	case record.Terminating() || pkg.Spec.Suspend:
		return false
	case stored != nil && stored.ObservedGeneration <= pkg.Generation:
		return stored.ObservedGeneration != 0 && stored.ObservedGeneration < pkg.Generation
	}
	// A restore has dropped the status, or has started to count the generations anew.
	return record.Classify() == state.Applied && latest.Spec.Snapshot != nil && !api.EqualJSON(&latest.Spec.Snapshot.Package, &pkg.Spec)
}
