package store

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
)

// maxConflicts limits the retries of an update that keeps conflicting with another writer.
const maxConflicts = 20

// Object is a pointer to one of the six kinds.
type Object[T any] interface {
	*T
	client.Object
	DeepCopy() *T
}

// Update applies change to a copy of obj, writes it if it differs, and returns the stored object. If obj
// is stale, change is called again on a fresh copy.
func Update[T any, P Object[T]](ctx context.Context, s *Store, obj P, change func(P)) (P, error) {
	return update(ctx, s, obj, change, func(next P) error { return s.Client.Update(ctx, next) })
}

// UpdateStatus is Update for the status.
func UpdateStatus[T any, P Object[T]](ctx context.Context, s *Store, obj P, change func(P)) (P, error) {
	// A run that changes nothing leaves the CRDs of an older kubepkg as they are, and those drop the newer fields of a
	// status. That loses nothing which cannot be worked out again, except in a revision.
	validation := client.FieldValidation(metav1.FieldValidationIgnore)
	if _, isRevision := any(obj).(*api.PackageRevision); isRevision {
		validation = metav1.FieldValidationStrict
	}
	return update(ctx, s, obj, change, func(next P) error { return s.Client.Status().Update(ctx, next, validation) })
}

func update[T any, P Object[T]](ctx context.Context, s *Store, obj P, change func(P), write func(P) error) (P, error) {
	current := obj
	for attempt := 0; ; attempt++ {
		next := P(current.DeepCopy())
		change(next)
		if equality.Semantic.DeepEqual(current, next) {
			return current, nil
		}
		err := write(next)
		if err == nil {
			return next, nil
		}
		if apierrors.IsConflict(err) && attempt < maxConflicts {
			current = new(T)
			err = s.Client.Get(ctx, client.ObjectKeyFromObject(obj), current)
		}
		if err != nil {
			return obj, fmt.Errorf("update %s: %w", s.describe(obj), err)
		}
	}
}
