//go:build unix

package e2e

import (
	"io"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// atTerminal runs kubepkg with all three streams on a square terminal, types a line, and returns the screen and the exit status.
func atTerminal(w *world.World, size uint16, typed string, args ...string) (string, int) {
	cmd := w.Command(args...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: size, Cols: size})
	w.Must(err)
	defer terminal.Close()
	defer time.AfterFunc(world.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	_, err = io.WriteString(terminal, typed)
	w.Must(err)
	screen, _ := io.ReadAll(terminal) // Linux ends it with an error.
	_ = cmd.Wait()                    // ProcessState says how it ended.
	return string(screen), cmd.ProcessState.ExitCode()
}

func TestATerminalGetsTheQuestionAndColour(t *testing.T) {
	const green = "\x1b[32m"
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"})
	w.Fails("install", "app").Omits("\x1b", "[y/N]")

	screen, status := atTerminal(w, 120, "\n", "install", "app")
	kubetest.Says(t, screen, green+"install", "Apply this plan? [y/N]", "cancelled")
	kubetest.Is(t, status, "1")
	runs(w)

	w.Env = []string{"NO_COLOR=1"}
	screen, status = atTerminal(w, 120, "y\n", "install", "app")
	kubetest.Says(t, screen, "✓ app")
	kubetest.Omits(t, screen, green, "\x1b[0m")
	kubetest.Is(t, status, "0")

	screen, _ = atTerminal(w, 0, "yes\n", "remove", "app")
	kubetest.Says(t, screen, "[y/N]", "app: removed")
}
