package operator

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// serve answers probes and scrapes from the start. A standby counts as ready, or a rolling update could never end.
func (o *operator) serve() (stop func(), err error) {
	own := prometheus.NewRegistry()
	own.MustRegister(o.metrics)
	metrics, probes := http.NewServeMux(), http.NewServeMux()
	metrics.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{own, ctrlmetrics.Registry}, promhttp.HandlerOpts{}))
	probes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	probes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !o.webhook.Ready() {
			http.Error(w, "the image policy is not served yet", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	var servers []*http.Server
	stop = func() {
		for _, server := range servers {
			_ = server.Close()
		}
	}
	for _, endpoint := range []struct {
		name, address, flag string
		handler             http.Handler
	}{{"metrics", o.MetricsAddress, "--metrics-bind-address", metrics}, {"probes", o.ProbeAddress, "--health-probe-bind-address", probes}} {
		if endpoint.address == "0" || endpoint.address == "" {
			continue
		}
		listener, err := net.Listen("tcp", endpoint.address)
		if err != nil {
			stop()
			return nil, hint.With(fmt.Errorf("serve %s: %w", endpoint.name, err), "choose another address with %s, or 0 for none", endpoint.flag)
		}
		server := &http.Server{Handler: endpoint.handler, ReadHeaderTimeout: 10 * time.Second}
		servers = append(servers, server)
		o.Log.Info("serving "+endpoint.name, "address", listener.Addr().String())
		go func() { _ = server.Serve(listener) }()
	}
	return stop, nil
}
