package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubepkg/kubepkg/internal/rig/world"
)

var update = flag.Bool("update", false, "write the golden files again")

func compareWithGolden(t *testing.T, path, got string) {
	t.Helper()
	want, _ := os.ReadFile(path)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs (-want +got); -update writes it again:\n%s", path, diff)
	}
}

// amongExamples makes a World without a cluster, with the example's sources in example/ and testdata/sources beside it.
func amongExamples(t *testing.T) *world.World {
	t.Parallel()
	w := world.Offline(t)
	w.Group = "kubepkg.dev"
	w.Must(os.CopyFS(w.Path("example"), os.DirFS("../../testdata/example/sources")))
	w.Must(os.CopyFS(w.Dir, os.DirFS("testdata/sources")))
	return w
}

// A transcript is commands, each after "$ kubepkg ", and all that they print. Lines of standard error start with "! ".
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/transcripts/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no transcripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			w := amongExamples(t)
			text, err := os.ReadFile(file)
			w.Must(err)
			var got strings.Builder
			for line := range strings.Lines(string(text)) {
				command, ok := strings.CutPrefix(line, "$ kubepkg ")
				if !ok {
					continue
				}
				result := w.Run(strings.Fields(command)...)
				got.WriteString(line + result.Stdout)
				for line := range strings.Lines(result.Stderr) {
					got.WriteString("! " + line)
				}
				fmt.Fprintf(&got, "(exit status %d)\n\n", result.Status)
			}
			compareWithGolden(t, file, strings.ReplaceAll(got.String(), w.Dir+"/", ""))
		})
	}
}

func TestRenderedFiles(t *testing.T) {
	w := amongExamples(t)
	for _, format := range []string{"flux", "argo", "helmfile"} {
		result := w.OK("render", "distro", "--format", format, "--repo", "mixed", "--allow-unsigned")
		compareWithGolden(t, "testdata/rendered/"+format+".yaml", strings.ReplaceAll(strings.TrimSpace("\n"+result.Stderr), "warning:", "# warning:")+"\n"+result.Stdout)
	}
}
