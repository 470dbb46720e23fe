package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// minRollbackTime is what an automatic rollback gets even under a shorter timeout, so that it is not given up halfway.
const minRollbackTime = time.Minute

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

// explain adds the limit to an error that the deadline caused, unless the error names it already.
func (e *timeoutError) explain(err error) error {
	var named *timeoutError
	if !errors.Is(err, context.DeadlineExceeded) || errors.As(err, &named) {
		return err
	}
	return &timeoutError{after: e.after, during: err}
}
