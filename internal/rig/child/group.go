// Package child starts processes that cannot outlive this one, however it ends.
package child

import (
	"fmt"
	"io"
	"os/exec"
	"sync"
)

// The watchdog reads a pipe that only this process holds. The pipe closes even
// on SIGKILL, and unlike a parent-death signal it works on macOS too.
const watchdog = `read _; [ -z "$1" ] || rm -rf "$1"; kill -s KILL 0`

// Group is a process group with a watchdog as its leader.
type Group struct {
	leader *exec.Cmd
	life   io.Closer
	once   sync.Once
}

// NewGroup starts an empty group. If this process dies before Kill, the group
// is killed and the directory scratch, unless it is "", is removed.
func NewGroup(scratch string) (*Group, error) {
	leader := exec.Command("/bin/sh", "-c", watchdog, "watchdog", scratch)
	life, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	join(leader, 0)
	if err := leader.Start(); err != nil {
		return nil, fmt.Errorf("start a watchdog: %w", err)
	}
	return &Group{leader: leader, life: life}, nil
}

// Start starts cmd in the group. The caller waits for it.
func (g *Group) Start(cmd *exec.Cmd) error {
	join(cmd, g.leader.Process.Pid)
	return cmd.Start()
}

// Kill kills every process of the group.
func (g *Group) Kill() {
	g.once.Do(func() {
		killGroup(g.leader.Process.Pid)
		_ = g.life.Close()
		_ = g.leader.Wait() // It reports the kill.
	})
}
