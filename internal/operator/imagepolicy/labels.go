package imagepolicy

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// KeepLabels gives each namespace its mode until ctx ends. Only the leader calls it.
func (w *Webhook) KeepLabels(ctx context.Context) error {
	for {
		seen := w.view.Load()
		if seen == nil {
			if !await(ctx, nil, viewPause) {
				return nil
			}
			continue
		}
		var namespaces corev1.NamespaceList
		pause, err := time.Hour, w.cache.List(ctx, &namespaces)
		if err == nil {
			err = w.label(ctx, w.store, namespaces.Items, seen.survey)
		}
		if err != nil && ctx.Err() == nil {
			w.log.Warn("cannot label the namespaces for the image policy", "cause", err)
			pause = retryPause
		}
		if !await(ctx, seen.superseded, pause) {
			return nil
		}
	}
}

// RemoveLabels clears up after a policy that has been switched off.
func (o *Options) RemoveLabels(ctx context.Context, on *store.Store) error {
	labelled, err := on.Cluster.Typed.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: api.LabelImagePolicy})
	if err != nil || len(labelled.Items) == 0 {
		return err
	}
	objects, err := on.Objects(ctx)
	if err != nil {
		return err
	}
	return o.label(ctx, on, labelled.Items, images.TakeSurvey(state.New(objects), ""))
}

func (o *Options) label(ctx context.Context, on *store.Store, namespaces []corev1.Namespace, survey *images.Survey) error {
	return kube.Each(namespaces, func(_ int, namespace corev1.Namespace) error {
		mode, differs := o.relabel(&namespace.ObjectMeta, survey, on.Group)
		if !differs {
			return nil
		}
		// The version keeps an off that was set a moment ago from being overwritten.
		var patch struct {
			Metadata struct {
				ResourceVersion string             `json:"resourceVersion"`
				Labels          map[string]*Mode   `json:"labels"`
				Annotations     map[string]*string `json:"annotations"`
			} `json:"metadata"`
		}
		label, by := &mode, &on.Group
		if mode == Off {
			label, by = nil, nil
		}
		patch.Metadata.ResourceVersion = namespace.ResourceVersion
		patch.Metadata.Labels, patch.Metadata.Annotations = map[string]*Mode{api.LabelImagePolicy: label}, map[string]*string{api.AnnotationImagePolicyBy: by}
		text, err := json.Marshal(patch)
		if err == nil {
			_, err = on.Cluster.Typed.CoreV1().Namespaces().Patch(ctx, namespace.Name, types.MergePatchType, text, metav1.PatchOptions{FieldManager: kube.FieldManager})
		}
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("label the namespace %s: %w", namespace.Name, err)
		}
		return nil
	})
}
