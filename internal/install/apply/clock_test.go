package apply

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTimeInTheQueueIsNotCounted(t *testing.T) {
	// The time in the bubble is simulated.
	synctest.Test(t, func(t *testing.T) {
		began, expired := time.Now(), make(chan struct{})
		c := startClock(time.Minute, func() { close(expired) })
		c.count(1, 1)
		time.Sleep(time.Hour)
		c.count(0, -1)
		time.Sleep(20 * time.Second)
		// While one component works, another one's wait for a slot counts.
		c.count(1, 1)
		time.Sleep(10 * time.Second)
		if left := c.remaining(); left != 30*time.Second {
			t.Errorf("%s are left", left)
		}
		c.count(-1, 0)
		time.Sleep(time.Hour)
		c.count(0, -1)
		if <-expired; time.Since(began) != 2*time.Hour+time.Minute {
			t.Errorf("it expired after %s", time.Since(began))
		}
	})
}
