package install

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// staysRestored reports whether a rolled-back package is left so. Converging it would bring back what was undone.
func (p *planner) staysRestored(change *Change, choice resolve.Choice) bool {
	record, target := change.Record, change.Target
	latest := record.Latest()
	if latest == nil {
		return false
	}
	digest, _ := api.SpecDigest(&record.Running().Spec)
	switch {
	case digest != choice.Digest || choice.Variant != record.RunningVariant():
		return false
	case !record.Recorded(latest):
		return true
	case !record.Restored() || p.liftsHold(record):
		return false
	case p.wants[record.Name] != nil && (record.Held() == "" || !sameJSON(&target.Package.Spec, &record.Package.Spec)):
		return false
	}
	stored := Target{Package: record.Package, Source: cmp.Or(record.Source, target.Source), Passed: target.Passed}
	return stored.Desired() == state.Desired(latest) || latest.Spec.Snapshot != nil && sameJSON(latest.Spec.Snapshot.Passed, target.Passed)
}

// settleHold places, renews or lifts the hold.
func (p *planner) settleHold(change *Change) error {
	record, pkg, source := change.Record, change.Target.Package, &change.Target.Source.Spec
	held := record.Held()
	delete(pkg.Annotations, api.AnnotationRollbackTo)
	if latest := record.Latest(); latest != nil && state.Requested(latest) && change.Target.Desired() == state.Desired(latest) && change.move != moveLeave {
		// The rollback answers this very digest, so the operator would see nothing to do.
		metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationRetry, fmt.Sprintf("after revision %d", latest.Spec.Revision))
	}
	switch {
	case p.request.Lock != nil:
		return pkg.SetHold(api.HoldLock, source)
	case held == "" || p.liftsHold(record):
	case pkg.Hold() != nil:
		return nil
	case !resolve.Admits(pkg.Spec.Version, source.Version) || p.wants[record.Name] == nil:
		// Without the hold, setting a value would end in an upgrade.
		return pkg.SetHold(held, source)
	}
	delete(pkg.Annotations, api.AnnotationHold)
	return nil
}
