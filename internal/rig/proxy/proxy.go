// Package proxy stands between a client and an API server, to count its requests and to inject faults.
package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Request is one request that reached the proxy.
type Request struct {
	Method, Path string
	Query        url.Values
	// Arrived is when it came. Answered is zero until its answer has ended.
	Arrived, Answered time.Time
	// Created names the object that a POST has made, as KIND NAME. It is set only after NameCreated.
	Created string
}

func (r Request) String() string { return r.Method + " " + r.Path }

// Writes reports whether the request may change what the cluster stores. Dry runs and reviews do not.
func (r Request) Writes() bool {
	return r.Method != http.MethodGet && !r.Query.Has("dryRun") && !strings.HasSuffix(r.Path, "reviews")
}

// OnLease reports whether the request is about a Lease.
func (r Request) OnLease() bool { return strings.HasPrefix(r.Path, "/apis/coordination.k8s.io/") }

// Fault is what happens to a request. The zero value passes it on.
type Fault struct {
	// Status answers with this code, and passes nothing on.
	Status int
	// Drop cuts the connection, and passes nothing on.
	Drop bool
	// Landed passes the request on and is called once the server has answered. The answer is then lost.
	Landed func()
	// Finish passes the request on, and sees it through even if its client dies meanwhile.
	Finish bool
}

// Proxy is safe for concurrent use.
type Proxy struct {
	server  *httptest.Server
	forward *httputil.ReverseProxy
	token   string

	mu       sync.Mutex
	requests []*Request
	decide   func(Request) Fault
	latency  time.Duration
}

// Start serves on loopback, with TLS and HTTP/2 as an API server does. Clients bring their own tokens.
func Start(upstream *rest.Config) (*Proxy, error) {
	target, err := url.Parse(upstream.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(upstream))
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{token: upstream.BearerToken, forward: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	return p, nil
}

// Close stops the proxy and ends its watches.
func (p *Proxy) Close() {
	_ = p.server.Config.Close() // So that no client starts a new watch.
	p.server.Close()
}

// RESTConfig reaches the cluster through the proxy.
func (p *Proxy) RESTConfig() *rest.Config {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return &rest.Config{Host: p.server.URL, BearerToken: p.token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
}

// Inject has decide choose the fault for each request from now on; nil ends that. It is called
// concurrently, before the request is passed on, and may block to hold the request up.
func (p *Proxy) Inject(decide func(Request) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.decide = decide
}

// Cut drops every request and every open connection until Inject is called.
func (p *Proxy) Cut() {
	p.Inject(func(Request) Fault { return Fault{Drop: true} })
	p.server.CloseClientConnections()
}

// Delay adds to the round trip of every request.
func (p *Proxy) Delay(latency time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latency = latency
}

// NameCreated has the proxy read the answers that report a new object in JSON. Call it before the first request.
func (p *Proxy) NameCreated() {
	p.forward.ModifyResponse = func(answer *http.Response) error {
		if answer.StatusCode != http.StatusCreated {
			return nil
		}
		body, err := io.ReadAll(answer.Body)
		if err := errors.Join(err, answer.Body.Close()); err != nil {
			return err
		}
		answer.Body = io.NopCloser(bytes.NewReader(body))
		var created metav1.PartialObjectMetadata
		if json.Unmarshal(body, &created) == nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			answer.Request.Context().Value(loggedKey{}).(*Request).Created = created.Kind + " " + created.Name
		}
		return nil
	}
}

// loggedKey finds the proxy's own note of a request in that request's context.
type loggedKey struct{}

// Requests lists what has come since the last Reset.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := make([]Request, len(p.requests))
	for i, request := range p.requests {
		requests[i] = *request
	}
	return requests
}

// Writes lists the Requests that write, but for those to Leases.
func (p *Proxy) Writes() []Request {
	return slices.DeleteFunc(p.Requests(), func(r Request) bool { return !r.Writes() || r.OnLease() })
}

// Writing reports whether one of the Requests that write has not been answered yet.
func (p *Proxy) Writing() bool {
	return slices.ContainsFunc(p.Requests(), func(r Request) bool { return r.Writes() && r.Answered.IsZero() })
}

// Reset forgets the requests so far.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	request := Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Arrived: time.Now()}
	logged := new(request)
	r = r.WithContext(context.WithValue(r.Context(), loggedKey{}, logged))
	p.mu.Lock()
	p.requests = append(p.requests, logged)
	decide, latency := p.decide, p.latency
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		logged.Answered = time.Now()
	}()
	time.Sleep(latency)
	var fault Fault
	if decide != nil {
		fault = decide(request)
	}
	switch {
	case fault.Drop:
		panic(http.ErrAbortHandler)
	case fault.Status != 0:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(fault.Status)
		fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","message":"injected fault","code":%d}`, fault.Status)
	case fault.Landed != nil:
		// A watch has no end to wait for.
		if request.Query.Get("watch") == "" {
			p.forward.ServeHTTP(httptest.NewRecorder(), r.WithContext(context.WithoutCancel(r.Context())))
		}
		fault.Landed()
		panic(http.ErrAbortHandler)
	case fault.Finish:
		// Given a context that cannot end, the reverse proxy would watch the client's connection instead.
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		p.forward.ServeHTTP(w, r.WithContext(ctx))
	default:
		p.forward.ServeHTTP(w, r)
	}
}
