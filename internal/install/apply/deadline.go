package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

// withTimeout limits a change. If the cluster is unreachable when the time is over, the context counts as
// cancelled and not as expired, so that the backend and the journal both leave their revisions pending.
func (x *execution) withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	inner, end := context.WithCancelCause(ctx)
	x.clock = startClock(limit, func() {
		if lease.InReach(inner, x.store.Cluster, lease.ApplyName(x.store.Group)) {
			end(&timeoutError{after: limit})
		} else {
			end(fmt.Errorf("timed out after %s, and %w", limit, kube.ErrOutOfReach))
		}
	})
	limited := &deadline{Context: inner, clock: x.clock, done: make(chan struct{})}
	context.AfterFunc(inner, func() { close(limited.done) })
	return limited, func() {
		limited.clock.stop()
		end(nil)
	}
}

// deadline is a context whose cause decides whether it has expired or was cancelled.
type deadline struct {
	context.Context
	clock *clock
	// done is a channel of its own, so that derived contexts ask Err and not the embedded context.
	done chan struct{}
}

func (d *deadline) Deadline() (time.Time, bool) { return time.Now().Add(d.clock.remaining()), true }
func (d *deadline) Done() <-chan struct{}       { return d.done }

func (d *deadline) Err() error {
	if d.Context.Err() == nil {
		return nil
	}
	<-d.done
	if errors.Is(context.Cause(d.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return context.Canceled
}

// cutOff returns the reason why a failure under a limited context says nothing about the change, or nil if it does.
func cutOff(limited context.Context, failure error) error {
	if cause := context.Cause(limited); failure != nil && errors.Is(cause, kube.ErrOutOfReach) {
		return cause
	}
	if errors.Is(failure, kube.ErrOutOfReach) {
		return kube.ErrOutOfReach
	}
	return nil
}
