package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Record is all that a cluster has of one package. Its objects are shared: copy before changing.
type Record struct {
	Name string
	// Package is nil if the package is not installed.
	Package *api.Package
	Source  *api.PackageSource
	// Revisions are oldest first.
	Revisions []*api.PackageRevision
	// Recovered numbers the revisions that the cluster has lost, or whose status it has lost. They are
	// among Revisions as they were, and a writer stores them again.
	Recovered []int64
	// Releases are the package's own. Uninstalled ones that have a history are among them.
	Releases []release.Summary
	// Unread are its namespaces whose releases the user may not read. Releases lacks those.
	Unread []string
	// Strays carry the package's label, but none of its objects names them.
	Strays []release.Summary
	// CRDDeleted says that the Package goes because its CRD is being deleted, which asks for no removal.
	CRDDeleted bool
}

// Latest is the newest revision, whatever became of it, or nil.
func (r *Record) Latest() *api.PackageRevision {
	if len(r.Revisions) == 0 {
		return nil
	}
	return r.Revisions[len(r.Revisions)-1]
}

// LastGood is the newest revision that was applied in full, or nil.
func (r *Record) LastGood() *api.PackageRevision {
	for _, revision := range slices.Backward(r.Revisions) {
		if revision.Good() {
			return revision
		}
	}
	return nil
}

// Revision finds a revision by its number, or returns nil.
func (r *Record) Revision(number int64) *api.PackageRevision {
	if i := slices.IndexFunc(r.Revisions, func(v *api.PackageRevision) bool { return v.Spec.Revision == number }); i >= 0 {
		return r.Revisions[i]
	}
	return nil
}

// Terminating reports whether the Package was deleted and waits to be cleaned up.
func (r *Record) Terminating() bool { return r.Package != nil && r.Package.DeletionTimestamp != nil }

// Ready is the Package's Ready condition, or nil.
func (r *Record) Ready() *metav1.Condition {
	if r.Package == nil {
		return nil
	}
	return meta.FindStatusCondition(r.Package.Status.Conditions, api.ConditionReady)
}

// Running is the source of what is on the cluster, or nil. That is the newest revision's even if it
// failed, since what it changed is still there. Before the first revision it is the intended one.
func (r *Record) Running() *api.PackageSource {
	if latest := r.Latest(); latest != nil {
		return r.SourceOf(latest)
	}
	if r.Package == nil || r.Source == nil || r.Source.HandWritten() {
		return nil
	}
	return r.Source
}

// RunningVariant is the variant that goes with Running.
func (r *Record) RunningVariant() string {
	if latest := r.Latest(); latest != nil {
		return VariantOf(latest)
	}
	if r.Package == nil {
		return api.DefaultVariant
	}
	return cmp.Or(r.Package.Spec.Variant, api.DefaultVariant)
}

// SourceOf is the source that a revision was made from. A revision of kubepkg 1.3 has no snapshot
// of it. The stored PackageSource is used if it has the same version, and else only the version is known.
func (r *Record) SourceOf(revision *api.PackageRevision) *api.PackageSource {
	source := &api.PackageSource{ObjectMeta: metav1.ObjectMeta{Name: r.Name}}
	if snapshot := revision.Spec.Snapshot; snapshot != nil {
		source.Spec, source.Annotations = snapshot.Source, maps.Clone(snapshot.SourceAnnotations)
		if snapshot.Repository != "" {
			source.Labels = map[string]string{api.LabelRepository: snapshot.Repository}
		}
		return source
	}
	if r.Source != nil {
		if r.Source.Spec.VersionOrUnversioned() == VersionOf(revision) {
			return r.Source
		}
		source.Labels = r.Source.Labels
	}
	if revision.Spec.Version != api.UnversionedVersion {
		source.Spec.Version = revision.Spec.Version
	}
	source.Spec.Variants = []api.Variant{{Name: VariantOf(revision)}}
	return source
}

// Recorded reports whether SourceOf gives all of a revision's source.
func (r *Record) Recorded(revision *api.PackageRevision) bool {
	return revision == nil || revision.Spec.Snapshot != nil || r.SourceOf(revision) == r.Source
}

// Previous is the revision that a rollback returns to unless told otherwise. Rollbacks in a row
// go further back each time.
func (r *Record) Previous() (*api.PackageRevision, error) {
	latest := r.Latest()
	switch {
	case latest == nil:
	case !latest.Good() && latest.Spec.RestoredFrom != 0 && r.Revision(latest.Spec.RestoredFrom) != nil:
		return r.Revision(latest.Spec.RestoredFrom), nil
	case !latest.Good():
		if good := r.LastGood(); good != nil {
			return good, nil
		}
	default:
		before := latest.Spec.Revision
		for at := latest; at != nil && at.Spec.RestoredFrom != 0 && at.Spec.RestoredFrom < before; at = r.Revision(before) {
			before = at.Spec.RestoredFrom
		}
		for _, revision := range slices.Backward(r.Revisions) {
			if revision.Good() && revision.Spec.Revision < before {
				return revision, nil
			}
		}
		if before != latest.Spec.Revision {
			return nil, hint.With(fmt.Errorf("%s is back at revision %d already, and has no earlier revision that was applied in full", r.Name, before),
				"name a revision of `kubepkg history %s` with --to", r.Name)
		}
	}
	return nil, hint.With(fmt.Errorf("%s has no earlier revision that was applied in full", r.Name), "see `kubepkg history %s`", r.Name)
}

// Failures counts the failed tries in a row at a desired digest, and gives the last of them.
func (r *Record) Failures(desired string) (count int, last *api.PackageRevision) {
	for _, revision := range slices.Backward(r.Revisions) {
		switch {
		case Desired(revision) != desired || Requested(revision):
			return 0, nil
		case revision.Spec.RestoredFrom != 0 || revision.Unfinished():
		case revision.Good():
			return 0, nil
		default:
			count, _ = strconv.Atoi(revision.Annotations[api.AnnotationAttempt])
			return max(count, 1), revision
		}
	}
	return 0, nil
}

// FirstTry is the oldest in the row of revisions that have aimed at the newest one's target, with their
// automatic rollbacks. A killed run leaves such a row.
func (r *Record) FirstTry() *api.PackageRevision {
	first := r.Latest()
	for _, revision := range slices.Backward(r.Revisions) {
		if revision.Good() || Desired(revision) != Desired(first) {
			break
		}
		first = revision
	}
	return first
}

// CreatedByFailure reports whether an object is no older than FirstTry, so that an automatic rollback may delete it.
func (r *Record) CreatedByFailure(live metav1.Object) bool {
	return !new(live.GetCreationTimestamp()).Before(&r.FirstTry().CreationTimestamp)
}

// Components gives the components of a revision as they were installed, by name. It is empty for
// a revision whose source is not on record.
func (r *Record) Components(revision *api.PackageRevision) map[string]*api.Component {
	source, pkg := &r.SourceOf(revision).Spec, &r.Package.Spec
	if revision.Spec.Snapshot != nil {
		pkg = &revision.Spec.Snapshot.Package
	}
	components := map[string]*api.Component{}
	for _, spec := range release.SpecsOf(r.Name, source, pkg, source.Variant(revision.Spec.Variant)) {
		components[spec.Component.Name] = &spec.Component
	}
	return components
}

// PinnedAsAnother reports whether the revisions on record know a chart's digest, but only as that of another version.
func (r *Record) PinnedAsAnother(chart api.Chart) bool {
	var versions []string
	for _, revision := range r.Revisions {
		for _, component := range r.Components(revision) {
			if was := component.Chart; was != nil && was.Digest == chart.Digest {
				versions = append(versions, was.Version)
			}
		}
	}
	return len(versions) > 0 && !slices.Contains(versions, chart.Version)
}

// UsesSecrets reports whether any revision on record took values from a Secret.
func (r *Record) UsesSecrets() bool {
	isSecret := func(ref api.ValuesReference) bool { return ref.Kind == "Secret" }
	for _, revision := range r.Revisions {
		if revision.Spec.Snapshot == nil {
			continue
		}
		for _, override := range revision.Spec.Snapshot.Package.Components {
			if slices.ContainsFunc(override.ValuesFrom, isSecret) {
				return true
			}
		}
	}
	return false
}

// Restorable lists the revisions of a release that the package could be rolled back to.
func (r *Record) Restorable(ref release.Ref) []int {
	var revisions []int
	for _, revision := range r.Revisions {
		if component := ComponentAt(revision, ref); component != nil && revision.Good() {
			revisions = append(revisions, revision.BackendRevision(component.Name))
		}
	}
	return revisions
}

// OpenRequest is the request of a CLI that the operator has not answered yet, or nil.
func (r *Record) OpenRequest() *api.Request {
	if r.Package == nil {
		return nil
	}
	return r.Package.OpenRequest()
}

// StoredContent are the digests of the local content and the decrypted values that the package's objects and its revisions name.
func (r *Record) StoredContent() (digests []string) {
	sources := []*api.PackageSource{r.Source}
	var overrides []api.ComponentOverride
	if r.Package != nil {
		overrides = slices.Collect(maps.Values(r.Package.Spec.Components))
	}
	for _, revision := range r.Revisions {
		if sources = append(sources, r.SourceOf(revision)); revision.Spec.Snapshot != nil {
			overrides = slices.AppendSeq(overrides, maps.Values(revision.Spec.Snapshot.Package.Components))
		}
	}
	for _, override := range overrides {
		for _, ref := range override.ValuesFrom {
			if digest := ref.StoredDigest(r.Name); digest != "" && !slices.Contains(digests, digest) {
				digests = append(digests, digest)
			}
		}
	}
	for _, source := range sources {
		if chart := source.OwnChart(); chart.IsStored() && !slices.Contains(digests, chart.Digest) {
			digests = append(digests, chart.Digest)
		}
	}
	return digests
}

// SkippedWaiting reports whether the last good revision did not wait for a component's objects.
func (r *Record) SkippedWaiting(component string) bool {
	good := r.LastGood()
	if good == nil || good.Spec.Snapshot == nil {
		return false
	}
	variant := good.Spec.Snapshot.Source.Variant(good.Spec.Variant)
	return variant != nil && variant.Component(component) != nil && good.Spec.Snapshot.Package.Override(variant, variant.Component(component)).Wait == api.WaitNever
}
