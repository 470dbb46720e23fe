package kube

import "context"

type fenceKey struct{}

// WithFence returns a context under which check is asked before every attempt at a write, retries
// included; its error stops the write. Fences nest. Reads and dry runs are not fenced.
func WithFence(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, fenceKey{}, func() error {
		if err := CheckFence(ctx); err != nil {
			return err
		}
		return check()
	})
}

// CheckFence returns the error of the outermost of ctx's fences that is closed, if any is.
func CheckFence(ctx context.Context) error {
	if check, ok := ctx.Value(fenceKey{}).(func() error); ok {
		return check()
	}
	return nil
}
