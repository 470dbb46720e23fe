package kube

import (
	"context"
	"fmt"
	"sync"
)

const (
	// persistentWarning is the only code that the API server gives its warnings.
	persistentWarning = 299
	// maxRememberedWarnings bounds the memory of a process that runs for months.
	maxRememberedWarnings = 1000
)

type warnings struct {
	mu     sync.Mutex
	report func(string)
	seen   map[string]bool
}

// OnWarning sends each distinct warning of the API server to report, once and one at a time.
// Until it is called, warnings are dropped.
func (c *Cluster) OnWarning(report func(message string)) {
	c.warnings.mu.Lock()
	defer c.warnings.mu.Unlock()
	c.warnings.report = report
}

type quietKey struct{}

// WithoutWarnings drops the server's warnings for requests made under the returned context.
func WithoutWarnings(ctx context.Context) context.Context {
	return context.WithValue(ctx, quietKey{}, true)
}

type subjectKey struct{}

// WarningsAbout has the server's warnings name an object, which they do not do by themselves.
func WarningsAbout(ctx context.Context, subject fmt.Stringer) context.Context {
	return context.WithValue(ctx, subjectKey{}, subject)
}

func (w *warnings) HandleWarningHeaderWithContext(ctx context.Context, code int, _, message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if code != persistentWarning || w.report == nil || w.seen[message] || ctx.Value(quietKey{}) != nil {
		return
	}
	if w.seen == nil || len(w.seen) >= maxRememberedWarnings {
		w.seen = map[string]bool{}
	}
	w.seen[message] = true
	if subject, named := ctx.Value(subjectKey{}).(fmt.Stringer); named {
		message = subject.String() + ": " + message
	}
	w.report(message)
}
