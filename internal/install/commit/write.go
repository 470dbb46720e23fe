package commit

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// writePlan stores all that a plan wants. Whatever it deletes goes last.
func writePlan(ctx context.Context, on *store.Store, p *plan.Plan, options Options) ([]Stored, error) {
	if !p.Empty() && !p.State.CRDDeleted {
		if err := on.EnsureCRDsFrom(ctx, p.State.Schema); err != nil {
			return nil, err
		}
	}
	if p.State.SavesSettings(p.Settings) {
		if err := on.SaveSettings(ctx, p.Settings); err != nil {
			return nil, err
		}
	}
	if err := writeOthers(ctx, on, p, options.Warn); err != nil {
		return nil, err
	}
	if err := options.Remember(ctx); err != nil {
		return nil, err
	}
	requestFor := func(change *plan.Change) *api.Request {
		if change.Action == plan.Keep || options.Request == nil {
			return nil
		}
		request := *options.Request
		request.RunOptions = change.Options
		if change.Op != intent.Remove && change.Disposal == api.DeleteData {
			request.DeleteData = change.DeletedWithConsent()
		}
		return &request
	}
	stored := make([]Stored, len(p.Changes))
	err := kube.Each(p.Changes, func(i int, change *plan.Change) (err error) {
		if change.Op == intent.Remove {
			return nil
		}
		// Local content comes first, so that no source names what the cluster lacks.
		if change.LocalContent != nil {
			if err := on.SaveChart(ctx, change.Package, change.LocalContent); err != nil {
				return err
			}
		}
		stored[i], err = writeTarget(ctx, on, change.Intent, requestFor(change))
		return err
	})
	if err != nil {
		return nil, err
	}
	// Packages are deleted one by one and in order, so that those which a crash leaves terminating can be removed.
	for i, change := range p.Changes {
		if change.Op == intent.Remove {
			if stored[i], err = deletePackage(ctx, on, change.Intent, requestFor(change)); err != nil {
				return nil, err
			}
		}
	}
	return stored, pruneOthers(ctx, on, &p.Others)
}

// ask puts a request on a Package and returns its ID. A nil request does nothing.
func ask(pkg *api.Package, request *api.Request) string {
	if request == nil {
		return ""
	}
	pkg.SetRequest(*request)
	return request.ID
}

// deletePackage leaves the Package terminating: its finalizer keeps it until its releases are gone.
func deletePackage(ctx context.Context, on *store.Store, removal intent.Intent, request *api.Request) (stored Stored, err error) {
	stored.Package, err = store.Update(ctx, on, removal.Record.Package, func(pkg *api.Package) {
		// Whoever finishes the removal must keep what this request keeps, and no longer what an abandoned one did.
		if delete(pkg.Annotations, api.AnnotationRemoval); removal.Disposes() != "" {
			metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationRemoval, string(removal.Disposes()))
		}
		if delete(pkg.Annotations, api.AnnotationNoHooks); removal.RunsWith().NoHooks {
			metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationNoHooks, "true")
		}
		if pkg.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(pkg, api.FinalizerCleanup)
		}
		stored.Request = ask(pkg, request)
	})
	if err != nil || stored.Package.DeletionTimestamp != nil {
		return stored, err
	}
	return stored, on.Delete(ctx, stored.Package)
}

func writeTarget(ctx context.Context, on *store.Store, next intent.Intent, request *api.Request) (stored Stored, err error) {
	wanted, observed := next.Target.Package, next.Record.Package
	stored.Source = next.Record.Source
	if err := kube.Each(next.Target.Secrets, func(_ int, secret intent.ValuesSecret) error { return createSecret(ctx, on, next.Package, secret) }); err != nil {
		return stored, err
	}
	if observed == nil {
		pkg := wanted.DeepCopy()
		pkg.Finalizers = []string{api.FinalizerCleanup}
		stored.Request = ask(pkg, request)
		if err = on.Create(ctx, pkg); err == nil {
			stored.Package = pkg
		}
	} else {
		stored.Package, err = store.Update(ctx, on, observed, func(pkg *api.Package) {
			intent.MergeMetadata(&pkg.ObjectMeta, observed.ObjectMeta, wanted.ObjectMeta)
			controllerutil.AddFinalizer(pkg, api.FinalizerCleanup)
			stored.Request = ask(pkg, request)
			if !api.EqualJSON(&observed.Spec, &wanted.Spec) {
				pkg.Spec = *wanted.Spec.DeepCopy()
			}
		})
	}
	if err == nil && next.Target.WritesSource() {
		stored.Source, err = writeSource(ctx, on, next.Record.Source, next.Target.Source, stored.Package)
	}
	return stored, err
}

// writeSource makes a source from a repository its Package's, so that it goes with that. A hand-written
// source outlives the Package, and needs no owner.
func writeSource(ctx context.Context, on *store.Store, observed, wanted *api.PackageSource, owner *api.Package) (*api.PackageSource, error) {
	setOwner := func(source *api.PackageSource) {
		source.OwnerReferences = slices.DeleteFunc(source.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == "Package" })
		if !wanted.HandWritten() {
			source.OwnerReferences = append(source.OwnerReferences, on.OwnedBy(owner))
		}
	}
	if observed == nil {
		source := &api.PackageSource{ObjectMeta: intent.OwnMetadata(wanted.ObjectMeta), Spec: *wanted.Spec.DeepCopy()}
		setOwner(source)
		return source, on.Create(ctx, source)
	}
	isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID }
	return store.Update(ctx, on, observed, func(source *api.PackageSource) {
		intent.MergeMetadata(&source.ObjectMeta, observed.ObjectMeta, wanted.ObjectMeta)
		if wanted.HandWritten() || !slices.ContainsFunc(source.OwnerReferences, isOwner) {
			setOwner(source)
		}
		if !api.EqualJSON(&source.Spec, &wanted.Spec) {
			source.Spec = *wanted.Spec.DeepCopy()
		}
	})
}
