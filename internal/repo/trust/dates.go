package trust

import (
	"fmt"
	"time"
)

const (
	// ClockSkew is how far ahead of this machine's clock an index may be dated.
	ClockSkew = 10 * time.Minute

	day = 24 * time.Hour
)

// Dates are an index's own dates. A zero time means that the index has none.
type Dates struct{ Generated, Expires time.Time }

// Expiry is the date after which one signed file is refused.
type Expiry struct {
	// What is "index" or "root", or in TUF "timestamp", "snapshot" or "targets".
	What string    `json:"what"`
	At   time.Time `json:"at"`
}

// Warning says that the file has expired or soon will, or is "" while there is time.
func (e Expiry) Warning(now time.Time) string {
	notice := 7 * day
	switch e.What {
	case "root": // Its key holders take a while to gather.
		notice = 30 * day
	case "timestamp": // Short-lived by design.
		notice = day
	}
	switch {
	case now.After(e.At):
		return fmt.Sprintf("the %s expired on %s", e.What, stamp(e.At))
	case e.At.Sub(now) < notice:
		return fmt.Sprintf("the %s expires on %s", e.What, stamp(e.At))
	}
	return ""
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// checkExpiry records a date, and refuses the file once the date and the policy's grace have passed.
func (v *verifier) checkExpiry(what string, at time.Time) error {
	v.result.Expiries = append(v.result.Expiries, Expiry{What: what, At: at})
	grace := v.Policy.AllowExpired
	switch {
	case !v.Now.After(at.Add(grace)):
		return nil
	case grace > 0:
		return refuse(Expired, "the %s expired on %s, longer ago than the %s allowed", what, stamp(at), grace)
	}
	return refuse(Expired, "the %s expired on %s: a stale copy, or a freeze attack", what, stamp(at))
}

func (v *verifier) checkDates(dates Dates) error {
	latest := v.Now.Add(ClockSkew)
	floor := v.result.Accepted.Generated
	if floor.After(latest) {
		// Such a date was never true, and honouring it would lock out every honest index.
		floor = time.Time{}
	}
	switch {
	case dates.Generated.After(latest):
		return refuse(FastForward, "%s is dated %s, in the future", v.Index, stamp(dates.Generated))
	case dates.Generated.IsZero() && !floor.IsZero():
		return refuse(Rollback, "%s has no date, so it may be older than the one accepted before, of %s", v.Index, stamp(floor))
	case dates.Generated.Before(floor):
		return refuse(Rollback, "%s of %s is older than the one accepted before, of %s, and may be replayed", v.Index, stamp(dates.Generated), stamp(floor))
	case !dates.Expires.IsZero():
		return v.checkExpiry("index", dates.Expires)
	case v.result.Mode == ModeChain:
		return refuse(Malformed, "%s never expires, and under a root chain it must (`kubepkg repo index --expires`)", v.Index)
	}
	return nil
}
