// Bench runs kubepkg beside its peers, and prints the tables that docs/figures.md quotes.
// Run it from the top of the checkout, once bin/kubepkg is built, on a machine that is otherwise idle.
//
//	bench [SUITE...]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubepkg/kubepkg/internal/rig/child"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
)

type suite struct {
	name string
	run  func(*bench)
}

var suites = []suite{
	{"catalog", (*bench).catalog}, {"chart", (*bench).chart}, {"real", (*bench).real}, {"file", (*bench).file}, {"platform", (*bench).platform}, {"latency", (*bench).latency}, {"large", (*bench).large},
	{"operator", (*bench).operator}, {"operator-large", (*bench).operatorLarge}, {"fleet", (*bench).fleet}, {"bundle", (*bench).bundle}, {"webhook", (*bench).webhook},
}

var (
	shrink   = flag.Int("shrink", 1, "divide every size by this, to try the benchmarks out")
	noPeers  = flag.Bool("no-peers", false, "run only kubepkg")
	timeline = flag.String("timeline", "", "write the requests of the latency suite to this `file`, with their times")
)

// bench is one run of a suite.
type bench struct {
	ctx  context.Context
	dir  string
	repo *fixture.Repository
	// kubeconfig names no file until a cluster is started.
	kubeconfig string
	processes  *child.Group
}

// abort is what a suite panics with, so that its deferred calls stop its clusters.
type abort struct{ error }

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	log.SetFlags(0)
	if report := os.Getenv(reportEnv); report != "" {
		os.Exit(measureChild(report, os.Args[1:]))
	}
	ctrllog.SetLogger(logr.Discard())
	flag.Parse()
	var names []string
	for _, s := range suites {
		names = append(names, s.name)
	}
	for _, name := range flag.Args() {
		if !slices.Contains(names, name) {
			log.Fatalf("there is no suite %s; choose from %s", name, strings.Join(names, ", "))
		}
	}
	fmt.Printf("On %s/%s with %d processors. Times are of whole processes; memory is the peak of the largest.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	failed := false
	for _, s := range suites {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), s.name) {
			fmt.Printf("\n### %s\n\n| | kubepkg | Peer | Target | Result |\n|---|---|---|---|---|\n", s.name)
			if err := runSuite(s); err != nil {
				log.Printf("%s: %v", s.name, err)
				failed = true
			}
		}
	}
	if failed {
		os.Exit(1)
	}
}

func runSuite(s suite) (err error) {
	defer func() {
		if stopped := recover(); stopped != nil {
			cause, ok := stopped.(abort)
			if !ok {
				panic(stopped)
			}
			err = cause
		}
	}()
	b := &bench{ctx: context.Background(), dir: must(os.MkdirTemp("", "kubepkg-bench-"))}
	defer os.RemoveAll(b.dir)
	b.kubeconfig, b.processes = b.path("no-kubeconfig"), must(child.NewGroup(b.dir))
	defer b.processes.Kill()
	b.repo = must(fixture.NewRepository(b.dir))
	defer b.repo.Close()
	s.run(b)
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) write(name, text string) {
	check(os.MkdirAll(filepath.Dir(b.path(name)), 0o700))
	check(os.WriteFile(b.path(name), []byte(text), 0o600))
}

func (b *bench) tool(name string) string { return must(tools.Path(b.ctx, name)) }

// bound is a target for a figure, or for the ratio of two.
type bound struct {
	what      string
	got, most float64
}

// row prints a line of the table. A bound whose peer was not run is left unjudged.
func row(name string, ours, theirs any, bounds ...bound) {
	var targets, results []string
	for _, b := range bounds {
		result := fmt.Sprintf("%.3g: met", b.got)
		if math.IsInf(b.got, 0) || math.IsNaN(b.got) {
			result = "no peer"
		} else if b.got > b.most {
			result = fmt.Sprintf("%.3g: **missed**", b.got)
		}
		targets, results = append(targets, fmt.Sprintf("%s ≤ %.3g", b.what, b.most)), append(results, result)
	}
	fmt.Printf("| %s | %v | %v | %s | %s |\n", name, ours, theirs, strings.Join(targets, "; "), strings.Join(results, "; "))
}

func ratio[T ~int64](a, b T) float64 { return float64(a) / float64(b) }
