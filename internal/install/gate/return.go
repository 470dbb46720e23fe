package gate

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Return gives objects back to the releases that have had them in their manifests all along, in the form
// that those manifests give them. It returns them as the server has them.
func (g *Gate) Return(ctx context.Context) ([]*unstructured.Unstructured, error) {
	entries := g.list.With(prune.Return)
	returned := make([]*unstructured.Unstructured, len(entries))
	err := kube.Each(entries, func(i int, entry prune.Entry) (err error) {
		returned[i], err = g.giveBack(ctx, entry)
		return err
	})
	return slices.DeleteFunc(returned, func(obj *unstructured.Unstructured) bool { return obj == nil }), err
}

func (g *Gate) giveBack(ctx context.Context, entry prune.Entry) (*unstructured.Unstructured, error) {
	manifest := entry.Heir.Manifest
	live, err := g.cluster.Get(ctx, manifest)
	if err != nil || live == nil || release.HolderOf(live) != entry.From {
		return nil, err
	}
	change := merge.Change{Previous: entry.Manifests, Desired: manifest, Live: live, Autoscaled: merge.Autoscalers(ctx, g.cluster, nil, nil)}
	returned, err := merge.Apply(ctx, g.cluster, change)
	if !apierrors.IsInvalid(err) {
		return returned, err
	}
	// A field cannot go back, such as an immutable one. The object still changes hands.
	marks := object.Named(manifest.GroupVersionKind(), manifest.GetNamespace(), manifest.GetName())
	marks.SetAnnotations(map[string]string{release.AnnotationReleaseName: entry.Heir.Name, release.AnnotationReleaseNamespace: entry.Heir.Namespace})
	return merge.Apply(ctx, g.cluster, merge.Change{Desired: marks, Live: live})
}
