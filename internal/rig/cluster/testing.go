package cluster

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"testing"
)

// ReuseEnv names the kubeconfig of a running throwaway cluster for Shared to use.
const ReuseEnv = "KUBEPKG_TEST_KUBECONFIG"

var (
	sharedWhole = sync.OnceValues(func() (*Cluster, error) { return StartOrAttach(context.Background(), Options{}) })
	sharedAPI   = sync.OnceValues(func() (*Cluster, error) { return StartOrAttach(context.Background(), Options{APIServerOnly: true}) })
)

// StartOrAttach uses the cluster that ReuseEnv names, or else starts one.
func StartOrAttach(ctx context.Context, opts Options) (*Cluster, error) {
	if kubeconfig := os.Getenv(ReuseEnv); kubeconfig != "" {
		return Attach(kubeconfig)
	}
	return Start(ctx, opts)
}

// Shared returns the one cluster of this test binary, started at first use. It
// ends with the binary, so no TestMain is needed. Tests keep out of each other's
// way with UniqueName. Under -short the test is skipped.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	return must(t, sharedWhole)
}

// SharedAPIServer is Shared for a package none of whose tests needs controllers or pods.
func SharedAPIServer(t testing.TB) *Cluster {
	t.Helper()
	return must(t, sharedAPI)
}

// New starts a cluster for one test alone, and stops it when the test ends.
func New(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c := must(t, func() (*Cluster, error) { return Start(t.Context(), opts) })
	t.Cleanup(c.Stop)
	return c
}

func must(t testing.TB, start func() (*Cluster, error)) *Cluster {
	t.Helper()
	if testing.Short() {
		t.Skip("skipped: -short starts no cluster")
	}
	c, err := start()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// UniqueName returns a short DNS label that no other test or run uses, for a
// namespace or the first part of an API group.
func UniqueName() string { return "t" + strings.ToLower(rand.Text()[:7]) }
