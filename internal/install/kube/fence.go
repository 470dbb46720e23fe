package kube

import (
	"context"
	"errors"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// ErrOutOfReach means that time ran out while the cluster did not answer. That says nothing about a change,
// which therefore stays pending.
var ErrOutOfReach = hint.With(errors.New("the cluster is unreachable"), "nothing is undone; once the cluster answers, run the same command again to finish")

type fenceKey struct{}

// WithFence returns a context under which check is asked before every attempt at a write, and before a read
// is tried again; its error stops the request. It may hold the request up until the request's context ends.
// Fences nest. A dry run counts as a read.
func WithFence(ctx context.Context, check func(context.Context) error) context.Context {
	outer := fenceOf(ctx)
	return context.WithValue(ctx, fenceKey{}, func(ctx context.Context) error {
		if err := outer(ctx); err != nil {
			return err
		}
		return check(ctx)
	})
}

// CheckFence returns the error of the outermost of ctx's fences that is closed, if any is.
func CheckFence(ctx context.Context) error { return fenceOf(ctx)(ctx) }

func fenceOf(ctx context.Context) func(context.Context) error {
	if check, ok := ctx.Value(fenceKey{}).(func(context.Context) error); ok {
		return check
	}
	return func(context.Context) error { return nil }
}
