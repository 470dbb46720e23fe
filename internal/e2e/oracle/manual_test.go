package oracle

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

var project = os.DirFS("../../..")

// rowsOfTheManual are the first cells of the tables of differences.
func rowsOfTheManual(t *testing.T) (rows []string) {
	page, err := fs.ReadFile(project, "docs/coming-from-helm.md")
	kubetest.Must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## What differs\n")
	section, _, _ = strings.Cut(section, "\n#")
	for _, cells := range regexp.MustCompile(`(?m)^\| (.+?) \| (.+?) \|`).FindAllStringSubmatch(section, -1) {
		if isHeading := cells[2] == "Helm 3"; !isHeading {
			rows = append(rows, cells[1])
		}
	}
	return rows
}

func TestEachExceptionIsOneRowOfTheManual(t *testing.T) {
	var named []string
	for _, e := range exceptions {
		named = append(named, e.row)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(rowsOfTheManual(t))), slices.Sorted(slices.Values(named))); diff != "" {
		t.Errorf("-only in the manual, +only among the exceptions:\n%s", diff)
	}
}

func TestEachExceptionIsHeldByAHistoryOrATest(t *testing.T) {
	var tests strings.Builder
	kubetest.Must(t, fs.WalkDir(project, "internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(project, path)
		tests.Write(text)
		return err
	}))
	for _, e := range exceptions {
		inHistories := e.prepares != nil || e.excuses != nil || e.explains != nil
		if !inHistories && !strings.Contains(tests.String(), "\nfunc "+e.heldBy+"(t *testing.T)") {
			t.Errorf("%s: there is no test %q", e.row, e.heldBy)
		}
	}
}
