package bundlecmd

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubepkg/kubepkg/internal/cli/ui"
)

func TestWithoutATerminalProgressIsALineNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		m := newMeter(ui.NewStream(&log), "importing")
		m.Start(2 << 30)
		for range 2 {
			m.Add(500 << 20)
			time.Sleep(logPause) // The clock is synctest's.
			synctest.Wait()
		}
		m.Close()
		if want := "importing: 500.0 MiB of 2.0 GiB, 100.0 MiB/s\nimporting: 1000.0 MiB of 2.0 GiB, 100.0 MiB/s\n"; log.String() != want {
			t.Errorf("got\n%swant\n%s", &log, want)
		}
	})
}
