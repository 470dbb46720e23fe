package imagepolicy

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// viewPause lets the events of a busy cluster end in one new view.
const viewPause = 100 * time.Millisecond

// view is the cluster as one admission sees it. It never changes.
type view struct {
	survey     *images.Survey
	relocation release.Relocation
	// superseded is closed once there is a newer one.
	superseded chan struct{}
}

// newCache needs no discovery, so a replica can start before the leader has made the CRDs.
func newCache(on *store.Store) (cache.Cache, error) {
	scheme, core := runtime.NewScheme(), meta.NewDefaultRESTMapper(nil)
	api.AddToScheme(scheme, on.Group)
	core.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	core.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), meta.RESTScopeNamespace)
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	settings := fields.SelectorFromSet(fields.Set{"metadata.namespace": store.Namespace, "metadata.name": on.SettingsName()})
	return cache.New(on.Cluster.Config, cache.Options{
		Scheme: scheme, Mapper: meta.MultiRESTMapper{on.Client.RESTMapper(), core}, DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Field: settings}},
	})
}

// follow makes a new view after each change, until ctx ends.
func (w *Webhook) follow(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	notify := func(any) { signal(changed) }
	handler := toolscache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(was, now any) {
		// A Package's status changes often, and says nothing about images.
		if pkg, isPackage := now.(*api.Package); !isPackage || pkg.Generation != was.(*api.Package).Generation {
			signal(changed)
		}
	}}
	for _, kind := range []client.Object{&api.Package{}, &api.PackageSource{}, &api.PackageRevision{}, &corev1.Namespace{}, &corev1.ConfigMap{}} {
		informer, err := w.cache.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(handler)
		}
		if err != nil {
			return err
		}
	}
	for {
		if next, err := w.look(ctx); err != nil {
			w.log.Warn("the image policy cannot read the cluster", "cause", err)
		} else if earlier := w.view.Swap(next); earlier != nil {
			close(earlier.superseded)
		}
		if !await(ctx, nil, viewPause) || !await(ctx, changed, time.Hour) {
			return nil
		}
	}
}

func (w *Webhook) look(ctx context.Context) (*view, error) {
	var packages api.PackageList
	var sources api.PackageSourceList
	var revisions api.PackageRevisionList
	var stored corev1.ConfigMapList
	err := errors.Join(w.cache.List(ctx, &packages), w.cache.List(ctx, &sources), w.cache.List(ctx, &revisions), w.cache.List(ctx, &stored))
	if err != nil {
		return nil, err
	}
	cluster := state.New(state.Objects{Packages: packages.Items, Sources: sources.Items, Revisions: revisions.Items})
	if len(stored.Items) == 0 {
		cluster.RecallSettings(w.store.SettingsName())
	} else if cluster.Settings, err = store.SettingsOf(&stored.Items[0]); err != nil {
		return nil, err
	}
	return &view{
		survey: images.TakeSurvey(cluster, cluster.Settings.Mirror), superseded: make(chan struct{}),
		relocation: *cmp.Or(cluster.Settings.Relocation(nil), &release.Relocation{}),
	}, nil
}

// signal never blocks.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// await waits for a signal, or until a time is over. It reports false if ctx ends first.
func await(ctx context.Context, signals <-chan struct{}, atMost time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-signals:
	case <-time.After(atMost):
	}
	return true
}
