package operator

import (
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/pullsecret"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// setUpPullSecret passes a new login on to its copies. Some registries want a new one every few hours.
func (o *operator) setUpPullSecret(mgr manager.Manager) error {
	var setting atomic.Value
	logins := kube.Notices{Resource: secrets.Resource, FieldSelector: "type=" + string(corev1.SecretTypeDockerConfigJson)}
	settings := kube.Notices{Resource: configMaps.Resource, FieldSelector: "metadata.namespace=" + store.Namespace + ",metadata.name=" + o.store.SettingsName()}
	return builder.ControllerManagedBy(mgr).Named("pull-secret").
		WatchesRawSource(o.notices(logins, func(secret types.NamespacedName, q queue) {
			if setting.Load() == secret.String() {
				askForPass(q)
			}
		}, askForPass)).
		WatchesRawSource(o.notices(settings, func(_ types.NamespacedName, q queue) { askForPass(q) }, askForPass)).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error { askForPass(q); return nil })).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			stored, err := o.store.Settings(ctx)
			if err != nil {
				return reconcile.Result{}, err
			}
			setting.Store(stored.ImagePullSecret)
			return reconcile.Result{}, pullsecret.Refresh(ctx, o.store, stored.ImagePullSecret)
		}))
}
