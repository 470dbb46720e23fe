package app

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Span is a flag for a length of time that may be given in days, such as 30d or 1d12h.
type Span struct{ Value time.Duration }

const day = 24 * time.Hour

func (s *Span) String() string {
	switch {
	case s.Value == 0:
		return ""
	case s.Value%day == 0:
		return fmt.Sprintf("%dd", s.Value/day)
	}
	return s.Value.String()
}

// Type names the value in help.
func (s *Span) Type() string { return "duration" }

// Set takes the flag's value.
func (s *Span) Set(text string) error {
	const maxDays = 36500
	invalid := errors.New("use a length of time such as 12h or 30d")
	s.Value = 0
	if count, rest, hasDays := strings.Cut(text, "d"); hasDays {
		days, err := strconv.ParseUint(count, 10, 32)
		if err != nil || days > maxDays {
			return invalid
		}
		if s.Value, text = time.Duration(days)*day, rest; rest == "" {
			return nil
		}
	}
	rest, err := time.ParseDuration(text)
	if s.Value += rest; err != nil || rest < 0 || s.Value < 0 {
		return invalid
	}
	return nil
}

// Now is the time that goes into published files: SOURCE_DATE_EPOCH if that is set, and then fixed is true.
func Now() (now time.Time, fixed bool, err error) {
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		return time.Now().UTC().Truncate(time.Second), false, nil
	}
	seconds, err := strconv.ParseUint(epoch, 10, 37)
	if err != nil {
		return now, false, fmt.Errorf("SOURCE_DATE_EPOCH is %q, not a number of seconds since 1970", epoch)
	}
	return time.Unix(int64(seconds), 0).UTC(), true, nil
}
