// Package hint attaches a next step to an error.
package hint

import (
	"fmt"
	"slices"
)

// hinter is any error that knows a next step. Packages need not import hint to offer one.
type hinter interface{ Hint() string }

type hinted struct {
	error
	hint string
}

func (h *hinted) Unwrap() error { return h.error }
func (h *hinted) Hint() string  { return h.hint }

// With returns err carrying a next step, or nil if err is nil.
func With(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &hinted{error: err, hint: fmt.Sprintf(format, args...)}
}

// Of returns the distinct next steps in err's tree, outermost first.
func Of(err error) []string {
	var hints []string
	var walk func(error)
	walk = func(err error) {
		if h, ok := err.(hinter); ok && h.Hint() != "" && !slices.Contains(hints, h.Hint()) {
			hints = append(hints, h.Hint())
		}
		switch wrapper := err.(type) { //nolint:errorlint // This is the walk that errors.As would stop early.
		case interface{ Unwrap() error }:
			walk(wrapper.Unwrap())
		case interface{ Unwrap() []error }:
			for _, inner := range wrapper.Unwrap() {
				walk(inner)
			}
		}
	}
	walk(err)
	return hints
}
