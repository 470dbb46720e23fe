//go:build unix

package sandbox

import (
	"os"
	"syscall"
	"time"
)

// ownGroup keeps Ctrl-C from a worker, since its parent decides when it ends.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// lowerPriority names the group, because on Linux a process's ID stands for one thread only.
func lowerPriority(worker *os.Process) {
	const niceness = 10
	_ = syscall.Setpriority(syscall.PRIO_PGRP, worker.Pid, niceness) // The limits hold without it.
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for other arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
