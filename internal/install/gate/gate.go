// Package gate is the only code that deletes an object of a release, for every backend.
//
// A plan's prune.List goes in, and then the objects that a run wants to delete. Those that were deleted
// come out. An object is deleted by its UID, only if the list says so, and only if its owner and its
// resource policy are still what the plan saw. The exceptions are an object that exists only to be run,
// and a broken pod that its controller makes again.
package gate

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// maxLooks bounds how often an object that keeps changing is read again.
const maxLooks = 10

// Gate serves one change, and is safe for concurrent use.
type Gate struct {
	cluster *kube.Cluster
	list    prune.List
	// mayDeleteNamespace has the last word on a namespace, which takes all that is in it along.
	mayDeleteNamespace func(context.Context, prune.Entry) (bool, error)

	mu sync.Mutex
	// written are the objects that the run has applied. A chart that is rendered again may keep what its plan did not.
	written  map[object.Key]bool
	unlisted []state.Leftover
}

// New returns a Gate that enforces a list.
func New(cluster *kube.Cluster, list prune.List, mayDeleteNamespace func(context.Context, prune.Entry) (bool, error)) *Gate {
	return &Gate{cluster: cluster, list: list, mayDeleteNamespace: mayDeleteNamespace, written: map[object.Key]bool{}}
}

// List is what the Gate enforces.
func (g *Gate) List() prune.List { return g.list }

// NoteWritten keeps objects that the run has applied from being deleted.
func (g *Gate) NoteWritten(objects []*unstructured.Unstructured) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, obj := range objects {
		g.written[object.KeyOf(obj)] = true
	}
}

// Unlisted are the objects that a release gave up although the plan did not foresee it. They were left in place.
func (g *Gate) Unlisted() []state.Leftover {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.unlisted)
}

// Delete deletes those of a release's objects that the list says go, and returns them. It does not wait until they have gone.
func (g *Gate) Delete(ctx context.Context, from release.Ref, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	return deleteEach(objects, func(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		entry := g.list.Find(object.KeyOf(obj))
		if entry == nil || entry.From != from {
			return nil, g.noteUnlisted(ctx, from, obj)
		}
		if entry.Deferred {
			return nil, nil
		}
		deleted, err := g.deleteListed(ctx, *entry)
		if deleted == nil && err == nil && entry.Fate == prune.Delete {
			err = g.noteUnlisted(ctx, from, obj)
		}
		return deleted, err
	})
}

// DeleteListed is Delete for entries that are in no release's manifest: leftovers, deferred data and CRDs.
func (g *Gate) DeleteListed(ctx context.Context, entries prune.List) ([]*unstructured.Unstructured, error) {
	return deleteEach(entries, func(entry prune.Entry) (*unstructured.Unstructured, error) { return g.deleteListed(ctx, entry) })
}

// DeleteTransient deletes an object that exists only to be run, if it may go, and reports whether it did.
func (g *Gate) DeleteTransient(ctx context.Context, t prune.Transient) (bool, error) {
	deleted, err := g.remove(ctx, t.Live, func(live *unstructured.Unstructured) bool {
		t.Live = live
		return g.list.MayDelete(t)
	})
	return deleted != nil, err
}

// DeleteAllOf is Delete for the release of a PreUpgrade component. All that it has created may go, and nothing that it took over.
func (g *Gate) DeleteAllOf(ctx context.Context, hook release.Ref, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	return deleteEach(objects, func(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		live, err := g.cluster.Get(ctx, obj)
		if live == nil {
			return nil, err
		}
		return g.remove(ctx, live, func(live *unstructured.Unstructured) bool {
			return !release.TakenAfter(live, 0) && g.list.MayDelete(prune.Transient{Live: live, Of: hook, Own: true})
		})
	})
}

func deleteEach[T any](items []T, deleteOne func(T) (*unstructured.Unstructured, error)) ([]*unstructured.Unstructured, error) {
	deleted := make([]*unstructured.Unstructured, len(items))
	err := kube.Each(items, func(i int, item T) (err error) {
		deleted[i], err = deleteOne(item)
		return err
	})
	return slices.DeleteFunc(deleted, func(obj *unstructured.Unstructured) bool { return obj == nil }), err
}

func (g *Gate) deleteListed(ctx context.Context, entry prune.Entry) (*unstructured.Unstructured, error) {
	g.mu.Lock()
	written := g.written[entry.Key()]
	g.mu.Unlock()
	if entry.Fate != prune.Delete || written || entry.Live.GetUID() == "" {
		return nil, nil
	}
	if object.IsNamespace(entry.Live) {
		if may, err := g.mayDeleteNamespace(ctx, entry); !may || err != nil {
			return nil, err
		}
	}
	deleted, err := g.remove(ctx, entry.Live, func(live *unstructured.Unstructured) bool { return sameMarks(entry.Live, live) })
	if deleted != nil && deleted.GetKind() == object.KindClaim {
		err = g.freeClaim(ctx, entry)
	}
	return deleted, err
}

// sameMarks reports whether nobody has taken an object over, or asked to keep it, since it was listed.
func sameMarks(listed, live *unstructured.Unstructured) bool {
	sameOwner := release.HolderOf(listed) == release.HolderOf(live) && listed.GetAnnotations()[api.AnnotationOwnedBy] == live.GetAnnotations()[api.AnnotationOwnedBy]
	return sameOwner && release.IsKept(listed) == release.IsKept(live)
}

// remove deletes an object only in a state that mayGo has seen and accepted. It returns nil if the object stays or was gone.
func (g *Gate) remove(ctx context.Context, live *unstructured.Unstructured, mayGo func(*unstructured.Unstructured) bool) (*unstructured.Unstructured, error) {
	return g.removeWith(ctx, live, metav1.DeletePropagationBackground, mayGo)
}

func (g *Gate) removeWith(ctx context.Context, live *unstructured.Unstructured, propagation metav1.DeletionPropagation, mayGo func(*unstructured.Unstructured) bool) (*unstructured.Unstructured, error) {
	uid := live.GetUID()
	for looks := 1; live != nil && live.GetUID() == uid && mayGo(live); looks++ {
		if live.GetDeletionTimestamp() != nil {
			return live, nil
		}
		resource, err := g.cluster.Resource(ctx, live.GroupVersionKind(), live.GetNamespace())
		if err == nil {
			err = resource.Delete(ctx, live.GetName(), metav1.DeleteOptions{
				Preconditions:     &metav1.Preconditions{UID: &uid, ResourceVersion: new(live.GetResourceVersion())},
				PropagationPolicy: &propagation,
			})
		}
		switch {
		case err == nil:
			return live, nil
		case apierrors.IsNotFound(err), kube.IsNotServed(err):
			return nil, nil
		case !apierrors.IsConflict(err) || looks == maxLooks:
			return nil, fmt.Errorf("delete %s: %w", object.KeyOf(live), err)
		}
		if live, err = g.cluster.Get(ctx, live); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (g *Gate) noteUnlisted(ctx context.Context, from release.Ref, obj *unstructured.Unstructured) error {
	if obj.GetName() == "" || object.IsCRD(obj) {
		return nil
	}
	live, err := g.cluster.Get(ctx, obj)
	if live == nil || release.HolderOf(live) != from || release.IsKept(live) || live.GetDeletionTimestamp() != nil {
		return err
	}
	if entry := g.list.Find(object.KeyOf(live)); entry == nil || entry.Live.GetUID() != live.GetUID() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.unlisted = append(g.unlisted, state.Leftover{Object: live, From: from})
	}
	return err
}
