package imagepolicy

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// retryPause follows a failure to label a namespace or to keep the certificate.
const retryPause = 5 * time.Second

// Webhook is the policy as one replica serves it.
type Webhook struct {
	Options
	store  *store.Store
	log    *slog.Logger
	cache  cache.Cache
	events record.EventRecorder

	// view and serving are nil until the replica is ready.
	view    atomic.Pointer[view]
	serving atomic.Pointer[identity]
}

// Start listens at once, and answers as soon as it is Ready. stop returns when all has ended.
func Start(ctx context.Context, on *store.Store, options Options, log *slog.Logger) (w *Webhook, stop func(), err error) {
	w = &Webhook{Options: options, store: on, log: log}
	if w.cache, err = newCache(on); err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", fmt.Sprint(":", options.Port))
	if err != nil {
		return nil, nil, hint.With(fmt.Errorf("serve the image policy: %w", err), "choose another port with --webhook-port")
	}
	ctx, cancel := context.WithCancel(ctx)
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: on.Cluster.Typed.CoreV1().Events("")})
	w.events = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubepkg-image-policy"})

	routes := http.NewServeMux()
	routes.Handle("POST /mutate-pods", &admission.Webhook{Handler: admission.HandlerFunc(w.admit)})
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: w.certificate},
	}
	log.Info("serving the image policy", "address", listener.Addr().String(), "mode", options.Mode)
	var running sync.WaitGroup
	for _, run := range []func(context.Context) error{w.cache.Start, w.follow, w.keepCertificate, func(context.Context) error { return server.ServeTLS(listener, "", "") }} {
		running.Go(func() {
			if err := run(ctx); err != nil && ctx.Err() == nil {
				log.Error("a part of the image policy has stopped", "cause", err)
			}
		})
	}
	return w, func() {
		cancel()
		_ = server.Close()
		running.Wait()
	}, nil
}

// Ready reports whether the replica can judge pods. A nil Webhook has none to judge.
func (w *Webhook) Ready() bool { return w == nil || w.view.Load() != nil && w.serving.Load() != nil }
