// Package ui writes text for people: colour, tables and progress.
package ui

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// Stream is standard output or standard error. It is safe for concurrent use.
type Stream struct {
	Terminal bool
	// Program is what the user types to run kubepkg, if that is not "kubepkg".
	Program string
	colour  bool
	// descriptor is the terminal's.
	descriptor int

	mu  sync.Mutex
	out io.Writer
	err error
}

// NewStream colours only a terminal, and not under NO_COLOR.
func NewStream(out io.Writer) *Stream {
	file, isFile := out.(*os.File)
	terminal := isFile && hasSize(file) && os.Getenv("TERM") != "dumb" && enableEscapes(file)
	s := &Stream{out: out, Terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == ""}
	if terminal {
		s.descriptor = int(file.Fd())
	}
	return s
}

// hasSize is false for what is no terminal, and for one such as a serial console, on which live lines would not show.
func hasSize(file *os.File) bool {
	width, height, err := term.GetSize(int(file.Fd()))
	return err == nil && width > 0 && height > 0
}

// IsTerminal reports whether a reader or writer is one.
func IsTerminal[T any](stream T) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (s *Stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.out.Write(data)
	if s.err == nil {
		s.err = err
	}
	return n, err
}

// Printf leaves a failure for Err to report. Text from outside must go through Line or Text.
func (s *Stream) Printf(format string, args ...any) { _, _ = fmt.Fprintf(s, format, args...) }

// Err is the first failure to write.
func (s *Stream) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Divert lets a live display own the stream: writes go to the writer that wrap makes, until restore.
func (s *Stream) Divert(wrap func(out io.Writer) io.Writer) (restore func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	original := s.out
	s.out = wrap(original)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.out = original
	}
}

// Advice makes the commands that text proposes fit the Program.
func (s *Stream) Advice(text string) string {
	if s.Program == "" {
		return text
	}
	return hint.AsProgram(text, s.Program)
}

// Style is a way to show text.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Paint makes text safe, as Text does, and styles it if the stream has colour.
func (s *Stream) Paint(style Style, text string) string {
	text = Text(text)
	if !s.colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
