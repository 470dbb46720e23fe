package statetest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// FailedAt is when every failed revision failed.
var FailedAt = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

// History builds the record of one package, step by step. Each method changes it and returns it.
type History struct {
	state.Record
	passed map[string]apiextensionsv1.JSON

	unread []string
}

// PackageEdit changes a Package.
type PackageEdit func(*api.Package)

// Declared is a Package that has never been applied.
func Declared(name string, edits ...PackageEdit) *History {
	pkg := &api.Package{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: 1, Finalizers: []string{api.FinalizerCleanup}}}
	return (&History{Record: state.Record{Name: name, Package: pkg}}).Edit(edits...)
}

// Installed is a package whose first revision applied a source.
func Installed(source *api.PackageSource, edits ...PackageEdit) *History {
	return Declared(source.Name, edits...).Try(source, api.PhaseApplied)
}

// SourceOnly is a PackageSource without a Package.
func SourceOnly(source *api.PackageSource) *History {
	return &History{Record: state.Record{Name: source.Name, Source: source}}
}

// Edit changes the Package.
func (h *History) Edit(edits ...PackageEdit) *History {
	for _, edit := range edits {
		edit(h.Package)
	}
	return h
}

// Passed gives the revisions that follow these JSON values, as passed to the package's component.
func (h *History) Passed(values string) *History {
	h.passed = map[string]apiextensionsv1.JSON{h.Name: {Raw: []byte(values)}}
	return h
}

// Try stores a source, and adds a revision of it that has reached a phase.
func (h *History) Try(source *api.PackageSource, phase api.Phase) *History {
	h.Source = source
	pkg, variant := h.Package.Spec.DeepCopy(), cmp.Or(h.Package.Spec.Variant, api.DefaultVariant)
	spec := api.PackageRevisionSpec{
		Package: h.Name, Version: source.Spec.Version, Variant: variant, RollbackSafe: source.Spec.RollbackSafe(),
		Snapshot: &api.Snapshot{
			Source: source.Spec, Package: *pkg, Passed: h.passed, Repository: source.Labels[api.LabelRepository], SourceAnnotations: source.Annotations,
		},
	}
	for _, placed := range release.SpecsOf(h.Name, &source.Spec, pkg, source.Spec.Variant(variant)) {
		spec.Components = append(spec.Components, api.RevisionComponent{
			Name: placed.Component.Name, ReleaseName: placed.Name, Namespace: placed.Namespace, DependsOn: placed.Component.Install.DependsOn,
		})
	}
	failures, _ := h.Failures(h.desired())
	return h.add(spec, phase, map[string]string{api.AnnotationAttempt: strconv.Itoa(failures + 1)})
}

// AutoRollback adds the rollback to the last good revision that follows a failure.
func (h *History) AutoRollback(phase api.Phase) *History {
	return h.add(restored(h.LastGood()), phase, map[string]string{})
}

// RollBack adds a requested rollback to a revision, and the hold that goes with it.
func (h *History) RollBack(to int64, phase api.Phase) *History {
	h.add(restored(h.Revision(to)), phase, map[string]string{api.AnnotationRollbackRequested: "true"})
	hold := api.Hold{By: api.HoldRollback, Version: h.Latest().Spec.Version, Source: h.AskedSource(), Revision: to}
	if err := h.Package.PlaceHold(hold); err != nil {
		panic(err)
	}
	return h
}

// Secured adds the annotations by which a writer guards the record against loss.
func (h *History) Secured() *History {
	for _, revision := range h.Revisions {
		revision.Annotations[api.AnnotationOutcome] = state.EncodeOutcome(revision.Status)
	}
	return h.Edit(Annotated(api.AnnotationApplied, state.EncodeApplied(h.LastGood())))
}

// Restored drops the statuses and the owners, as a backup does.
func (h *History) Restored() *History {
	for _, revision := range h.Revisions {
		revision.Status, revision.OwnerReferences = api.PackageRevisionStatus{}, nil
	}
	h.Package.Status = api.PackageStatus{}
	return h
}

// KeepRevisions deletes all but the oldest revisions.
func (h *History) KeepRevisions(count int) *History {
	h.Revisions = h.Revisions[:count]
	return h
}

// WithoutSource deletes the PackageSource.
func (h *History) WithoutSource() *History {
	h.Source = nil
	return h
}

// WithoutReleases deletes the releases.
func (h *History) WithoutReleases() *History {
	h.Releases = nil
	return h
}

// Unread is for a user who may not read the package's releases.
func (h *History) Unread() *History {
	for _, rel := range h.Releases {
		h.unread = append(h.unread, rel.Namespace)
	}
	return h.WithoutReleases()
}

// Hold holds the package at the version that runs.
func (h *History) Hold(by string) *History {
	if err := h.Package.SetHold(by, &h.Running().Spec); err != nil {
		panic(err)
	}
	return h
}

// Legacy takes from the revisions what kubepkg 1.3 did not record.
func (h *History) Legacy() *History {
	for _, revision := range h.Revisions {
		revision.Spec.Snapshot = nil
	}
	delete(h.Package.Annotations, api.AnnotationHold)
	return h
}

func restored(revision *api.PackageRevision) api.PackageRevisionSpec {
	spec := *revision.Spec.DeepCopy()
	spec.RestoredFrom = revision.Spec.Revision
	return spec
}

func (h *History) desired() string {
	digest, err := api.DesiredDigest(&h.Package.Spec, h.Package.Annotations[api.AnnotationRetry], &h.Source.Spec, h.passed)
	if err != nil {
		panic(err)
	}
	return digest
}

// add appends a revision. If it is good, each of its components gets a new revision of its release.
func (h *History) add(spec api.PackageRevisionSpec, phase api.Phase, annotations map[string]string) *History {
	spec.Revision = int64(len(h.Revisions) + 1)
	annotations[api.AnnotationDesiredDigest] = h.desired()
	revision := &api.PackageRevision{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", h.Name, spec.Revision), Annotations: annotations},
		Spec:       spec, Status: api.PackageRevisionStatus{Phase: phase},
	}
	revision.OwnerReferences = []metav1.OwnerReference{{Kind: "Package", UID: h.Package.UID, Controller: new(true)}}
	if phase == api.PhaseFailed {
		revision.Status.Message, annotations[api.AnnotationFailedAt] = "it crashed", FailedAt.Format(time.RFC3339)
	}
	if revision.Good() {
		for _, component := range spec.Components {
			deployed := h.deploy(state.RefOf(component))
			revision.Status.Components = append(revision.Status.Components, api.ComponentStatus{Name: component.Name, BackendRevision: deployed})
		}
	}
	h.Revisions = append(h.Revisions, revision)
	return h
}

func (h *History) deploy(ref release.Ref) int {
	i := slices.IndexFunc(h.Releases, func(rel release.Summary) bool { return rel.Ref == ref })
	if i < 0 {
		i, h.Releases = len(h.Releases), append(h.Releases, release.Summary{Ref: ref, Package: h.Name, Status: release.Deployed, Digest: "salt.hash"})
	}
	rel := &h.Releases[i]
	rel.Revision++
	rel.History, rel.LastGood = append(rel.History, rel.Revision), rel.Revision
	return rel.Revision
}

// State is a cluster with these packages.
func State(histories ...*History) *state.State {
	var objects state.Objects
	for _, h := range histories {
		if h.Package != nil {
			objects.Packages = append(objects.Packages, *h.Package)
		}
		if h.Source != nil {
			objects.Sources = append(objects.Sources, *h.Source)
		}
		for _, revision := range h.Revisions {
			objects.Revisions = append(objects.Revisions, *revision)
		}
		objects.Releases = append(objects.Releases, h.Releases...)
		objects.Unread = append(objects.Unread, h.unread...)
	}
	return state.New(objects)
}

// Constraint sets the Package's version.
func Constraint(constraint string) PackageEdit {
	return func(p *api.Package) { p.Spec.Version = constraint }
}

// Annotated sets an annotation.
func Annotated(key, value string) PackageEdit {
	return func(p *api.Package) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) }
}

// Owned gives the Package an owner of `apply -f`.
func Owned(owner string) PackageEdit {
	return func(p *api.Package) { metav1.SetMetaDataLabel(&p.ObjectMeta, api.LabelOwner, owner) }
}

// Overriding sets what the Package says about a component.
func Overriding(component string, override api.ComponentOverride) PackageEdit {
	return func(p *api.Package) { p.Spec.Components = map[string]api.ComponentOverride{component: override} }
}

// Dependency marks the package as installed only for others.
func Dependency(p *api.Package) { Annotated(api.AnnotationDependency, "required by another")(p) }

// Suspended suspends the package.
func Suspended(p *api.Package) { p.Spec.Suspend = true }

// Deleted leaves the Package terminating.
func Deleted(p *api.Package) { p.DeletionTimestamp = new(metav1.NewTime(FailedAt)) }

// NotAtomic keeps a failed upgrade from being rolled back.
func NotAtomic(p *api.Package) { p.Spec.Upgrade = &api.UpgradePolicy{Atomic: new(false)} }
