package install

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// writesSource reports whether the target's source is the plan's to write. One written by hand is not.
func (t *Target) writesSource() bool { return t.OwnsSource || !t.Source.HandWritten() }

// intentDiffers reports whether a person would call the stored objects different from the target.
func (c *Change) intentDiffers() bool {
	stored, want := c.Record.Package, c.Target.Package
	if stored == nil || stored.IsDependency() != want.IsDependency() || !sameJSON(&stored.Spec, &want.Spec) {
		return true
	}
	return !sameMeta(stored.ObjectMeta, want.ObjectMeta, api.AnnotationDependency, api.AnnotationRequest) ||
		c.Target.writesSource() && sourceDiffers(c.Record.Source, c.Target.Source)
}

func sourceDiffers(stored, want *api.PackageSource) bool {
	return stored == nil || !sameJSON(&stored.Spec, &want.Spec) || !sameMeta(stored.ObjectMeta, want.ObjectMeta, api.AnnotationPassedOver)
}

// writeIntent stores what a plan wants, before any release is touched.
func (e *Engine) writeIntent(ctx context.Context, plan *Plan) error {
	if !plan.Settings.Equal(plan.State.Settings) {
		if err := e.Store.SaveSettings(ctx, plan.Settings); err != nil {
			return err
		}
	}
	if err := e.writeOthers(ctx, plan); err != nil {
		return err
	}
	if err := e.Sources.Remember(ctx); err != nil {
		return err
	}
	err := kube.Each(plan.Changes, func(_ int, change *Change) error {
		if change.Target == nil {
			return nil
		}
		return e.writeTarget(ctx, change)
	})
	if err != nil {
		return err
	}
	// One by one and in order, so that whatever a crash leaves terminating can be removed.
	for _, change := range plan.Changes {
		if change.move == moveRemove {
			if err := e.markForRemoval(ctx, change); err != nil {
				return err
			}
		}
	}
	return e.pruneOthers(ctx, &plan.Others)
}

// ask puts the request of a change that is handed to the operator on its Package.
func (c *Change) ask(pkg *api.Package) {
	if c.request != "" {
		pkg.SetRequest(c.request, c.timeout)
	}
}

func (e *Engine) markForRemoval(ctx context.Context, change *Change) error {
	pkg, err := store.Update(ctx, e.Store, change.Record.Package, func(p *api.Package) {
		if p.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(p, api.FinalizerCleanup)
		}
		change.ask(p)
	})
	if change.stored = pkg; err != nil || pkg.DeletionTimestamp != nil {
		return err
	}
	return e.Store.Delete(ctx, pkg)
}

func (e *Engine) writeTarget(ctx context.Context, change *Change) (err error) {
	want, observed := change.Target.Package, change.Record.Package
	if observed == nil {
		change.stored = want.DeepCopy()
		change.stored.Finalizers = []string{api.FinalizerCleanup}
		change.ask(change.stored)
		err = e.Store.Create(ctx, change.stored)
	} else {
		change.stored, err = store.Update(ctx, e.Store, observed, func(p *api.Package) {
			carryMeta(&p.ObjectMeta, observed.ObjectMeta, want.ObjectMeta)
			controllerutil.AddFinalizer(p, api.FinalizerCleanup)
			change.ask(p)
			if !sameJSON(&observed.Spec, &want.Spec) {
				p.Spec = *want.Spec.DeepCopy()
			}
		})
	}
	if err != nil {
		return err
	}
	if change.storedSource = change.Record.Source; change.Target.writesSource() {
		change.storedSource, err = e.writeSource(ctx, change.Record.Source, change.Target.Source, change.stored)
	}
	return err
}

// writeSource ties a source from a repository to its Package, and cuts a hand-written one loose.
func (e *Engine) writeSource(ctx context.Context, observed, want *api.PackageSource, owner *api.Package) (*api.PackageSource, error) {
	own := func(source *api.PackageSource) {
		source.OwnerReferences = slices.DeleteFunc(source.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == "Package" })
		if !want.HandWritten() {
			source.OwnerReferences = append(source.OwnerReferences, ownedBy(e.Store.Group, owner))
		}
	}
	if observed == nil {
		source := &api.PackageSource{ObjectMeta: intentOf(want.ObjectMeta), Spec: *want.Spec.DeepCopy()}
		own(source)
		return source, e.Store.Create(ctx, source)
	}
	return store.Update(ctx, e.Store, observed, func(source *api.PackageSource) {
		carryMeta(&source.ObjectMeta, observed.ObjectMeta, want.ObjectMeta)
		if want.HandWritten() || !slices.ContainsFunc(source.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID }) {
			own(source)
		}
		if !sameJSON(&source.Spec, &want.Spec) {
			source.Spec = *want.Spec.DeepCopy()
		}
	})
}

func ownedBy(group string, pkg *api.Package) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: api.GroupVersion(group).String(), Kind: "Package", Name: pkg.Name, UID: pkg.UID, Controller: new(true)}
}

// reportSources goes slowly, since it runs beside the releases and nothing waits for it.
func (e *Engine) reportSources(ctx context.Context, plan *Plan) error {
	const sourcesPerWorker = 32
	var group errgroup.Group
	group.SetLimit(1 + len(plan.Changes)/sourcesPerWorker)
	for _, change := range plan.Changes {
		if change.storedSource != nil {
			group.Go(func() error { return client.IgnoreNotFound(ReportSource(ctx, e.Store, change.storedSource)) })
		}
	}
	return group.Wait()
}

// ReportSource sets a PackageSource's Ready condition to whether it is valid.
func ReportSource(ctx context.Context, to *store.Store, source *api.PackageSource) error {
	_, err := store.UpdateStatus(ctx, to, source, func(s *api.PackageSource) {
		ready := condition(true, api.ReasonValid, "the source is valid")
		if err := s.Spec.Validate(); err != nil {
			ready = condition(false, api.ReasonInvalidConfiguration, err.Error())
		}
		ready.ObservedGeneration = s.Generation
		meta.SetStatusCondition(&s.Status.Conditions, ready)
	})
	return err
}

func (e *Engine) writeOthers(ctx context.Context, plan *Plan) error {
	for _, repository := range plan.Others.Repositories {
		var err error
		if repository.UID == "" {
			err = e.Store.Create(ctx, repository.DeepCopy())
		} else {
			// Without its spec it is sure to count as changed.
			_, err = store.Update(ctx, e.Store, &api.Repository{ObjectMeta: repository.ObjectMeta}, func(r *api.Repository) {
				r.Spec, r.Labels, r.Annotations = repository.Spec, repository.Labels, repository.Annotations
			})
		}
		if err != nil {
			return err
		}
	}
	return kube.Each(plan.Others.Sources, func(_ int, want *api.PackageSource) error {
		source, err := e.writeSource(ctx, plan.State.Record(want.Name).Source, want, nil)
		if err != nil {
			return err
		}
		return ReportSource(ctx, e.Store, source)
	})
}

func (e *Engine) pruneOthers(ctx context.Context, others *Others) error {
	for _, source := range others.PrunedSources {
		// One that a repository's version has just replaced is no longer the owner's.
		current := &api.PackageSource{}
		err := e.Store.Client.Get(ctx, client.ObjectKeyFromObject(source), current)
		if err == nil && current.HandWritten() {
			err = e.Store.Delete(ctx, source)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return kube.Each(others.PrunedRepositories, func(_ int, repository *api.Repository) error { return e.Store.Delete(ctx, repository) })
}
