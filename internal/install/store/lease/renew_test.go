package lease

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
)

func TestAHolderThatWasCutOffGoesOnUnlessAnotherHasHeldTheLease(t *testing.T) {
	c := NewCorner(t)
	p, err := proxy.Start(cluster.Shared(t).RESTConfig())
	Must(t, err)
	defer p.Close()
	through, err := kube.Connect(p.RESTConfig())
	Must(t, err)
	held, err := Acquire(t.Context(), through, Options{Name: c.Namespace, Kind: CLI})
	Must(t, err)
	reference := "coordination.k8s.io/v1 Lease " + api.SystemNamespace + "/$NS"
	defer c.Delete(reference)
	defer held.Release()

	// cutOff starts an outage that has lasted for some time already.
	cutOff := func(since time.Duration) {
		p.Cut()
		Eventually(t, "no renewal is under way", func() bool { return !p.Writing() })
		p.Reset()
		held.renewed.Store(new(time.Now().Add(-since)))
	}
	write := func(ctx context.Context, name string) error {
		_, err := through.Typed.CoreV1().ConfigMaps(c.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		return err
	}
	during := func(request func() error, meanwhile func()) error {
		cutOff(time.Minute)
		ended := make(chan error)
		go func() { ended <- request() }()
		Eventually(t, "requests have failed", func() bool { return len(p.Requests()) > 4 })
		Is(t, p.Writes(), "[]")
		meanwhile()
		p.Inject(nil)
		return <-ended
	}

	Must(t, during(func() error { return write(held.Context(), "waits") }, func() { Is(t, InReach(held.Context(), through, c.Namespace), "false") }))
	Is(t, InReach(held.Context(), through, c.Namespace), "true")

	// A read outlasts its own patience.
	Must(t, during(func() error {
		_, err := through.Typed.CoreV1().ConfigMaps(c.Namespace).Get(kube.WithPatience(held.Context(), time.Nanosecond), "waits", metav1.GetOptions{})
		return err
	}, func() { Eventually(t, "more have failed", func() bool { return len(p.Requests()) > 8 }) }))

	cutOff(time.Minute)
	short, cancel := context.WithTimeout(held.Context(), 50*time.Millisecond)
	defer cancel()
	Is(t, errors.Is(write(short, "too-late"), kube.ErrOutOfReach), "true")

	err = during(func() error { return write(held.Context(), "overtaken") }, func() {
		c.Patch(reference, "other", "spec: {holderIdentity: other}")
		c.Patch(reference, "other", "spec: {holderIdentity: null}")
	})
	Is(t, errors.Is(err, ErrLost), "true")
	Is(t, p.Writes(), "[]")
}
