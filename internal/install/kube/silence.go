package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

// firstReplyTime is how long a server that has never answered may take to start an answer.
const firstReplyTime = 20 * time.Second

var errSilent = fmt.Errorf("it accepts connections, but has not answered in %s", firstReplyTime)

// silence ends the requests to an address that accepts connections and says nothing. A server that has answered once has timeouts of its own.
type silence struct {
	broken atomic.Bool
	// noticed is when a request last ran out, so that those which follow it at once do not wait again.
	noticed atomic.Pointer[time.Time]
}

type impatient struct {
	*silence
	next http.RoundTripper
}

func (i impatient) WrappedRoundTripper() http.RoundTripper { return i.next }

func (i impatient) RoundTrip(req *http.Request) (*http.Response, error) {
	if i.broken.Load() {
		return i.next.RoundTrip(req)
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	if noticed := i.noticed.Load(); noticed != nil && time.Since(*noticed) < firstReplyTime/4 {
		cancel(errSilent)
	}
	defer time.AfterFunc(firstReplyTime, func() {
		if !i.broken.Load() {
			i.noticed.Store(new(time.Now()))
			cancel(errSilent)
		}
	}).Stop()
	resp, err := i.next.RoundTrip(req.WithContext(ctx))
	if err == nil {
		i.broken.Store(true)
	} else if errors.Is(context.Cause(ctx), errSilent) {
		err = errSilent
	}
	return resp, err
}
