package observe

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Releases lists those of the whole cluster in one request. For a caller who may not, it lists those of each
// namespace that a function names, and returns the namespaces that are forbidden too.
func Releases(ctx context.Context, lister backend.Backend, namespaces func() []string) (found []release.Summary, unread []string, err error) {
	if found, err = lister.List(ctx, metav1.NamespaceAll); !apierrors.IsForbidden(err) {
		return found, nil, err
	}
	names := slices.Compact(slices.Sorted(slices.Values(namespaces())))
	lists, forbidden := make([][]release.Summary, len(names)), make([]bool, len(names))
	err = kube.Each(names, func(i int, namespace string) (err error) {
		lists[i], err = lister.List(ctx, namespace)
		if forbidden[i] = apierrors.IsForbidden(err); forbidden[i] {
			return nil
		}
		return err
	})
	for i, namespace := range names {
		if forbidden[i] {
			unread = append(unread, namespace)
		}
	}
	return slices.Concat(lists...), unread, err
}
