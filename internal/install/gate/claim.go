package gate

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// freeClaim deletes the finished hooks that have mounted a deleted claim. Kubernetes keeps a claim for as
// long as a pod names it, even one that has ended, and nothing else would ever delete those.
func (g *Gate) freeClaim(ctx context.Context, claim prune.Entry) error {
	namespace := claim.Live.GetNamespace()
	ended := metav1.ListOptions{FieldSelector: "status.phase!=Running,status.phase!=Pending"}
	pods, err := g.cluster.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(namespace).List(ctx, ended)
	if err == nil {
		err = kube.Each(pods.Items, func(_ int, pod unstructured.Unstructured) error {
			if !slices.Contains(object.Uses(&pod), claim.Key()) {
				return nil
			}
			return g.deleteIfEndedHook(ctx, claim.From, &pod)
		})
	}
	if apierrors.IsForbidden(err) {
		// The wait for the claim then says what holds it.
		return nil
	}
	return err
}

func (g *Gate) deleteIfEndedHook(ctx context.Context, of release.Ref, pod *unstructured.Unstructured) (err error) {
	run := pod
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "Job" {
		run, err = g.cluster.Get(ctx, object.Named(batchv1.SchemeGroupVersion.WithKind("Job"), pod.GetNamespace(), owner.Name))
	}
	if run != nil && release.IsHook(run) && object.HasEnded(run) && !release.IsKept(run) {
		_, err = g.DeleteTransient(ctx, prune.Transient{Live: run, Hook: run, Of: of})
	}
	return err
}
