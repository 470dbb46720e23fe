package status

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
)

type reasonError struct {
	reason string
	error
}

func (e *reasonError) Unwrap() error { return e.error }

// WithReason gives an error the reason that a Package's Ready condition reports it under.
func WithReason(reason string, err error) error { return &reasonError{reason, err} }

// ReasonOf is the reason that an error is reported under.
func ReasonOf(err error) string {
	var reasoned *reasonError
	if errors.As(err, &reasoned) {
		return reasoned.reason
	}
	return api.ReasonInvalidConfiguration
}

// NotReadyError says that a change cannot start, because of a package that it waits for.
type NotReadyError struct {
	Package string
	// Removing is set if Package has to be removed first, and not to turn ready.
	Removing bool
}

// WaitsFor returns a *NotReadyError with its reason.
func WaitsFor(pkg string, removing bool) error {
	return WithReason(api.ReasonRequirementsNotMet, &NotReadyError{Package: pkg, Removing: removing})
}

func (e *NotReadyError) Error() string {
	if e.Removing {
		return fmt.Sprintf("skipped, since %s was not removed", e.Package)
	}
	return fmt.Sprintf("skipped, since %s is not ready", e.Package)
}

// waiting is the wording for a condition, since the operator does not give up.
func (e *NotReadyError) waiting() string {
	if e.Removing {
		return "waiting for " + e.Package + " to be removed"
	}
	return "waiting for " + e.Package + " to be ready"
}

// List shows several errors under one title. One error needs no title, and none gives nil.
func List(title string, errs []error) error {
	if len(errs) <= 1 {
		return errors.Join(errs...)
	}
	return &listError{title: title, items: errs}
}

type listError struct {
	title string
	items []error
}

func (e *listError) Error() string {
	lines := []string{e.title}
	for _, item := range e.items {
		lines = append(lines, "  "+strings.ReplaceAll(strings.TrimSpace(item.Error()), "\n", "\n    "))
	}
	return strings.Join(lines, "\n")
}

func (e *listError) Unwrap() []error { return e.items }
