// Package journal keeps the record of what was done to a package: its revisions and its Package's status.
//
// What happened goes in, and is written to the cluster at once. A revision is created before any release
// is touched, and is marked Applied only after all are ready. So the newest revision always says what may
// be on the cluster, and a writer that dies leaves an unfinished one for the next to resume.
package journal

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// Journal writes the record of one package. Only AwaitAnnouncement and Record may be called from
// several goroutines, and only while no other method runs.
type Journal struct {
	store *store.Store
	// record is the Journal's own copy, which follows its writes.
	record       state.Record
	announcement *announcement
}

// Open starts from a package as it was observed, and its Package as it has been stored since.
func Open(on *store.Store, observed *state.Record, stored *api.Package) *Journal {
	j := &Journal{store: on, record: *observed}
	j.record.Package, j.record.Revisions = stored, slices.Clone(observed.Revisions)
	return j
}

// Record is the package with all that has been written so far. The caller must not change it.
func (j *Journal) Record() *state.Record { return &j.record }

// Begin makes a draft the newest revision. If that is an unfinished attempt at the same, it is resumed instead.
func (j *Journal) Begin(ctx context.Context, draft *api.PackageRevision) error {
	if err := j.secureRevisions(ctx); err != nil {
		return err
	}
	latest := j.record.Latest()
	if latest != nil && latest.Unfinished() {
		if sameAttempt(latest, draft) {
			return nil
		}
		if err := j.MarkFailed(ctx, "interrupted, and overtaken by another change", nil); err != nil {
			return err
		}
	}
	revision := draft.DeepCopy()
	revision.Spec.Revision = 1
	if latest != nil {
		revision.Spec.Revision += latest.Spec.Revision
	}
	revision.Name = fmt.Sprintf("%s-%d", j.record.Name, revision.Spec.Revision)
	revision.Labels = map[string]string{api.LabelPackage: j.record.Name}
	metav1.SetMetaDataAnnotation(&revision.ObjectMeta, api.AnnotationOutcome, state.EncodeOutcome(api.PackageRevisionStatus{Phase: api.PhaseApplying}))
	revision.OwnerReferences = []metav1.OwnerReference{j.store.OwnedBy(j.record.Package)}
	if err := j.store.Create(ctx, revision); err != nil {
		return err
	}
	j.record.Revisions = append(j.record.Revisions, revision)
	return nil
}

// HooksDone reports whether the newest revision's hooks have run, in this attempt or an interrupted one.
func (j *Journal) HooksDone() bool {
	return j.record.Latest().Annotations[api.AnnotationHooksDone] == "true"
}

// MarkHooksDone records that the newest revision's hooks have run.
func (j *Journal) MarkHooksDone(ctx context.Context) error {
	return j.annotate(ctx, map[string]string{api.AnnotationHooksDone: "true"})
}

// NoteLeftovers lists, on the newest revision, all that the package has left in place.
func (j *Journal) NoteLeftovers(ctx context.Context, leftovers []state.Leftover) error {
	if len(leftovers)+len(j.record.Leftovers()) == 0 || j.record.Latest() == nil {
		return nil
	}
	return j.annotate(ctx, map[string]string{api.AnnotationLeftovers: state.EncodeLeftovers(leftovers)})
}

// MarkApplied ends the newest revision well. reached has the release's revision of each component.
func (j *Journal) MarkApplied(ctx context.Context, message string, reached map[string]int) error {
	return j.end(ctx, j.ending(api.PhaseApplied, message, reached))
}

// MarkFailed ends the newest revision with a failure. reached has the components that did turn ready.
func (j *Journal) MarkFailed(ctx context.Context, message string, reached map[string]int) error {
	failed := j.ending(api.PhaseFailed, message, reached)
	notes := map[string]string{api.AnnotationFailedAt: time.Now().UTC().Format(time.RFC3339), api.AnnotationOutcome: state.EncodeOutcome(failed)}
	if err := j.annotate(ctx, notes); err != nil {
		return err
	}
	return j.end(ctx, failed)
}

// ending is the status that the newest revision ends with.
func (j *Journal) ending(phase api.Phase, message string, reached map[string]int) api.PackageRevisionStatus {
	var components []api.ComponentStatus
	for _, component := range j.record.Latest().Spec.Components {
		if at, ready := reached[component.Name]; ready {
			components = append(components, api.ComponentStatus{Name: component.Name, BackendRevision: at})
		}
	}
	return api.PackageRevisionStatus{Phase: phase, Message: status.Clip(message), Components: components}
}

func (j *Journal) end(ctx context.Context, ending api.PackageRevisionStatus) error {
	return j.setStatus(ctx, len(j.record.Revisions)-1, func(s *api.PackageRevisionStatus) { *s = ending })
}

// Supersede marks the earlier revisions that still say Applied.
func (j *Journal) Supersede(ctx context.Context) error {
	for i, revision := range j.record.Revisions[:len(j.record.Revisions)-1] {
		if revision.Status.Phase != api.PhaseApplied {
			continue
		}
		if err := j.setStatus(ctx, i, func(s *api.PackageRevisionStatus) { s.Phase = api.PhaseSuperseded }); err != nil {
			return err
		}
	}
	return nil
}

// Prune deletes the revisions beyond the Package's limit.
func (j *Journal) Prune(ctx context.Context) error {
	stored := j.record.StoredContent()
	for _, revision := range j.record.Surplus() {
		if err := j.store.Delete(ctx, revision); err != nil {
			return err
		}
		j.record.Revisions = slices.DeleteFunc(j.record.Revisions, func(r *api.PackageRevision) bool { return r == revision })
	}
	return j.pruneContent(ctx, stored)
}

// pruneContent deletes those of some stored charts and values that nothing names any more.
func (j *Journal) pruneContent(ctx context.Context, stored []string) error {
	left := j.record
	left.Source = nil
	if len(stored) == len(left.StoredContent()) {
		return nil
	}
	// A CLI may have asked for earlier content again while the operator was at work.
	left.Source, left.Package = &api.PackageSource{}, &api.Package{}
	for _, asked := range []client.Object{left.Source, left.Package} {
		if err := j.store.Client.Get(ctx, client.ObjectKey{Name: left.Name}, asked); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if unused := slices.DeleteFunc(stored, func(digest string) bool { return slices.Contains(left.StoredContent(), digest) }); len(unused) > 0 {
		return j.store.DeleteContent(ctx, left.Name, unused...)
	}
	return nil
}

// ClearAnnotations removes annotations from the Package that asked for the change. One whose value is
// no longer as in asked has been set again since, and stays.
func (j *Journal) ClearAnnotations(ctx context.Context, asked *api.Package, keys ...string) (err error) {
	j.record.Package, err = store.Update(ctx, j.store, j.record.Package, func(pkg *api.Package) {
		for _, key := range keys {
			if pkg.Annotations[key] == asked.Annotations[key] {
				delete(pkg.Annotations, key)
			}
		}
	})
	return err
}

// Forget deletes kubepkg's own objects for a package whose releases are gone. The finalizer goes last,
// so that an interrupted removal can still be found.
func (j *Journal) Forget(ctx context.Context) error {
	if len(j.record.StoredContent()) > 0 {
		if err := j.store.DeleteContent(ctx, j.record.Name); err != nil {
			return err
		}
	}
	// The newest revision goes last, because it says what the package needs.
	for _, revision := range j.record.Revisions {
		if err := j.store.Delete(ctx, revision); err != nil {
			return err
		}
	}
	if source := j.record.Source; source != nil && !source.HandWritten() {
		if err := j.store.Delete(ctx, source); err != nil {
			return err
		}
	}
	_, err := store.Update(ctx, j.store, j.record.Package, func(pkg *api.Package) { controllerutil.RemoveFinalizer(pkg, api.FinalizerCleanup) })
	return client.IgnoreNotFound(err)
}

func (j *Journal) setStatus(ctx context.Context, index int, change func(*api.PackageRevisionStatus)) (err error) {
	j.record.Revisions[index], err = store.UpdateStatus(ctx, j.store, j.record.Revisions[index], func(r *api.PackageRevision) { change(&r.Status) })
	return err
}

func (j *Journal) annotate(ctx context.Context, notes map[string]string) (err error) {
	last := len(j.record.Revisions) - 1
	j.record.Revisions[last], err = store.Update(ctx, j.store, j.record.Revisions[last], func(r *api.PackageRevision) {
		for key, value := range notes {
			metav1.SetMetaDataAnnotation(&r.ObjectMeta, key, value)
		}
	})
	return err
}
