package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// notifyPause is the wait before a watch that the server has refused is tried again.
const notifyPause = 10 * time.Second

// Notices says which objects to hear of, and whom to tell.
type Notices struct {
	Resource      schema.GroupVersionResource
	FieldSelector string
	// Changed hears of each object that is made, changed or deleted.
	Changed func(types.NamespacedName)
	// Missed hears that some changes went unseen.
	Missed func()
}

// Notify watches a kind in all namespaces from now until ctx ends. Unlike an informer it lists and keeps no
// objects, so its memory does not grow with the cluster. It fails only if it cannot begin.
func (c *Cluster) Notify(ctx context.Context, n Notices) error {
	resource, since := c.Metadata.Resource(n.Resource), metav1.ListOptions{FieldSelector: n.FieldSelector}
	startNow := func() error {
		list, err := resource.List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return fmt.Errorf("watch %s: %w", n.Resource.GroupResource(), err)
		}
		since.ResourceVersion = list.ResourceVersion
		return nil
	}
	if err := startNow(); err != nil {
		return err
	}
	go func() {
		for {
			err := Changes(ctx, resource, since, func(obj *metav1.PartialObjectMetadata, _ bool) bool {
				n.Changed(types.NamespacedName{Namespace: obj.Namespace, Name: obj.Name})
				return false
			})
			for ; err != nil; err = startNow() {
				pause := notifyPause
				if errors.Is(err, ErrHistoryGone) {
					pause = firstPause
				}
				if !sleep(ctx, pause) {
					return
				}
			}
			n.Missed()
		}
	}()
	return nil
}
