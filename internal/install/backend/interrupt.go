package backend

import (
	"context"
	"errors"
	"time"

	"github.com/kubepkg/kubepkg/internal/install/kube"
)

// Interrupted reports whether a run was cancelled or has lost its lock. Its revision then stays pending, to be resumed.
func Interrupted(ctx context.Context) bool {
	return errors.Is(ctx.Err(), context.Canceled) || kube.CheckFence(ctx) != nil
}

// WithGrace gives time to record an outcome after the deadline has passed.
func WithGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}
