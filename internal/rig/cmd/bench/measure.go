package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/rig/child"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
)

// reportEnv makes this program run its arguments and write their usage to a file. A child's peak
// memory starts from its parent's, so the parent must be fresh, and not the one that made the workload.
const reportEnv = "KUBEPKG_BENCH_REPORT"

// usage is what a process and its children took. It is zero for a peer that was not run.
type usage struct {
	Wall, CPU time.Duration
	Peak      int64
}

func (u usage) mebibytes() float64 { return float64(u.Peak) / (1 << 20) }

func (u usage) String() string {
	if u.Wall == 0 {
		return "not run"
	}
	return fmt.Sprintf("%.2f s, %.2f s of CPU, %.0f MiB", u.Wall.Seconds(), u.CPU.Seconds(), u.mebibytes())
}

func measureChild(report string, args []string) int {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	started := time.Now()
	if err := cmd.Start(); err != nil {
		log.Fatal(err)
	}
	go func() { _ = cmd.Process.Signal(<-interrupts) }()
	_ = cmd.Wait() // ProcessState says how it ended.
	state := cmd.ProcessState
	text, err := json.Marshal(usage{time.Since(started), state.UserTime() + state.SystemTime(), child.PeakMemory(state)})
	if err == nil {
		err = os.WriteFile(report, text, 0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
	return state.ExitCode()
}

type process struct {
	*exec.Cmd
	report string
	output bytes.Buffer
}

// start runs a program in the suite's directory, with nothing of the user's environment but PATH.
func (b *bench) start(program string, args ...string) *process {
	if program == "kubepkg" {
		program = must(filepath.Abs("bin/kubepkg"))
	}
	p := &process{Cmd: exec.Command(must(os.Executable()), append([]string{program}, args...)...), report: b.path(cluster.UniqueName())}
	p.Dir, p.Stdout, p.Stderr = b.dir, &p.output, &p.output
	p.Env = append(b.environment(), reportEnv+"="+p.report)
	check(b.processes.Start(p.Cmd))
	return p
}

func (b *bench) environment() []string {
	return []string{
		"PATH=" + tools.BinDir() + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + b.path("home"),
		"KUBECONFIG=" + b.kubeconfig, "KUBEPKG_CACHE_DIR=" + b.path("cache"),
		"HELM_REPOSITORY_CONFIG=" + b.path("helm/repositories.yaml"), "HELM_REPOSITORY_CACHE=" + b.path("helm"),
	}
}

func (p *process) wait() (u usage) {
	if err := p.Wait(); err != nil {
		const tail = 3000
		check(fmt.Errorf("%s: %w\n%s", strings.Join(p.Args[1:], " "), err, p.output.Bytes()[max(0, p.output.Len()-tail):]))
	}
	check(json.Unmarshal(must(os.ReadFile(p.report)), &u))
	return u
}

func (p *process) stop() usage {
	check(p.Process.Signal(os.Interrupt))
	return p.wait()
}

func (b *bench) run(program string, args ...string) usage { return b.start(program, args...).wait() }

// kubepkg runs a command line that has no quotes.
func (b *bench) kubepkg(line string, more ...string) usage {
	return b.run("kubepkg", append(strings.Fields(line), more...)...)
}

func peer(run func() usage) usage {
	if *noPeers {
		return usage{}
	}
	return run()
}

// median takes the middle one of three runs, by time.
func median(run func() usage) usage { return byTime([3]usage{run(), run(), run()})[1] }

func byTime(runs [3]usage) [3]usage {
	slices.SortFunc(runs[:], func(a, b usage) int { return cmp.Compare(a.Wall, b.Wall) })
	return runs
}

func await(what string, holds func() bool) {
	for deadline := time.Now().Add(20 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			check(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}
