// Package lease is the lock that lets one process at a time write a cluster's packages.
//
// The name of a Lease goes in, and a context comes out. No write starts under that context unless the
// Lease was renewed recently, so writes wait while the cluster is unreachable. The context ends if the
// Lease is lost. Expiry is judged by the API server's clock. A holder that has died on this machine is not waited for.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

const (
	duration    = 12 * time.Second
	renewPeriod = 3 * time.Second
	// trusted is how long after a renewal a write may start. The rest of duration lets that write finish.
	trusted = 8 * time.Second
)

// ErrLost is the cause of a held Lease's context ending.
var ErrLost = hint.With(errors.New("another writer took over the cluster's lock"), "run the command again to finish")

// ErrOperatorHolds tells a CLI to write its intent and leave the applying to the operator.
var ErrOperatorHolds = errors.New("the operator holds the cluster's lock")

// Options say which Lease is wanted, and by whom.
type Options struct {
	Name string
	Kind Kind
	// OnWait is called for each holder that is waited for.
	OnWait func(*Holder)
	// Seen, if set, saves the first read. It may be stale, since the write is conditional.
	Seen *Survey
}

// Lease is held until Release, or until another writer finds it lapsed.
type Lease struct {
	cluster  *kube.Cluster
	options  Options
	identity string
	// base is the caller's context, without this Lease's fence and without cancellation.
	base    context.Context
	ctx     context.Context
	cancel  context.CancelCauseFunc
	renewed atomic.Pointer[time.Time]
	stop    func()
	// leave takes away the sign that the holder lives.
	leave func()
	// due asks for a renewal at once, and next is the one that is under way or comes next.
	due  chan struct{}
	next atomic.Pointer[attempt]

	mu     sync.Mutex
	stored *coordinationv1.Lease
}

// Acquire waits for the Lease. A CLI does not wait for the operator's apply Lease: it gets ErrOperatorHolds.
func Acquire(ctx context.Context, cluster *kube.Cluster, options Options) (*Lease, error) {
	l := &Lease{cluster: cluster, options: options, identity: identity(), base: context.WithoutCancel(ctx)}
	l.leave = showAlive(l.identity)
	if err := l.take(ctx); err != nil {
		l.leave()
		return nil, err
	}
	l.hold(ctx)
	return l, nil
}

func (l *Lease) take(ctx context.Context) error {
	// dead is a holder that has been seen dead for settleTime.
	var announced, dead string
	for seen := l.options.Seen; ; seen = nil {
		stored, holder, err := seen.read(ctx, l.cluster, l.options.Name)
		if err != nil {
			return err
		}
		if holder == nil || holder.Identity == l.identity || holder.Identity == dead {
			if err = l.write(ctx, stored); apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
				continue
			} else if err != nil {
				return fmt.Errorf("take the Lease %s/%s: %w", api.SystemNamespace, l.options.Name, err)
			}
			if stored != nil && stored.Spec.HolderIdentity != nil && *stored.Spec.HolderIdentity != l.identity {
				_ = os.Remove(lockFileOf(*stored.Spec.HolderIdentity)) // Most holders ran elsewhere, and left none.
			}
			return nil
		}
		switch {
		case holder.whereabouts() == diedHere:
			dead = holder.Identity
			select {
			case <-ctx.Done():
			case <-time.After(settleTime):
			}
			continue
		case holder.Kind == Operator && l.options.Kind == CLI && strings.HasPrefix(l.options.Name, ApplyName("")):
			return ErrOperatorHolds
		case holder.Identity != announced && l.options.OnWait != nil:
			announced = holder.Identity
			l.options.OnWait(holder)
		}
		if err := awaitChange(ctx, l.cluster, stored, holder.nextLook()); err != nil {
			return err
		}
	}
}

// Between calls look while nobody holds the Lease. If somebody took the Lease during the call, it waits
// and calls look again.
func Between(ctx context.Context, cluster *kube.Cluster, name string, look func() error) error {
	for looked, version := false, ""; ; {
		stored, holder, err := read(ctx, cluster, name)
		now := ""
		if stored != nil {
			now = stored.ResourceVersion
		}
		switch {
		case err != nil:
		case holder != nil:
			err = awaitChange(ctx, cluster, stored, holder.Left)
		case looked && now == version:
			return nil
		default:
			looked, version, err = true, now, look()
		}
		if err != nil {
			return err
		}
	}
}

// AwaitHolder returns once the Lease is free, its holder has died on this machine, or done accepts the holder.
func AwaitHolder(ctx context.Context, cluster *kube.Cluster, name string, done func(*Holder) bool) error {
	for wasLive := false; ; wasLive = true {
		stored, holder, err := read(ctx, cluster, name)
		if lapsed := holder == nil && stored != nil && stored.Spec.HolderIdentity != nil; err == nil && lapsed && wasLive {
			// After an outage every Lease has lapsed, and a holder that lives needs a moment to renew it.
			if err = awaitChange(ctx, cluster, stored, renewPeriod); err == nil {
				stored, holder, err = read(ctx, cluster, name)
			}
		}
		if err != nil || holder == nil || holder.whereabouts() == diedHere || done(holder) {
			return err
		}
		if err := awaitChange(ctx, cluster, stored, holder.nextLook()); err != nil {
			return err
		}
	}
}

func awaitChange(ctx context.Context, cluster *kube.Cluster, stored *coordinationv1.Lease, limit time.Duration) error {
	wait, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	since := kube.Named(stored.Name)
	since.ResourceVersion = stored.ResourceVersion
	leases := cluster.Dynamic.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases")).Namespace(stored.Namespace)
	if kube.Changes(wait, leases, since, func(*unstructured.Unstructured, bool) bool { return true }) != nil {
		// If the watch fails, read the Lease again when it is due to expire.
		<-wait.Done()
	}
	return context.Cause(ctx)
}

func identity() string {
	host, _ := os.Hostname() // The random part alone makes it unique.
	if current, err := user.Current(); err == nil {
		host = current.Username + "@" + host
	}
	return fmt.Sprintf("%s (pid %d) #%s", host, os.Getpid(), rand.Text()[:8])
}

// write claims or renews the Lease, provided that it is still as it was read.
func (l *Lease) write(ctx context.Context, stored *coordinationv1.Lease) error {
	started := time.Now()
	now := metav1.NewMicroTime(started)
	next := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.options.Name}}
	if stored != nil {
		next = stored.DeepCopy()
	}
	if ptr.Deref(next.Spec.HolderIdentity, "") != l.identity {
		next.Spec.AcquireTime = &now
	}
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, annotationKind, string(l.options.Kind))
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, annotationSchema, fmt.Sprint(api.SchemaNumber, " ", l.identity))
	next.Spec.HolderIdentity, next.Spec.RenewTime = &l.identity, &now
	next.Spec.LeaseDurationSeconds = ptr.To(int32(duration.Seconds()))

	leases := l.cluster.Typed.CoordinationV1().Leases(api.SystemNamespace)
	var written *coordinationv1.Lease
	var err error
	if stored != nil {
		written, err = leases.Update(ctx, next, metav1.UpdateOptions{})
	} else {
		err = store.InNamespace(ctx, l.cluster, func() (err error) {
			written, err = leases.Create(ctx, next, metav1.CreateOptions{})
			return err
		})
	}
	if err == nil {
		l.stored = written
		l.renewed.Store(&started)
	}
	return err
}

// whileOurs retries a write that conflicted with an earlier write of ours whose reply was lost.
func (l *Lease) whileOurs(ctx context.Context, write func() error) error {
	for {
		err := write()
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		stored, err := l.cluster.Typed.CoordinationV1().Leases(api.SystemNamespace).Get(ctx, l.options.Name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err != nil || ptr.Deref(stored.Spec.HolderIdentity, "") != l.identity {
			l.stored = nil
			l.cancel(ErrLost)
			return ErrLost
		}
		l.stored = stored
	}
}

// Context ends when the Lease is lost. No write starts under it unless the Lease is certainly held.
func (l *Lease) Context() context.Context { return l.ctx }

// Release frees the Lease at once. If that fails, the Lease expires by itself.
func (l *Lease) Release() {
	defer l.leave()
	l.stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stored != nil {
		ctx, cancel := context.WithTimeout(l.base, renewPeriod)
		defer cancel()
		_ = l.whileOurs(ctx, func() error {
			free := l.stored.DeepCopy()
			free.Spec.HolderIdentity = nil
			_, err := l.cluster.Typed.CoordinationV1().Leases(api.SystemNamespace).Update(ctx, free, metav1.UpdateOptions{})
			return err
		})
		l.stored = nil
	}
	l.cancel(ErrLost)
}
