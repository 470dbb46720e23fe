package main

import (
	"os"
	"syscall"
)

// bytesWritten is what a process and its children wrote to files on disks, deleted ones included.
func bytesWritten(state *os.ProcessState) float64 {
	const blockSize = 512
	return float64(state.SysUsage().(*syscall.Rusage).Oublock) * blockSize
}
