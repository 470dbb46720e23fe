package operator

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/journal"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/operator/loop"
	"github.com/kubepkg/kubepkg/internal/operator/schedule"
)

const (
	// gather lets the events of one `kubectl apply` end in one pass.
	gather = 50 * time.Millisecond
	// longestPassPause bounds the backoff after a failed pass, since all packages wait for the next.
	longestPassPause = 5 * time.Second
	// resync is how often settled packages are looked at afresh, for what no watch shows.
	resync = 10 * time.Minute
)

// wholeCluster is the queue's one key: packages are solved together, so they are reconciled together.
var wholeCluster = reconcile.Request{NamespacedName: types.NamespacedName{Name: "all"}}

type packages struct {
	*operator
	resynced time.Time
}

func newPackages(o *operator) *packages {
	p := &packages{operator: o, resynced: time.Now()}
	o.loop = loop.New(o.store, loop.Options{
		Concurrency: o.Workers, Backoff: o.backoff, OnOutcome: o.recordOutcome, OnWarning: o.recordWarning,
		OnRestore: func(what string) { o.Log.Warn("restoring what was deleted", "what", what) },
		Again:     o.askAgain,
		PrepareNamespace: func(namespace *metav1.ObjectMeta, source *api.PackageSource) {
			o.ImagePolicy.Prepare(namespace, source, o.store.Group)
		},
	})
	return p
}

// askAgain asks for a pass, and never blocks.
func (o *operator) askAgain() {
	select {
	case o.again <- event.GenericEvent{Object: &api.Package{}}:
	default:
	}
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// passAlways asks for a pass on each event.
var passAlways = handler.Funcs{
	CreateFunc:  func(_ context.Context, _ event.CreateEvent, q queue) { askForPass(q) },
	UpdateFunc:  func(_ context.Context, _ event.UpdateEvent, q queue) { askForPass(q) },
	DeleteFunc:  func(_ context.Context, _ event.DeleteEvent, q queue) { askForPass(q) },
	GenericFunc: func(_ context.Context, _ event.GenericEvent, q queue) { askForPass(q) },
}

func askForPass(q queue) { q.AddAfter(wholeCluster, gather) }

// setUp takes the context under which jobs run, since they outlive the reconcile that starts them.
func (p *packages) setUp(jobs context.Context, mgr manager.Manager) error {
	intent := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, now := e.ObjectOld, e.ObjectNew
		return was.GetGeneration() != now.GetGeneration() || !maps.Equal(was.GetAnnotations(), now.GetAnnotations()) || !maps.Equal(was.GetLabels(), now.GetLabels())
	}})
	offer := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, _ := e.ObjectOld.(*api.Repository)
		now, _ := e.ObjectNew.(*api.Repository)
		return was.Generation != now.Generation || was.Status.IndexDigest != now.Status.IndexDigest || p.loop.Waiting()
	}})
	missed := func(q queue) {
		p.loop.Resync()
		askForPass(q)
	}
	referenced := func(kind string) func(types.NamespacedName, queue) {
		return func(obj types.NamespacedName, q queue) {
			settings := kind == "ConfigMap" && obj.Namespace == store.Namespace && obj.Name == p.store.SettingsName()
			if p.loop.Changed(schedule.Reference{Kind: kind, Namespace: obj.Namespace, Name: obj.Name}) || settings {
				askForPass(q)
			}
		}
	}
	apis := func(crd types.NamespacedName, q queue) {
		if _, group, _ := strings.Cut(crd.Name, "."); p.loop.Waiting() || group == p.store.Group {
			askForPass(q)
		}
	}
	return builder.ControllerManagedBy(mgr).Named("package").
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](gather, min(p.RetryBackoff, longestPassPause))}).
		Watches(&api.Package{}, passAlways, intent).
		WatchesMetadata(&api.PackageSource{}, passAlways, intent).
		Watches(&api.Repository{}, passAlways, offer).
		WatchesRawSource(p.notices(secrets, referenced("Secret"), missed)).
		WatchesRawSource(p.notices(configMaps, referenced("ConfigMap"), missed)).
		WatchesRawSource(p.notices(definitions, apis, askForPass)).
		WatchesRawSource(source.Channel(p.again, passAlways)).
		Complete(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return p.reconcile(jobs) }))
}

func (p *packages) reconcile(ctx context.Context) (reconcile.Result, error) {
	p.store.Cluster.Invalidate()
	if time.Since(p.resynced) >= resync {
		p.resynced = time.Now()
		p.store.Cluster.Refresh()
		p.loop.Resync()
	}
	var set *sources.Set
	next, err := p.loop.Pass(ctx, func(settings state.Settings) (_ loop.Sources, err error) {
		set, err = p.clients.sources(ctx, settings, true)
		return set, err
	})
	if set != nil {
		set.Close()
	}
	var stale *state.StaleError
	switch {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil
	case errors.As(err, &stale):
		return reconcile.Result{RequeueAfter: gather}, nil
	case err != nil:
		p.metrics.failedPasses.Inc()
		return reconcile.Result{}, errors.Join(err, p.reportFailedPass(ctx, err))
	case next.IsZero() || time.Until(next) > resync:
		return reconcile.Result{RequeueAfter: resync}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.Until(next), gather)}, nil
}

// reportFailedPass tells each CLI that waits for the operator why nothing happens.
func (p *packages) reportFailedPass(ctx context.Context, cause error) error {
	var list api.PackageList
	if err := p.cache.List(ctx, &list); err != nil {
		return err
	}
	return kube.Each(list.Items, func(_ int, pkg api.Package) error {
		if pkg.OpenRequest() == nil || p.loop.HasJob(pkg.Name) {
			return nil
		}
		return journal.ReportDelay(ctx, p.store, &pkg, api.ReasonPassFailed, "the operator failed to reconcile: "+status.Message(cause))
	})
}
