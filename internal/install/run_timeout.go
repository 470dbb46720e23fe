package install

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// leastUndoTime is what an automatic rollback gets even under a shorter timeout, since giving up halfway helps nobody.
const leastUndoTime = time.Minute

func withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, &timeoutError{after: limit})
}

type timeoutError struct {
	after time.Duration
	// during is the error of what was cut short, or nil.
	during error
}

func (e *timeoutError) Error() string {
	const plain = "timed out"
	text := fmt.Sprintf("%s after %s", plain, e.after)
	switch {
	case e.during == nil:
		return text
	case strings.Contains(e.during.Error(), plain):
		return strings.Replace(e.during.Error(), plain, text, 1)
	}
	return text + ": " + e.during.Error()
}

func (e *timeoutError) Unwrap() error        { return e.during }
func (e *timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }
