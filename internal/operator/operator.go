// Package operator runs the engine in a cluster.
//
// Events of Packages, PackageSources, Repositories, Secrets and ConfigMaps go in, and each that matters
// leads to a pass of package loop. Statuses, Events and metrics come out. Only the replica that holds
// the apply Lease writes, and it stops as soon as it loses that.
package operator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/commit"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
	"github.com/kubepkg/kubepkg/internal/operator/fleet"
	"github.com/kubepkg/kubepkg/internal/operator/imagepolicy"
	"github.com/kubepkg/kubepkg/internal/operator/loop"
)

// legacyPause is how often the operator looks whether an older one still leads.
const legacyPause = 5 * time.Second

// Options are the operator's flags.
type Options struct {
	Settings state.SettingsChange
	// Artifacts makes a client for a mirror, which may be "".
	Artifacts func(mirror string) (*artifact.Client, error)
	// RegistrySecrets hold logins and CAs for all repositories.
	RegistrySecrets []api.SecretReference
	// Workers bounds the components that are worked on at a time.
	Workers                       int
	RetryBackoff, RetryBackoffMax time.Duration
	DriftInterval, ChartInterval  time.Duration
	// MetricsAddress and ProbeAddress are "0" for none.
	MetricsAddress, ProbeAddress string
	AllowUnsafeKubeconfigs       bool
	ImagePolicy                  imagepolicy.Options
	Log                          *slog.Logger
}

func (o *Options) backoff(failures int) time.Duration {
	pause := o.RetryBackoff
	for ; failures > 1 && pause < o.RetryBackoffMax; failures-- {
		pause *= 2
	}
	return min(pause, o.RetryBackoffMax)
}

// operator is what the controllers share.
type operator struct {
	Options
	store   *store.Store
	cache   client.Reader
	events  events.EventRecorder
	metrics *metrics
	clients *clients
	loop    *loop.Loop
	again   chan event.GenericEvent
	// webhook is nil while the image policy is off.
	webhook *imagepolicy.Webhook
}

// Run waits for the apply Lease, and leads until ctx ends or the Lease is lost.
func Run(ctx context.Context, on *store.Store, options Options) error {
	o := &operator{
		Options: options, store: on, metrics: newMetrics(), again: make(chan event.GenericEvent, 1),
		clients: &clients{store: on, options: &options, refreshes: map[string]time.Time{}, awaited: map[string]bool{}},
	}
	if options.ImagePolicy.IsOn() {
		webhook, stop, err := imagepolicy.Start(ctx, on, options.ImagePolicy, o.Log)
		if err != nil {
			return err
		}
		defer stop()
		o.webhook = webhook
	}
	stop, err := o.serve()
	if err != nil {
		return err
	}
	defer stop()
	held, err := o.awaitLead(ctx)
	if err == nil {
		defer held.Release()
		o.Log.Info("leading", "group", on.Group)
		err = o.lead(held.Context())
		if cause := context.Cause(held.Context()); errors.Is(cause, lease.ErrLost) {
			err = errors.New("another writer took over the cluster's lock")
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (o *operator) awaitLead(ctx context.Context) (*lease.Lease, error) {
	for {
		err := lease.RefuseLegacyOperator(ctx, o.store.Cluster, o.store.Group)
		if err == nil {
			break
		}
		o.Log.Warn("cannot lead yet", "cause", err)
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(legacyPause):
		}
	}
	return lease.Acquire(ctx, o.store.Cluster, lease.Options{
		Name: lease.ApplyName(o.store.Group), Kind: lease.Operator,
		OnWait: func(holder *lease.Holder) { o.Log.Info("standing by", "holder", holder.String()) },
	})
}

func (o *operator) lead(ctx context.Context) error {
	if err := o.store.EnsureCRDs(ctx); err != nil {
		return err
	}
	if err := commit.Settings(ctx, o.store, o.Settings); err != nil {
		return err
	}
	mgr, err := o.newManager(ctx)
	if err != nil {
		return fmt.Errorf("set up the controllers: %w", err)
	}
	o.cache, o.events = mgr.GetCache(), mgr.GetEventRecorder("kubepkg")
	o.metrics.read(mgr.GetCache())
	packages := newPackages(o)
	defer o.loop.Close()
	ctx, stopJobs := context.WithCancel(ctx)
	defer stopJobs()
	if err := errors.Join(
		packages.setUp(ctx, mgr), o.setUpRepositories(ctx, mgr), o.setUpDrift(mgr), o.setUpHealth(mgr), o.setUpAvailable(mgr), o.setUpImages(mgr), o.setUpAdvisories(mgr),
		fleet.Setup(mgr, fleet.Options{Store: o.store, AllowUnsafeKubeconfigs: o.AllowUnsafeKubeconfigs, Record: o.record}),
	); err != nil {
		return fmt.Errorf("set up the controllers: %w", err)
	}
	return mgr.Start(ctx)
}

func (o *operator) newManager(ctx context.Context) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	api.AddToScheme(scheme, o.store.Group)
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return manager.New(o.store.Cluster.Config, manager.Options{
		Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"},
		// The library's errors stay errors, and its other lines become debug lines.
		Logger: logr.FromSlogHandler(o.Log.Handler()).V(-int(slog.LevelDebug)),
		// Every controller's writes stay behind the Lease's fence.
		BaseContext: func() context.Context { return context.WithoutCancel(ctx) },
		Cache:       cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
	})
}

func (o *operator) readRecord(ctx context.Context, name string) (*state.Record, error) {
	objects := state.Objects{Packages: make([]api.Package, 1)}
	if err := o.store.Client.Get(ctx, client.ObjectKey{Name: name}, &objects.Packages[0]); err != nil {
		return nil, err
	}
	var revisions api.PackageRevisionList
	err := o.store.Client.List(ctx, &revisions, client.MatchingLabels{api.LabelPackage: name})
	objects.Revisions = revisions.Items
	return state.New(objects).Record(name), err
}
