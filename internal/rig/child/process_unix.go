//go:build unix

package child

import (
	"os"
	"runtime"
	"syscall"
)

// PeakMemory is the most that a process, or the largest of its children, had resident, in bytes.
func PeakMemory(state *os.ProcessState) int64 {
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return int64(peak) //nolint:unconvert // It is narrower on some systems.
}
