package operator

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

const refreshesAtOnce = 4

func (o *operator) setUpRepositories(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).WithOptions(controller.Options{MaxConcurrentReconciles: refreshesAtOnce}).
		For(&api.Repository{}, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(o.usersOf), builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		Complete(reconcile.Func(o.refresh))
}

// usersOf names the Repositories that log in with a Secret.
func (o *operator) usersOf(ctx context.Context, secret client.Object) []reconcile.Request {
	ref := api.SecretReference{Namespace: secret.GetNamespace(), Name: secret.GetName()}
	var list api.RepositoryList
	if o.cache.List(ctx, &list) != nil {
		return nil // Their next refresh reads the Secret anyway.
	}
	var requests []reconcile.Request
	for i, repository := range list.Items {
		if own := repository.Spec.SecretRef; own != nil && *own == ref || slices.Contains(o.RegistrySecrets, ref) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
		}
	}
	return requests
}

func (o *operator) refresh(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// Not from the cache: the status is the memory that keeps an older index out.
	repository := &api.Repository{}
	if err := o.store.Client.Get(ctx, request.NamespacedName, repository); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	settings, err := o.store.Settings(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	set, err := o.clients.sources(ctx, settings, false)
	if err != nil {
		return reconcile.Result{}, err
	}
	defer set.Close()
	before := repository.DeepCopy()
	status, failure := set.Refresh(ctx, repository)
	repository.Status = status
	if err := o.store.Client.Status().Update(ctx, repository); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	interval := api.DefaultInterval
	if own := repository.Spec.Interval; own != nil && own.Duration > 0 {
		interval = own.Duration
	}
	was, now := meta.FindStatusCondition(before.Status.Conditions, api.ConditionReady), meta.FindStatusCondition(status.Conditions, api.ConditionReady)
	switch {
	case failure != nil:
		interval = min(interval, o.RetryBackoff)
		if now != nil && (was == nil || was.Message != now.Message) {
			o.record(repository, corev1.EventTypeWarning, now.Reason, "Refresh", now.Message)
		}
	case now != nil && (status.IndexDigest != before.Status.IndexDigest || was == nil || was.Status != metav1.ConditionTrue):
		o.record(repository, corev1.EventTypeNormal, now.Reason, "Refresh", now.Message)
	}
	return reconcile.Result{RequeueAfter: interval}, nil
}

// clients keeps the connections to registries from one pass to the next.
type clients struct {
	store   *store.Store
	options *Options

	mu     sync.Mutex
	client *artifact.Client
	mirror string
}

// sources opens the cluster's repositories. It reads the registry Secrets each time, so a rotated one is used at once.
func (c *clients) sources(ctx context.Context, settings store.Settings, cached bool) (*sources.Set, error) {
	artifacts, err := c.forMirror(settings.Mirror)
	if err != nil {
		return nil, err
	}
	for _, ref := range c.options.RegistrySecrets {
		secret, err := c.store.Cluster.Typed.CoreV1().Secrets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		var access artifact.Access
		if err == nil {
			access, err = sources.AccessFromSecret(secret)
		}
		if err != nil {
			// Public charts can still be fetched.
			c.options.Log.Warn("cannot use a --registry-secret", "secret", ref.Namespace+"/"+ref.Name, "cause", err)
			continue
		}
		artifacts = artifacts.With(access)
	}
	return sources.Open(ctx, sources.Options{Store: c.store, Artifacts: artifacts, Group: c.store.Group, Cached: cached})
}

func (c *clients) forMirror(mirror string) (_ *artifact.Client, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil || c.mirror != mirror {
		c.client, err = c.options.Artifacts(mirror)
		c.mirror = mirror
	}
	return c.client, err
}
