package kube_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// reply is a fault in front of the API server. Status 0 drops the connection.
type reply struct {
	status int
	body   string
}

// createThrough makes one write to a server that gives the faults first, and returns how many requests it took.
func createThrough(ctx context.Context, t *testing.T, faults ...reply) (int32, error) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		Says(t, string(body), "payload")
		n := int(requests.Add(1))
		if n > len(faults) {
			w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
			_, _ = w.Write(body)
			return
		}
		if faults[n-1].status == 0 {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, faults[n-1].body, faults[n-1].status)
	}))
	defer server.Close()
	cluster, err := kube.Connect(&rest.Config{Host: server.URL})
	Must(t, err)
	_, err = cluster.Typed.CoreV1().ConfigMaps("a").Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "payload"}}, metav1.CreateOptions{})
	return requests.Load(), err
}

func TestPassingFaultsAreRetried(t *testing.T) {
	requests, err := createThrough(t.Context(), t, reply{429, ""}, reply{}, reply{500, "failed calling webhook: connection refused"}, reply{503, ""})
	Must(t, err)
	Is(t, requests, "5")
}

func TestSettledFailuresAreNot(t *testing.T) {
	for _, final := range []reply{{403, "forbidden"}, {422, "invalid"}, {500, "admission webhook denied the request"}} {
		requests, err := createThrough(t.Context(), t, final)
		Is(t, err != nil, "true")
		Is(t, requests, "1")
	}
}

func TestAFenceStopsARetry(t *testing.T) {
	lost, asked := errors.New("the lease is lost"), 0
	ctx := kube.WithFence(t.Context(), func(context.Context) error {
		if asked++; asked > 1 {
			return lost
		}
		return nil
	})
	requests, err := createThrough(ctx, t, reply{500, ""})
	Is(t, errors.Is(err, lost), "true")
	Is(t, requests, "1")
}

func TestDiscoverySeesAKindThatArrives(t *testing.T) {
	c := NewCorner(t)
	kind := c.Objects(Widget(""))[0].GroupVersionKind()
	_, err := c.Mapping(t.Context(), kind)
	Is(t, kube.IsNotServed(err), "true")
	c.Apply(WidgetCRD(""))
	kind.Version = "v1beta1"
	_, err = c.Mapping(t.Context(), kind)
	Says(t, err, "only in v1")
	mapping, err := c.NearestMapping(t.Context(), kind)
	Must(t, err)
	Is(t, mapping.Resource.Resource, "widgets")
}
