package e2e

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// manual gives the text of the README and of each page in docs/, by path.
func manual(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../../docs/*.md")
	kubetest.Must(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, filepath.FromSlash("../../README.md")) {
		text, err := os.ReadFile(path)
		kubetest.Must(t, err)
		pages[path] = string(text)
	}
	return pages
}

func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	t.Parallel()
	root := cli.NewRoot(app.NewEnv(strings.NewReader(""), io.Discard, io.Discard))
	commandLine := regexp.MustCompile("(?m)(?:^|^\\$ |`)kubepkg ([a-z][^`#|\n]*)")
	inlineCode := regexp.MustCompile("`kubepkg [^`\n]*`")
	checked := 0
	for path, text := range manual(t) {
		// Every other part is a code block. In the rest, a sentence may start with the program's name.
		parts := strings.Split(strings.ReplaceAll(text, "\\\n", ""), "```")
		for i := 0; i < len(parts); i += 2 {
			parts[i] = strings.Join(inlineCode.FindAllString(parts[i], -1), "\n")
		}
		for _, match := range commandLine.FindAllStringSubmatch(strings.Join(parts, "\n"), -1) {
			words := strings.Fields(match[1])
			cmd, _, err := root.Find(words)
			if checked++; err != nil || cmd == root {
				t.Errorf("%s: there is no command %s", path, match[0])
				continue
			}
			for _, word := range words {
				if !takes(cmd, word) {
					t.Errorf("%s: %s has no flag %s", path, cmd.CommandPath(), word)
				}
			}
		}
	}
	if checked < 100 {
		t.Errorf("only %d commands were found", checked)
	}
}

// takes reports whether a word is one of the command's flags, or no long flag at all.
func takes(cmd *cobra.Command, word string) bool {
	name := regexp.MustCompile(`^\W?--([a-z-]+)`).FindStringSubmatch(word)
	return name == nil || name[1] == "help" || cmd.Flag(name[1]) != nil
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	anchors := map[string][]string{}
	heading, punctuation := regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for path, text := range pages {
		anchors[path] = []string{""}
		for _, match := range heading.FindAllStringSubmatch(text, -1) {
			anchors[path] = append(anchors[path], strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
		}
	}
	link := regexp.MustCompile(`\]\(([\w/.-]*)#?([\w-]*)\)`)
	for path, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil || filepath.Ext(target) == ".md" && !slices.Contains(anchors[target], match[2]) {
				t.Errorf("%s: %s leads nowhere", path, match[0][1:])
			}
		}
		if name := filepath.Base(path); name != "README.md" {
			kubetest.Says(t, pages[filepath.FromSlash("../../README.md")], "(docs/"+name+")")
		}
	}
}

func TestTheTroubleshootingPageQuotesRealMessages(t *testing.T) {
	t.Parallel()
	var source strings.Builder
	kubetest.Must(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		source.Write(text)
		return err
	}))
	quotes := regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(manual(t)[filepath.FromSlash("../../docs/troubleshooting.md")], -1)
	if len(quotes) < 20 {
		t.Errorf("only %d messages were found", len(quotes))
	}
	for _, quote := range quotes {
		if !strings.Contains(source.String(), quote[1]) {
			t.Errorf("no message says %q", quote[1])
		}
	}
}
