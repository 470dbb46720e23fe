//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// In place of `make demo`, the test sets up the same on the shared cluster. That must print the README's plan.
func TestTheQuickStart(t *testing.T) {
	w := world.New(t)
	w.Must(os.CopyFS(w.Path("testdata/example"), os.DirFS("../../testdata/example")))
	w.Must(w.Repo.PushCharts(t.Context(), w.Path("testdata/example/charts")))
	w.OK("repo", "index", "testdata/example/sources", "-o", "site/index.yaml", "--sign-key", "release.key",
		"--relocate", "registry.example.org=%REGISTRY%", "--plain-http", "--api-group", "kubepkg.dev")
	w.OK(append([]string{"repo", "add", "example", w.Repo.URL()}, w.Repo.TrustFlags()...)...)
	readme, err := os.ReadFile("../../README.md")
	w.Must(err)
	shown := regexp.MustCompile(`(?s)\$ kubepkg (install \S+)\n(.*?)Apply this plan`).FindStringSubmatch(string(readme))
	if shown == nil {
		t.Fatal("the README shows no plan")
	}
	typeIn(w, shown[1]+" --yes").StdoutHas(shown[2])

	page, err := os.ReadFile("../../docs/quick-start.md")
	w.Must(err)
	program := w.Command()
	script := fmt.Sprintf("kubepkg() { %q %s \"$@\"; }\nkubectl() { %q \"$@\"; }\nREGISTRY=%s\n", program.Path, program.Args[1], tools.Need(t, "kubectl"), fixture.Host(w.Repo.Registry))
	// The README's own commands come first, as a reader meets them.
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(readme)+string(page), -1) {
		if !strings.HasPrefix(block[1], "make ") {
			script += block[1]
		}
	}
	shell := exec.Command("sh", "-exc", script)
	shell.Dir, shell.Env = program.Dir, program.Env
	w.Launch(shell).Wait().Exits(0).StdoutHas("greeting: Hello").StderrHas("cannot install reports", "hello: ready")
	runs(w)
}
