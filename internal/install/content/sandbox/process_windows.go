package sandbox

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// ownGroup keeps Ctrl-C from a worker, since its parent decides when it ends.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}

func lowerPriority(worker *os.Process) {
	// The limits hold without it.
	_ = worker.WithHandle(func(handle uintptr) {
		_ = windows.SetPriorityClass(windows.Handle(handle), windows.BELOW_NORMAL_PRIORITY_CLASS)
	})
}

func processorTime() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) // It fails only for other handles.
	span := func(t windows.Filetime) time.Duration {
		return time.Duration(int64(t.HighDateTime)<<32|int64(t.LowDateTime)) * 100 * time.Nanosecond
	}
	return span(kernel) + span(user)
}
