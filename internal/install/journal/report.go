package journal

import (
	"context"
	"encoding/json"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// sourcesPerWorker keeps ReportSources slow, since it runs beside the releases and they matter more.
const sourcesPerWorker = 32

// Report writes a Package's status, unless it says so already, and returns the stored Package.
func Report(ctx context.Context, to *store.Store, record *state.Record, update status.Update) (*api.Package, error) {
	return store.UpdateStatus(ctx, to, record.Package, func(pkg *api.Package) { update.ApplyTo(&pkg.Status, record) })
}

// Report writes the status of the Journal's Package.
func (j *Journal) Report(ctx context.Context, update status.Update) (err error) {
	j.record.Package, err = Report(ctx, j.store, &j.record, update)
	return err
}

// ReportProgress puts the progress of a request in a Package's status, for the CLI that follows it.
func ReportProgress(ctx context.Context, to *store.Store, name string, progress *api.Progress) error {
	patch, err := json.Marshal(map[string]api.PackageStatus{"status": {Progress: progress}})
	if err == nil {
		_, err = to.Resource(store.Packages).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

// ReportSource sets a PackageSource's Ready condition to whether it is valid.
func ReportSource(ctx context.Context, to *store.Store, source *api.PackageSource) error {
	_, err := store.UpdateStatus(ctx, to, source, func(s *api.PackageSource) {
		meta.SetStatusCondition(&s.Status.Conditions, status.SourceCondition(s))
	})
	return err
}

// ReportSources is ReportSource for many, a few at a time. It skips those that are nil or gone.
func ReportSources(ctx context.Context, to *store.Store, sources []*api.PackageSource) error {
	var group errgroup.Group
	group.SetLimit(1 + len(sources)/sourcesPerWorker)
	for _, source := range sources {
		if source != nil {
			group.Go(func() error { return client.IgnoreNotFound(ReportSource(ctx, to, source)) })
		}
	}
	return group.Wait()
}

// ReportDelay says in a Package's status why the operator has not begun its change. The next Report takes that away.
func ReportDelay(ctx context.Context, to *store.Store, pkg *api.Package, reason, message string) error {
	_, err := store.UpdateStatus(ctx, to, pkg, func(pkg *api.Package) {
		meta.SetStatusCondition(&pkg.Status.Conditions, metav1.Condition{
			Type: api.ConditionDelayed, Status: metav1.ConditionTrue, Reason: reason, Message: status.Clip(message), ObservedGeneration: pkg.Generation,
		})
	})
	return client.IgnoreNotFound(err)
}

// CountFailure notes that a try at the operator's own upgrade to a source has failed.
func CountFailure(ctx context.Context, to *store.Store, pkg *api.Package, source *api.PackageSource) error {
	_, err := store.Update(ctx, to, pkg, func(pkg *api.Package) {
		if noted := pkg.AutoUpgrade(); noted != nil && noted.Version == source.Spec.Version && noted.Build == source.Spec.Build {
			noted.Failures++
			pkg.SetAutoUpgrade(*noted)
		}
	})
	return client.IgnoreNotFound(err)
}
