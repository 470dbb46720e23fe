package api

import (
	"errors"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // The operator's image has no zone files.
)

var errDays = errors.New("days must be among Mon, Tue, Wed, Thu, Fri, Sat and Sun")

// UntilOpen is 0 inside the window, and for a nil one.
func (window *WindowGate) UntilOpen(now time.Time) (time.Duration, error) {
	if window == nil {
		return 0, nil
	}
	zone, err := time.LoadLocation(window.TimeZone)
	if err != nil || window.TimeZone == "Local" {
		return 0, fmt.Errorf("%q is not a time zone such as Europe/Berlin", window.TimeZone)
	}
	start, startErr := time.Parse("15:04", window.Start)
	end, endErr := time.Parse("15:04", window.End)
	if startErr != nil || endErr != nil {
		return 0, errors.New("start and end must be times such as 09:00")
	}
	for _, day := range window.Days {
		if !slices.Contains([]string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}, day) {
			return 0, errDays
		}
	}
	year, month, today := now.In(zone).Date()
	// Yesterday's window may still be open.
	for day := today - 1; day <= today+7; day++ {
		weekday := time.Date(year, month, day, 12, 0, 0, 0, zone).Format("Mon")
		opens, lastDay := time.Date(year, month, day, start.Hour(), start.Minute(), 0, 0, zone), day
		if !end.After(start) {
			lastDay++
		}
		closes := time.Date(year, month, lastDay, end.Hour(), end.Minute(), 0, 0, zone)
		if now.Before(closes) && (len(window.Days) == 0 || slices.Contains(window.Days, weekday)) {
			return max(0, opens.Sub(now)), nil
		}
	}
	return 0, errDays
}
