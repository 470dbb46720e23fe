package gate

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/replace"
)

// Clear deletes what stands in the way of a write, and returns it. It deletes nothing unless consent lets all of it go.
// A StatefulSet goes without its pods and claims.
func (g *Gate) Clear(ctx context.Context, obstacle *replace.Obstacle, consent func(live *unstructured.Unstructured) bool) ([]*unstructured.Unstructured, error) {
	if !obstacle.MayGo(consent) {
		return nil, nil
	}
	if !obstacle.InPlace() {
		return g.DeleteListed(ctx, obstacle.Predecessors)
	}
	propagation := metav1.DeletePropagationBackground
	if object.IsStatefulSet(obstacle.Write.Live) {
		propagation = metav1.DeletePropagationOrphan
	}
	return deleteEach(obstacle.Goes(), func(seen *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return g.removeWith(ctx, seen, propagation, func(live *unstructured.Unstructured) bool { return sameMarks(seen, live) })
	})
}
