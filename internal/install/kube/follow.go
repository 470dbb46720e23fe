package kube

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// ErrHistoryGone means that a watch's resource version has expired. The caller must list again.
var ErrHistoryGone = errors.New("the server no longer has the changes since that version")

// Named selects the one object with a name.
func Named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// Follow calls see with the selected objects, now and after each change, until see returns true. Unlike an
// informer, it returns a permanent error such as Forbidden.
func Follow(ctx context.Context, resource dynamic.ResourceInterface, selector metav1.ListOptions, see func([]*unstructured.Unstructured) (done bool)) error {
	for {
		list, err := resource.List(ctx, selector)
		if err != nil {
			return err
		}
		known := map[object.Key]*unstructured.Unstructured{}
		for i := range list.Items {
			known[object.KeyOf(&list.Items[i])] = &list.Items[i]
		}
		show := func() bool {
			return see(slices.SortedFunc(maps.Values(known), func(a, b *unstructured.Unstructured) int {
				return object.KeyOf(a).Compare(object.KeyOf(b))
			}))
		}
		if show() {
			return nil
		}
		since := selector
		since.ResourceVersion = list.GetResourceVersion()
		err = Changes(ctx, resource, since, func(obj *unstructured.Unstructured, deleted bool) bool {
			if deleted {
				delete(known, object.KeyOf(obj))
			} else {
				known[object.KeyOf(obj)] = obj
			}
			return show()
		})
		if !errors.Is(err, ErrHistoryGone) {
			return err
		}
		if !sleep(ctx, firstPause) {
			return context.Cause(ctx)
		}
	}
}

// FollowObject is Follow for one object, which see gets as nil while it does not exist. If obj is
// as the server returned it, the watch goes on from there without a listing. For a user who may not
// watch it, it is polled.
func FollowObject(ctx context.Context, resource dynamic.ResourceInterface, obj *unstructured.Unstructured, see func(live *unstructured.Unstructured) (done bool)) error {
	if err := watchObject(ctx, resource, obj, see); !apierrors.IsForbidden(err) {
		return err
	}
	for attempt := 0; ; attempt++ {
		live, err := resource.Get(ctx, obj.GetName(), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if see(live) {
			return nil
		}
		if !sleep(ctx, backoff(attempt)) {
			return context.Cause(ctx)
		}
	}
}

func watchObject(ctx context.Context, resource dynamic.ResourceInterface, obj *unstructured.Unstructured, see func(*unstructured.Unstructured) bool) error {
	since := Named(obj.GetName())
	if since.ResourceVersion = obj.GetResourceVersion(); since.ResourceVersion != "" {
		err := Changes(ctx, resource, since, func(live *unstructured.Unstructured, deleted bool) bool {
			if deleted {
				live = nil
			}
			return see(live)
		})
		if !errors.Is(err, ErrHistoryGone) {
			return err
		}
	}
	return Follow(ctx, resource, Named(obj.GetName()), func(found []*unstructured.Unstructured) bool {
		if len(found) == 0 {
			return see(nil)
		}
		return see(found[0])
	})
}

// Watchable is a client for whole objects, or for their metadata.
type Watchable interface {
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Changes calls see for each change after since.ResourceVersion, until see returns true. It reconnects
// when the stream ends.
func Changes[T metav1.Object](ctx context.Context, resource Watchable, since metav1.ListOptions, see func(obj T, deleted bool) (done bool)) error {
	since.AllowWatchBookmarks = true
	for shortLived := 0; ; shortLived++ {
		opened := time.Now()
		done, err := watchOnce(ctx, resource, &since, see)
		switch {
		case done:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
			return ErrHistoryGone
		case err != nil:
			return err
		}
		if time.Since(opened) > longestPause {
			shortLived = 0
		}
		if !sleep(ctx, backoff(shortLived)) {
			return context.Cause(ctx)
		}
	}
}

// watchOnce reads one stream to its end, and advances since.ResourceVersion.
func watchOnce[T metav1.Object](ctx context.Context, resource Watchable, since *metav1.ListOptions, see func(T, bool) bool) (done bool, err error) {
	stream, err := resource.Watch(ctx, *since)
	if err != nil {
		return false, err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		obj, ok := event.Object.(T)
		if event.Type == watch.Error || !ok {
			if err := apierrors.FromObject(event.Object); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
				return false, err
			}
			// The stream broke. If the cause lasts, opening the next one reports it.
			return false, nil
		}
		since.ResourceVersion = obj.GetResourceVersion()
		if event.Type != watch.Bookmark && see(obj, event.Type == watch.Deleted) {
			return true, nil
		}
	}
	return false, nil
}
