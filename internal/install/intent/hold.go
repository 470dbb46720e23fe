package intent

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// liftsHold reports whether the request asks something new of a package, which frees it from the hold
// of a rollback or a lock file.
func (d *demand) liftsHold(record *state.Record) bool {
	want, locked := d.wants[record.Name], d.request.Lock.find(record.Name)
	switch {
	case locked != nil && (record.Held() != api.HoldRollback || locked.Digest != record.AskedSource()):
		return true
	case record.Package == nil:
		return false
	case d.listed[record.Name] && state.Fingerprint(&d.handWritten[record.Name].Spec) != record.AskedSource():
		return true
	case want == nil:
		return false
	case want.manifest != nil:
		return !api.EqualJSON(&want.manifest.Spec, &record.Package.Spec)
	}
	return want.namesVersion()
}

// keepsRollback reports whether a rollback holds a package, and still does after the request.
func (d *demand) keepsRollback(record *state.Record) bool {
	return record.Held() == api.HoldRollback && !d.liftsHold(record)
}

// lockFor is the lock file that counts for a package, or nil. One that only repeats what was rolled back does not.
func (d *demand) lockFor(record *state.Record) *Lock {
	if d.request.Lock.find(record.Name) != nil && d.keepsRollback(record) {
		return nil
	}
	if lock := d.request.Lock; lock != nil && lock.Partial && d.wants[record.Name] == nil && !d.request.Manifests.Holds(record) {
		return nil
	}
	return d.request.Lock
}

// baseSpec is the spec that a request edits. If it names a package that a rollback holds, that has the
// values which run, and not those which were rolled back.
func (d *demand) baseSpec(record *state.Record) api.PackageSpec {
	spec, latest, want := *record.Package.Spec.DeepCopy(), record.Latest(), d.wants[record.Name]
	named := want != nil && want.manifest == nil
	if named && d.keepsRollback(record) && record.ValuesUndone() && state.Requested(latest) && latest.Spec.Snapshot != nil {
		spec.Components = latest.Spec.Snapshot.Package.DeepCopy().Components
	}
	return spec
}

// staysRolledBack reports whether the request leaves a package at the revision that a rollback brought back.
func (d *demand) staysRolledBack(record *state.Record, choice resolve.Choice, target *Target) bool {
	if record.Latest() == nil || !isChosen(record.Running(), choice) || choice.Variant != record.RunningVariant() {
		return false
	}
	if !record.Classify().RolledBack() || d.liftsHold(record) || mendsItself(record) {
		return false
	}
	if want := d.wants[record.Name]; want != nil && d.asksMoreThanTheHold(want, record, &target.Package.Spec) {
		return false
	}
	return rollbackOfRequest.stands(record, record.Package, target)
}

// asksMoreThanTheHold reports whether a want needs a new revision of a package that was rolled back.
func (d *demand) asksMoreThanTheHold(want *Want, record *state.Record, wanted *api.PackageSpec) bool {
	switch {
	case record.Held() == "", d.request.Options.Rerender, !api.EqualJSON(wanted, new(d.baseSpec(record))):
		return true
	case want.Values != nil && !api.EqualJSON(wanted, &record.Package.Spec):
		return true
	}
	return want.manifest == nil && len(record.Diverged()) > 0
}

// mendsItself reports whether a held package has lost a release that its Package can bring back as it ran.
func mendsItself(record *state.Record) bool {
	return record.Held() != "" && len(record.Diverged()) > 0 && !record.ValuesUndone()
}

// updateHold places, renews or lifts the hold in an intent's Package.
func (d *demand) updateHold(next *Intent) error {
	record, pkg, source := next.Record, next.Target.Package, &next.Target.Source.Spec
	delete(pkg.Annotations, api.AnnotationRollbackTo)
	if latest := record.Latest(); next.Op != Leave && latest != nil && state.Requested(latest) && next.Target.Desired() == state.Desired(latest) {
		// The rollback answers this very digest, so without a change to it the operator would see nothing to do.
		metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationRetry, fmt.Sprintf("after revision %d", latest.Spec.Revision))
	}
	switch held := record.Held(); {
	case d.lockFor(record) != nil:
		return pkg.SetHold(api.HoldLock, source)
	case held == "" || d.liftsHold(record):
	case pkg.Hold() != nil && (next.Op == Leave || record.Hold().Revision == 0):
		return nil
	case held == api.HoldRollback:
		// The version stays held, whatever else changes.
		return pkg.PlaceHold(rollbackHold(record, &record.Running().Spec))
	case !resolve.Admits(pkg.Spec.Version, source.Version) || d.wants[record.Name] == nil:
		// The spec has changed, which ends a hold. Without a new one, setting a value would lead to an upgrade.
		return pkg.SetHold(held, source)
	}
	delete(pkg.Annotations, api.AnnotationHold)
	return nil
}

// rollbackHold holds a package at the version of a source, and remembers what it was asked to run instead.
func rollbackHold(record *state.Record, at *api.PackageSourceSpec) api.Hold {
	return api.Hold{By: api.HoldRollback, Version: at.VersionOrUnversioned(), Build: at.Build, Source: record.AskedSource()}
}

// checkHold refuses a want that asks by name to move a package which a person holds.
func (w *Want) checkHold(record *state.Record) error {
	running := record.Running()
	if running == nil || record.Package == nil || !record.Package.IsHeld() {
		return nil
	}
	if w.Mode == resolve.Keep && !w.NewContent && resolve.Admits(w.Constraint, running.Spec.Version) {
		return nil
	}
	return hint.With(fmt.Errorf("%s is held at %s", w.Name, running.Spec.VersionOrUnversioned()), "lift the hold with `kubepkg unhold %s`", w.Name)
}
