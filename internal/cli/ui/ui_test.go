package ui

import (
	"bytes"
	"strings"
	"testing"
)

func TestOutsideTextCannotCommandATerminal(t *testing.T) {
	for text, want := range map[string]string{
		"plain\n\ttext é":  "plain\n\ttext é",
		"\x1b[2Jgone\r":    `\x1b[2Jgone\r`,
		"a\r\nb":           "a\nb",
		"\u009b31m \u202e": `\u009b31m \u202e`,
		"\xff":             "\uFFFD",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Line("two\n  lines"); got != "two lines" {
		t.Errorf("Line gave %q", got)
	}
}

func TestATableAlignsWhatIsShown(t *testing.T) {
	var buffer bytes.Buffer
	out := &Stream{out: &buffer, colour: true}
	table := NewTable()
	table.Cells(Cell{Text: "数据库", Style: Green}, Cell{}, Cell{Text: "1"})
	table.Row("db", "", "2\x1b")
	table.Print(out)
	if want := "\x1b[32m数据库\x1b[0m  1\ndb      2\\x1b\n"; buffer.String() != want {
		t.Errorf("got %q, want %q", buffer.String(), want)
	}
}

func TestALogGetsOneLineAtEachEndOfATask(t *testing.T) {
	var buffer bytes.Buffer
	progress := NewProgress(NewStream(&buffer))
	progress.Update("db", "installing")
	progress.Update("db", "waiting for a pod")
	progress.Finish("db", Green, "✓", "ready")
	progress.Close()
	lines := strings.Split(buffer.String(), "\n")
	if len(lines) != 3 || lines[0] != "db: installing" || !strings.HasPrefix(lines[1], "db: ready (") {
		t.Errorf("the log is %q", lines)
	}
}

func TestWrapBreaksBetweenWordsAndKeepsCommandsWhole(t *testing.T) {
	for text, want := range map[string]string{
		"one two three four five":         "one two three\n  four five",
		"run `kubepkg install shop` now":  "run\n  `kubepkg install shop`\n  now",
		"first\n  an indented line stays": "first\n  an indented line stays",
	} {
		if got := Wrap(text, 0, "  ", 14); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
