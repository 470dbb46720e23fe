package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

const reasonNewVersion = "NewVersion"

// setUpAvailable reports the newer versions of own charts. Nobody has signed for those, so only a person moves to them.
func (o *operator) setUpAvailable(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("available").For(&api.Package{}, builder.WithPredicates(revisionChanged)).Complete(reconcile.Func(o.reportAvailable))
}

func (o *operator) reportAvailable(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// The cache tells which packages need no request at all.
	var source api.PackageSource
	if err := o.cache.Get(ctx, request.NamespacedName, &source); err != nil || source.OwnChart() == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	record, err := o.readRecord(ctx, request.Name)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if record.Running().OwnChart() == nil {
		return reconcile.Result{}, nil
	}
	later := reconcile.Result{RequeueAfter: wait.Jitter(o.ChartInterval, driftSpread)}
	available, err := o.availableFor(ctx, record)
	if err != nil {
		o.Log.Warn("cannot look for a newer chart", "package", record.Name, "cause", err)
		return later, nil
	}
	updated, err := store.UpdateStatus(ctx, o.store, record.Package, func(p *api.Package) { p.Status.AvailableVersion = available })
	if err == nil && updated != record.Package && available != "" {
		o.record(record.Package, corev1.EventTypeNormal, reasonNewVersion, "CheckChart", "its chart has the newer version "+available)
	}
	return later, client.IgnoreNotFound(err)
}

func (o *operator) availableFor(ctx context.Context, record *state.Record) (string, error) {
	settings, err := o.store.Settings(ctx)
	if err != nil {
		return "", err
	}
	sources, err := o.clients.sources(ctx, settings, true)
	if err != nil {
		return "", err
	}
	defer sources.Close()
	newer, err := sources.NewerChart(ctx, record.Running(), api.DefaultVariant)
	if newer == nil {
		return "", err
	}
	return newer.Version, nil
}
