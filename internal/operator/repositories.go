package operator

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubepkg/kubepkg/internal/api"
)

const refreshesAtOnce = 4

func (o *operator) setUpRepositories(ctx context.Context, mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).WithOptions(controller.Options{MaxConcurrentReconciles: refreshesAtOnce}).
		For(&api.Repository{}, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		// After a gap, the next refresh of each reads its Secret anyway.
		WatchesRawSource(o.notices(secrets, func(secret types.NamespacedName, q queue) { o.refreshUsersOf(ctx, secret, q) }, func(queue) {})).
		Complete(reconcile.Func(o.refresh))
}

// refreshUsersOf queues the Repositories that log in with a Secret.
func (o *operator) refreshUsersOf(ctx context.Context, secret types.NamespacedName, q queue) {
	ref := api.SecretReference{Namespace: secret.Namespace, Name: secret.Name}
	var list api.RepositoryList
	if o.cache.List(ctx, &list, client.UnsafeDisableDeepCopy) != nil {
		return // Their next refresh reads the Secret anyway.
	}
	for i, repository := range list.Items {
		if own := repository.Spec.SecretRef; own != nil && *own == ref || slices.Contains(o.RegistrySecrets, ref) {
			q.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
		}
	}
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
	done := o.clients.refreshing(repository.Name)
	status, failure := set.Refresh(ctx, repository)
	// A pass that has not waited for the index needs another, once the status is stored.
	if wasAwaited := done(); wasAwaited {
		defer o.askAgain()
	}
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
