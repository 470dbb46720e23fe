//go:build unix

// Package guides follows each guide of the manual as a reader would: in one shell, after a `make demo` of its own.
//
// An sh block must succeed. A console block must print the lines that it shows, and fail only if one of them is
// an error. A block whose first line is a comment with a file's name is saved under that name. A block is left out
// if the line above it is <!-- not run: REASON -->.
package guides

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
)

const (
	checkout = "../../.."
	patience = 5 * time.Minute
)

var built = flag.String("programs", "", "a folder in which kubepkg and demo are built already")

func TestTheGuides(t *testing.T) {
	if testing.Short() {
		t.Skip("skipped: it needs clusters")
	}
	readme := read(t, checkout, "README.md")
	_, table, _ := strings.Cut(readme, "\n| Guides |")
	table, _, _ = strings.Cut(table, "\n\n")
	guides := regexp.MustCompile(`(?m)^\| \[[^]]+\]\(docs/([\w-]+)\.md\)`).FindAllStringSubmatch(table, -1)
	if len(guides) < 10 {
		t.Fatalf("the README lists only %d guides", len(guides))
	}
	programs := build(t)
	t.Run("README", func(t *testing.T) {
		t.Parallel()
		dir, printed := startDemo(t, programs)
		plan := regexp.MustCompile(`(?s)\$ kubepkg install shop@~1.0\n(.*?)Apply this plan`).FindStringSubmatch(readme)
		if plan == nil {
			t.Fatal("the README shows no plan")
		}
		kubetest.Says(t, printed, plan[1])
		follow(t, dir, readme)
	})
	for _, guide := range guides {
		t.Run(guide[1], func(t *testing.T) {
			t.Parallel()
			page := read(t, checkout, "docs", guide[1]+".md")
			for _, tool := range regexp.MustCompile(`(?m)^(?:\$ )?(helmfile|sops|age-keygen|cosign|crane) `).FindAllStringSubmatch(page, -1) {
				tools.Need(t, tool[1])
			}
			dir, _ := startDemo(t, programs)
			follow(t, dir, page)
		})
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	kubetest.Must(t, err)
	return string(text)
}

// build returns a folder with the two programs that `make demo` runs.
func build(t *testing.T) string {
	if *built != "" {
		return *built
	}
	dir := t.TempDir()
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, "./cmd/kubepkg", "./internal/rig/cmd/demo")
	cmd.Dir = checkout
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

// environment has nothing of the user's but the path.
func environment(dir string) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, "home"), "TMPDIR=" + os.TempDir(),
		tools.DirEnv + "=" + filepath.Dir(tools.BinDir()), tools.KubernetesEnv + "=" + os.Getenv(tools.KubernetesEnv)}
}

// startDemo runs the demo in a folder that stands for a checkout. Its servers stop when the test removes that.
func startDemo(t *testing.T, programs string) (dir, printed string) {
	for _, name := range tools.ForDemo {
		tools.Need(t, name)
	}
	dir = t.TempDir()
	kubetest.Must(t, os.CopyFS(filepath.Join(dir, "testdata", "example"), os.DirFS(filepath.Join(checkout, "testdata", "example"))))
	kubetest.Must(t, os.Symlink(programs, filepath.Join(dir, "bin")))
	demo := exec.Command(filepath.Join(programs, "demo"))
	demo.Dir, demo.Env = dir, environment(dir)
	output, err := demo.CombinedOutput()
	if err != nil {
		t.Fatalf("the demo failed: %v\n%s", err, output)
	}
	return dir, string(output)
}

func follow(t *testing.T, dir, page string) {
	steps, outputs := stepsOf(page), t.TempDir()
	if len(steps) == 0 {
		t.Fatal("the page has no example that runs")
	}
	var script strings.Builder
	for i, s := range steps {
		commands := s.commands
		if s.mustFail() {
			commands = fmt.Sprintf("if %sthen echo 'This should have failed.'; exit 1; fi\n", commands)
		}
		fmt.Fprintf(&script, "exec > '%s/%d' 2>&1\n%s", outputs, i, commands)
	}

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-ec", script.String())
	shell.Dir, shell.Env, shell.SysProcAttr = dir, environment(dir), &syscall.SysProcAttr{Setpgid: true}
	kubetest.Must(t, shell.Start())
	err := shell.Wait()
	// A guide may have left an operator running.
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)

	for i, s := range steps {
		output, unreached := os.ReadFile(filepath.Join(outputs, fmt.Sprint(i)))
		if unreached != nil {
			break
		}
		t.Logf("\n%s---\n%s", s.commands, output)
		if line, missing := firstMissing(s.shown, string(output)); missing {
			t.Errorf("the page shows a line that this did not print: %s", line)
		}
	}
	if err != nil {
		t.Errorf("the last of these steps failed: %v", err)
	}
}
