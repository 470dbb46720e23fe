package operator

import (
	"context"
	"slices"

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
