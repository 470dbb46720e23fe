package app

import (
	"errors"
	"fmt"
)

// ErrDifferences ends a command under --exit-code with status 3 and no message.
var ErrDifferences = errors.New("differences were found")

// UsageError ends a command with status 2.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

// Usagef says what is wrong with the command line.
func Usagef(format string, args ...any) error { return &UsageError{Err: fmt.Errorf(format, args...)} }
