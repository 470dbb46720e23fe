package sandbox

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"
)

// idleTime is how long a worker waits for another chart.
const idleTime = 5 * time.Second

// worker is the parent's end of a process that renders.
type worker struct {
	cmd    *exec.Cmd
	orders *gob.Encoder
	// reports is closed once the process has ended.
	reports chan report
	stderr  bytes.Buffer
	retire  *time.Timer
}

func startWorker() (*worker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	w := &worker{cmd: exec.Command(self), reports: make(chan report)}
	w.cmd.Env, w.cmd.Stderr, w.cmd.SysProcAttr = append(os.Environ(), workerEnv+"=1"), &w.stderr, ownGroup()
	in, err := w.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := w.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := w.cmd.Start(); err != nil {
		return nil, err
	}
	w.orders = gob.NewEncoder(in)
	go func() {
		defer close(w.reports)
		relay(out, w.reports)
		_ = w.cmd.Wait() // ProcessState says how it ended.
	}()
	return w, nil
}

// resident is the worker's own memory in bytes, or 0 on a system that does not tell. The worker watches itself too,
// but cannot while its collector waits for one huge allocation to be filled.
func (w *worker) resident() int {
	var size, resident, shared int
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", w.cmd.Process.Pid))
	_, _ = fmt.Sscan(string(text), &size, &resident, &shared)
	return (resident - shared) * os.Getpagesize()
}

// kill returns once the process is gone.
func (w *worker) kill() {
	_ = w.cmd.Process.Kill() // It may have ended already.
	for range w.reports {
	}
}

// pool keeps the workers that have nothing to do.
type pool struct {
	mu   sync.Mutex
	idle []*worker
}

var workers pool

func (p *pool) get() (*worker, error) {
	if w := p.take(func(*worker) bool { return true }); w != nil {
		return w, nil
	}
	w, err := startWorker()
	if err != nil {
		return nil, fmt.Errorf("start the process that renders: %w", err)
	}
	return w, nil
}

// take returns nil if no idle worker matches.
func (p *pool) take(matches func(*worker) bool) *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.idle, matches)
	if i < 0 {
		return nil
	}
	w := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	w.retire.Stop()
	return w
}

func (p *pool) put(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, w)
	w.retire = time.AfterFunc(idleTime, func() {
		if p.take(func(idle *worker) bool { return idle == w }) != nil {
			w.kill()
		}
	})
}

// Close ends the idle workers and waits for them, so that what they used counts as this process's.
// A worker also ends by itself when its parent does.
func Close() {
	for {
		w := workers.take(func(*worker) bool { return true })
		if w == nil {
			return
		}
		w.kill()
	}
}
