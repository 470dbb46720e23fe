//go:build unix

package guides

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// step is what a reader types, with the lines that the page says it prints.
type step struct {
	commands string
	shown    []string
}

var (
	fencedBlock = regexp.MustCompile("(?ms)(^<!-- not run: [^\n]+ -->\n)?^```(\\w*)\n(.*?)^```$")
	fileName    = regexp.MustCompile(`^# ([\w./-]+\.\w+)\n`)
	makeLine    = regexp.MustCompile(`(?m)^make (demo|demo-clean|test)\b.*\n`)
)

// stepsOf reads a page as its reader would follow it, once `make demo` has run.
func stepsOf(page string) (steps []step) {
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		excused, language, text := block[1] != "", block[2], block[3]
		switch file := fileName.FindStringSubmatch(text); {
		case excused:
		case language == "sh":
			steps = append(steps, step{commands: makeLine.ReplaceAllString(text, "")})
		case language == "console":
			steps = append(steps, transcript(text)...)
		case file != nil:
			steps = append(steps, step{commands: fmt.Sprintf("mkdir -p \"$(dirname %[1]s)\"\ncat > %[1]s <<'END-OF-FILE'\n%[2]sEND-OF-FILE\n", file[1], text)})
		}
	}
	return steps
}

func transcript(text string) (steps []step) {
	for _, part := range strings.Split("\n"+text, "\n$ ")[1:] {
		lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(part, "\\\n", "")), "\n")
		steps = append(steps, step{lines[0] + "\n", lines[1:]})
	}
	return steps
}

// mustFail reports whether the page shows the command ending in an error.
func (s step) mustFail() bool {
	return strings.Contains("\n"+strings.Join(s.shown, "\n"), "\nerror: ")
}

// firstMissing returns the first shown line that the output lacks, or has out of order.
// Runs of spaces and line breaks count as one space, and "…" stands for any text.
func firstMissing(shown []string, output string) (line string, missing bool) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	rest := squeeze(output)
	for _, line := range shown {
		for piece := range strings.SplitSeq(line, "…") {
			var found bool
			if _, rest, found = strings.Cut(rest, squeeze(piece)); !found {
				return line, true
			}
		}
	}
	return "", false
}

func TestAPageBecomesSteps(t *testing.T) {
	page := strings.ReplaceAll(`
'''sh
make demo
one
'''
<!-- not run: it needs a network -->
'''sh
two
'''
'''yaml
only: shown
'''
'''yaml
# a.yaml
'''
'''console
$ three \
  --flag
error: no
$ four
'''
`, "'''", "```")
	want := []step{
		{commands: "one\n"},
		{commands: "mkdir -p \"$(dirname a.yaml)\"\ncat > a.yaml <<'END-OF-FILE'\n# a.yaml\nEND-OF-FILE\n"},
		{"three   --flag\n", []string{"error: no"}},
		{"four\n", []string{}},
	}
	if diff := cmp.Diff(want, stepsOf(page), cmp.AllowUnexported(step{})); diff != "" {
		t.Error(diff)
	}
}

func TestShownOutputMustBePrintedInOrder(t *testing.T) {
	for shown, want := range map[string]string{
		"NAME AGE\nweb …s": "",
		"web\nNAME":        "NAME",
		"NAME\nweb … 4s":   "web … 4s",
	} {
		if got, _ := firstMissing(strings.Split(shown, "\n"), "NAME   AGE\nweb    3s\n"); got != want {
			t.Errorf("of %q, %q is missing, want %q", shown, got, want)
		}
	}
}
