package ui

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// repeatPause is how long a log stays quiet about a task whose state keeps changing.
const repeatPause = 5 * time.Second

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Progress shows one live line for each running task on a terminal, and plain lines anywhere else.
type Progress struct {
	out     *Stream
	live    *mpb.Progress
	restore func()

	mu    sync.Mutex
	tasks map[string]*task
}

type task struct {
	started time.Time
	state   atomic.Pointer[string]
	bar     *mpb.Bar
	// pending prints the state once the log has been quiet for repeatPause.
	pending *time.Timer
}

// NewProgress takes over out until Close. What else is written to it appears above the live lines.
func NewProgress(out *Stream) *Progress {
	p := &Progress{out: out, tasks: map[string]*task{}}
	if out.Terminal {
		p.restore = out.Divert(func(terminal io.Writer) io.Writer {
			p.live = mpb.New(mpb.WithOutput(terminal), mpb.WithRefreshRate(100*time.Millisecond))
			return p.live
		})
	}
	return p
}

// Update starts a task or changes what it is doing.
func (p *Progress) Update(name, state string) {
	name, state = Line(name), Line(state)
	p.mu.Lock()
	defer p.mu.Unlock()
	t, running := p.tasks[name]
	if !running {
		t = &task{started: time.Now()}
		p.tasks[name] = t
	}
	if old := t.state.Swap(&state); old != nil && *old == state {
		return
	}
	switch {
	case p.live != nil && !running:
		t.bar = p.live.New(0, mpb.NopStyle(), mpb.PrependDecorators(decor.Any(func(decor.Statistics) string {
			elapsed := time.Since(t.started)
			frame := spinner[int(elapsed/(100*time.Millisecond))%len(spinner)]
			return fmt.Sprintf("%s %s  %s  %s", p.out.Paint(Cyan, string(frame)), name, p.out.Paint(Dim, Elapsed(elapsed)), *t.state.Load())
		})))
	case !running:
		p.out.Printf("%s: %s\n", name, state)
	case p.live == nil && t.pending == nil:
		t.pending = time.AfterFunc(repeatPause, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.tasks[name] == t {
				t.pending = nil
				p.out.Printf("%s: %s\n", name, *t.state.Load())
			}
		})
	}
}

// Finish ends a task with a line that stays.
func (p *Progress) Finish(name string, style Style, mark, result string) {
	name, result = Line(name), Line(result)
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.tasks[name]; t != nil {
		result += " " + p.out.Paint(Dim, "("+Elapsed(time.Since(t.started))+")")
		p.drop(name)
	}
	if p.live == nil {
		p.out.Printf("%s: %s\n", name, result)
	} else {
		p.out.Printf("%s %s  %s\n", p.out.Paint(style, mark), name, result)
	}
}

// Drop ends a task without a word.
func (p *Progress) Drop(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(Line(name))
}

func (p *Progress) drop(name string) {
	if t := p.tasks[name]; t != nil && t.bar != nil {
		t.bar.Abort(true)
	}
	delete(p.tasks, name)
}

// Close drops the tasks that are left and gives the stream back.
func (p *Progress) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name := range p.tasks {
		p.drop(name)
	}
	if p.live != nil {
		p.restore()
		p.live.Wait()
	}
}
