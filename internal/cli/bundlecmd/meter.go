package bundlecmd

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/kubepkg/kubepkg/internal/cli/ui"
)

// logPause is the time between lines where there is no terminal.
const logPause = 5 * time.Second

// meter shows bytes and their rate: as a bar on a terminal, and as a line now and then elsewhere.
type meter struct {
	out   *ui.Stream
	verb  string
	done  atomic.Int64
	stop  chan struct{}
	shown sync.WaitGroup
}

func newMeter(out *ui.Stream, verb string) *meter {
	return &meter{out: out, verb: verb, stop: make(chan struct{})}
}

func (m *meter) Add(bytes int64) { m.done.Add(bytes) }

func (m *meter) Start(total int64) {
	started := time.Now()
	state := func() string {
		done := m.done.Load()
		return fmt.Sprintf("%s of %s, %s/s", size(done), size(total), size(int64(float64(done)/max(time.Since(started).Seconds(), 0.001))))
	}
	pause, show, finish := logPause, func() { m.out.Printf("%s: %s\n", m.verb, state()) }, func() {}
	if m.out.Terminal {
		var live *mpb.Progress
		restore := m.out.Divert(func(terminal io.Writer) io.Writer {
			live = mpb.New(mpb.WithOutput(terminal), mpb.WithWidth(40))
			return live
		})
		bar := live.AddBar(0, mpb.PrependDecorators(decor.Name(m.verb)), mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return state() })))
		bar.SetTotal(total, false)
		pause, show = 100*time.Millisecond, func() { bar.SetCurrent(m.done.Load()) }
		finish = func() {
			show()
			bar.Abort(false)
			live.Wait()
			restore()
		}
	}
	m.shown.Go(func() {
		ticker := time.NewTicker(pause)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				show()
			case <-m.stop:
				finish()
				return
			}
		}
	})
}

// Close gives the stream back.
func (m *meter) Close() {
	close(m.stop)
	m.shown.Wait()
}

func size(bytes int64) string {
	if bytes < 1<<10 {
		return fmt.Sprintf("%d B", bytes)
	}
	return fmt.Sprintf("% .1f", decor.SizeB1024(bytes))
}
