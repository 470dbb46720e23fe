//go:build unix

package child

import (
	"os/exec"
	"syscall"
)

// join puts cmd in a process group, or in a new one when the id is 0.
func join(cmd *exec.Cmd, group int) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
}

func killGroup(group int) { _ = syscall.Kill(-group, syscall.SIGKILL) }

// Detach makes cmd outlive this process and its terminal.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
