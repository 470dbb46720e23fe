package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubepkg/kubepkg/internal/install/kube"
)

// The kinds that the operator hears of, and of which most objects are not its own.
var (
	secrets     = kube.Notices{Resource: corev1.SchemeGroupVersion.WithResource("secrets"), FieldSelector: "type!=helm.sh/release.v1"}
	configMaps  = kube.Notices{Resource: corev1.SchemeGroupVersion.WithResource("configmaps")}
	definitions = kube.Notices{Resource: kube.CRDResource}
)

// notices is a controller's source that caches nothing.
func (o *operator) notices(of kube.Notices, changed func(types.NamespacedName, queue), missed func(queue)) source.Source {
	return source.Func(func(ctx context.Context, q queue) error {
		of.Changed, of.Missed = func(obj types.NamespacedName) { changed(obj, q) }, func() { missed(q) }
		return o.store.Cluster.Notify(ctx, of)
	})
}
