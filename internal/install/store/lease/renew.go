package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
)

const (
	// retryPause is the time between renewals while they fail.
	retryPause = 500 * time.Millisecond
	// outagePatience is how long an outage holds up requests that have no deadline of their own.
	outagePatience = 2 * time.Minute
	// probeTime is how long the server has to show that it is in reach, and probes how often it is asked in that time.
	probeTime = 10 * time.Second
	probes    = 5
)

// attempt is one try at a renewal. err is set before done is closed.
type attempt struct {
	done chan struct{}
	err  error
}

// hold renews the Lease until it is released or lost. A holder that was cut off gets it back even after it has
// lapsed: the write is conditional, so it succeeds only if nobody has held the Lease meanwhile.
func (l *Lease) hold(ctx context.Context) {
	ctx, l.cancel = context.WithCancelCause(ctx)
	l.ctx = kube.WithFence(ctx, l.fence)
	renewing, stop := context.WithCancel(l.base)
	l.stop, l.due = stop, make(chan struct{}, 1)
	l.next.Store(&attempt{done: make(chan struct{})})
	go func() {
		for pause := renewPeriod; ; {
			select {
			case <-renewing.Done():
				return
			case <-time.After(pause):
			case <-l.due:
			}
			current := l.next.Load()
			current.err = l.renew(renewing)
			l.next.Store(&attempt{done: make(chan struct{})})
			close(current.done)
			if errors.Is(current.err, ErrLost) {
				return
			}
			if pause = renewPeriod; current.err != nil {
				pause = retryPause
			}
		}
	}()
}

func (l *Lease) renew(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stored == nil {
		return ErrLost
	}
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	return l.whileOurs(ctx, func() error { return l.write(ctx, l.stored) })
}

// age is the time since the last renewal. It checks the wall clock too, since the monotonic one stops
// while a laptop sleeps.
func (l *Lease) age() time.Duration {
	renewed := *l.renewed.Load()
	return max(time.Since(renewed), time.Now().Round(0).Sub(renewed.Round(0)))
}

// fence holds a request up until the Lease is fresh or lost, or until the request's time is over.
func (l *Lease) fence(ctx context.Context) error {
	_, hasDeadline := ctx.Deadline()
	for nudged := false; ; nudged = true {
		next := l.next.Load()
		switch cause := context.Cause(l.ctx); {
		case errors.Is(cause, ErrLost):
			return cause
		case l.age() < trusted:
			return nil
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return kube.ErrOutOfReach
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case cause != nil:
			return cause
		}
		if !nudged {
			select {
			case l.due <- struct{}{}:
			default:
			}
		}
		select {
		case <-next.done:
			if next.err != nil && !errors.Is(next.err, ErrLost) && !hasDeadline && l.age() > outagePatience {
				return fmt.Errorf("%w: renew its lock: %w", kube.ErrOutOfReach, next.err)
			}
		case <-ctx.Done():
		case <-l.ctx.Done():
		}
	}
}

// InReach reports whether the cluster answers now, and the Leases that are held under ctx are fresh.
// It reads a Lease, since a server that has lost its storage still answers some other requests.
func InReach(ctx context.Context, cluster *kube.Cluster, name string) bool {
	atOnce, cancel := context.WithTimeout(ctx, 0)
	defer cancel()
	if kube.CheckFence(atOnce) != nil {
		return false
	}
	ctx, cancel = context.WithTimeout(kube.WithPatience(ctx, 0), probeTime)
	defer cancel()
	for range probes {
		_, err := cluster.Typed.CoordinationV1().Leases(api.SystemNamespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return true
		}
	}
	return false
}
