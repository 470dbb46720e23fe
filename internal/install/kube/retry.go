package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

const (
	firstPause    = 50 * time.Millisecond
	longestPause  = time.Second
	maxRetryAfter = 5 * time.Second
	// faultPatience is how long a request is retried through 429s, 5xx and dropped connections.
	faultPatience = 15 * time.Second
	// webhookPatience is how long a write waits for an admission webhook to start answering.
	webhookPatience = 90 * time.Second
)

// settledFailures are texts in 5xx replies that the request itself caused, so that a retry cannot help.
var settledFailures = []string{
	"denied the request",
	"failed to create typed patch object",
	"failed to create typed live object",
	"does not contain declared merge key",
	"request is too large",
	"larger than max",
}

// retrier is the transport that retries a request after transient failures.
type retrier struct {
	next http.RoundTripper
	// reached is set by the first reply. Before that, a failed dial means a wrong address and is not retried.
	reached atomic.Bool
}

type patienceKey struct{}

// WithPatience sets how long a request under the returned context is retried through 429s, 5xx and dropped
// connections. With 0 it is made once.
func WithPatience(ctx context.Context, patience time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, patience)
}

func patienceOf(ctx context.Context) time.Duration {
	if patience, ok := ctx.Value(patienceKey{}).(time.Duration); ok {
		return patience
	}
	return faultPatience
}

func (r *retrier) WrappedRoundTripper() http.RoundTripper { return r.next }

// RoundTrip does not count the time that a fence holds a request up. A Lease's fence does so for as long as the
// cluster is out of reach, so its holder's requests outlast an outage, but not a fault of their own.
func (r *retrier) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if isWrite(req) {
		if err := CheckFence(ctx); err != nil {
			if req.Body != nil {
				_ = req.Body.Close()
			}
			return nil, err
		}
	}
	repeatable := patienceOf(ctx) > 0 && (req.Body == nil || req.Body == http.NoBody || req.GetBody != nil)
	var firstFailure time.Time
	for attempt := 0; ; attempt++ {
		resp, body, err := r.try(req)
		if errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil {
			return nil, cmp.Or(CheckFence(ctx), err)
		}
		patience := r.patience(req, resp, body, err)
		if patience == 0 || !repeatable {
			return resp, err
		}
		if attempt == 0 {
			firstFailure = time.Now()
		}
		pause := max(backoff(attempt), takeRetryAfter(resp))
		exhausted := time.Since(firstFailure) > patience || !sleep(ctx, pause)
		fenced := time.Now()
		if err := CheckFence(ctx); err != nil {
			return nil, err
		}
		if held := time.Since(fenced); held > longestPause {
			firstFailure, exhausted = time.Now(), false
		}
		if exhausted {
			// When time runs out, the last reply says more than "deadline exceeded" would.
			return resp, err
		}
		if req, err = rewound(req); err != nil {
			return nil, err
		}
	}
}

// try makes one attempt. It reads the whole reply, unless that is a stream, so that a connection
// dropped half-way through is a failed attempt too.
func (r *retrier) try(req *http.Request) (*http.Response, []byte, error) {
	resp, err := r.next.RoundTrip(req)
	if err != nil {
		return nil, nil, err
	}
	r.reached.Store(true)
	if resp.StatusCode < http.StatusBadRequest && isStream(req) {
		return resp, nil, nil
	}
	body, err := io.ReadAll(resp.Body)
	_ = resp.Body.Close()
	if err != nil {
		return nil, nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, body, nil
}

// patience returns how long to keep retrying after this outcome, or 0 if it is final.
func (r *retrier) patience(req *http.Request, resp *http.Response, body []byte, err error) time.Duration {
	if err != nil {
		if req.Context().Err() == nil && r.isDropped(err) {
			return patienceOf(req.Context())
		}
		return 0
	}
	// The text is searched because the status may be JSON or protobuf.
	says := func(text string) bool { return bytes.Contains(body, []byte(text)) }
	switch code := resp.StatusCode; {
	case code == http.StatusTooManyRequests:
		return patienceOf(req.Context())
	case code == http.StatusForbidden && isWrite(req) && says("error looking up service account"):
		// A new namespace gets its default account a moment after it is made.
		return patienceOf(req.Context())
	case code < http.StatusInternalServerError, code == http.StatusNotImplemented:
		return 0
	case says(webhookUnreachable) && isWrite(req):
		return webhookPatience
	case says(webhookUnreachable):
		return 0
	}
	for _, text := range settledFailures {
		if says(text) {
			return 0
		}
	}
	return patienceOf(req.Context())
}

func (r *retrier) isDropped(err error) bool {
	var op *net.OpError
	if errors.As(err, &op) {
		switch op.Op {
		case "dial", "proxyconnect":
			return r.reached.Load()
		case "read", "write", "readfrom":
			return true
		}
	}
	// net/http does not export the types of its HTTP/2 errors.
	text := err.Error()
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || utilnet.IsProbableEOF(err) ||
		strings.Contains(text, "http2:") || strings.Contains(text, "stream error") ||
		strings.Contains(text, "server closed idle connection")
}

const webhookUnreachable = "failed calling webhook"

// IsWebhookDown reports whether the server could not reach an admission webhook, as opposed to
// the webhook denying the request.
func IsWebhookDown(err error) bool {
	return err != nil && strings.Contains(err.Error(), webhookUnreachable)
}

func isWrite(req *http.Request) bool {
	return req.Method != http.MethodGet && req.Method != http.MethodHead && !req.URL.Query().Has("dryRun")
}

func isStream(req *http.Request) bool {
	query := req.URL.Query()
	return query.Has("watch") || query.Has("follow") || req.Header.Get("Upgrade") != ""
}

// takeRetryAfter reads the Retry-After header and removes it. Otherwise client-go would repeat all our
// attempts ten times.
func takeRetryAfter(resp *http.Response) time.Duration {
	if resp == nil {
		return 0
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	resp.Header.Del("Retry-After")
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}

func rewound(req *http.Request) (*http.Request, error) {
	if req.GetBody == nil {
		return req, nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, err
	}
	again := req.Clone(req.Context())
	again.Body = body
	return again, nil
}

// backoff doubles with each attempt, with jitter so that concurrent requests spread out.
func backoff(attempt int) time.Duration {
	pause := min(firstPause<<min(attempt, 10), longestPause)
	return pause/2 + rand.N(pause/2)
}

// sleep reports whether the pause passed before ctx ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}
