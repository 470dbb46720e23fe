package apply

import (
	"sync"
	"time"
)

// clock counts down the time of a change. It stands still while all of the change's work waits for a
// worker slot, since that is the doing of other packages. A nil clock does nothing.
type clock struct {
	mu    sync.Mutex
	timer *time.Timer
	// left is what remained at since, which is zero while the clock stands still.
	left  time.Duration
	since time.Time
	// queued of the pieces of work under way wait for a slot.
	pieces, queued int
	stopped        bool
}

func startClock(limit time.Duration, expire func()) *clock {
	return &clock{timer: time.AfterFunc(limit, expire), left: limit, since: time.Now()}
}

// count changes the number of pieces of work, and of those that are queued.
func (c *clock) count(pieces, queued int) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pieces, c.queued = c.pieces+pieces, c.queued+queued
	switch runs := c.queued == 0 || c.queued < c.pieces; {
	case c.stopped:
	case runs && c.since.IsZero():
		c.since = time.Now()
		c.timer.Reset(c.left)
	case !runs && !c.since.IsZero():
		c.left, c.since = c.left-time.Since(c.since), time.Time{}
		c.stopped = !c.timer.Stop()
	}
}

func (c *clock) remaining() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.since.IsZero() {
		return c.left
	}
	return c.left - time.Since(c.since)
}

func (c *clock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.timer.Stop()
}
