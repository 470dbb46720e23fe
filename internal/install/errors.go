package install

import (
	"errors"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
)

// listError shows several errors under one title.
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

// reasonError gives a problem the reason that a Package's Ready condition reports it under.
type reasonError struct {
	reason string
	error
}

func (e *reasonError) Unwrap() error { return e.error }

func reasonOf(err error) string {
	var reasoned *reasonError
	if errors.As(err, &reasoned) {
		return reasoned.reason
	}
	return api.ReasonInvalidConfiguration
}
