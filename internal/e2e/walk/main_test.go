//go:build unix

// Package walk looks for losses that no scripted test has thought of. From a seed it makes small packages
// whose versions differ at random, and takes random steps on a real API server: commands, failures, kills,
// the operator's coming and going, helm by hand, and the deletion of kubepkg's own objects. It checks that
//
//  1. no claim, custom resource or generated password is lost, unless that was asked for;
//  2. all that is deleted was in the plan, and all that the plan said would go has gone;
//  3. a package that is called ready has its objects, at the version that is shown;
//  4. a plain install converges, and a second one writes nothing;
//  5. the command that a hint names works, and keeps 1 to 3.
//
// The checks know what the charts render, what the commands print and what the API server holds. They
// use no code of the engine.
package walk

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubepkg/kubepkg/internal/cli"
	"github.com/kubepkg/kubepkg/internal/rig/released"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

var (
	firstSeed   = flag.Uint64("seed", 1, "the first seed")
	seeds       = flag.Uint64("seeds", 2, "how many seeds to walk from")
	stepsEach   = flag.Int("steps", 15, "how many steps to take from each seed")
	replayFile  = flag.String("replay", "", "take the steps in this file, one on each line, with the packages of -seed")
	shortenFor  = flag.Duration("shorten", 2*time.Minute, "how long to look for a shorter way to a failure")
	useReleased = flag.Bool("released", false, "build the released kubepkg, and walk with that")
	trace       = flag.Bool("transcript", false, "show each command and its output")
)

func TestMain(m *testing.M) { world.Main(m, cli.Main) }

// program is the path of the kubepkg to walk with, or "" for today's.
func program(t *testing.T) string {
	t.Helper()
	if !*useReleased {
		return ""
	}
	dir, err := released.Dir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "kubepkg")
}

func TestWalk(t *testing.T) {
	if *replayFile != "" {
		t.Skip("skipped: -replay names the steps")
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			route := route{seed: seed, program: program(t)}
			walked := route.walk(t, *stepsEach)
			t.Logf("%d steps: %s", len(walked.steps), walked.tally)
			if walked.violation != nil {
				t.Error(route.report(route.shorten(t, walked, *shortenFor)))
			}
		})
	}
}

func TestReplay(t *testing.T) {
	if *replayFile == "" {
		t.Skip("skipped: -replay names no file")
	}
	text, err := os.ReadFile(*replayFile)
	if err != nil {
		t.Fatal(err)
	}
	route := route{seed: *firstSeed, program: program(t)}
	if walked := route.replay(t, parseSteps(string(text))); walked.violation != nil {
		t.Error(route.report(walked))
	}
}

func TestTheReleasedProgramLosesData(t *testing.T) {
	if !*useReleased {
		t.Skip("skipped: `make test-compat` runs it")
	}
	for seed := uint64(1); seed <= 10; seed++ {
		route := route{seed: seed, program: program(t)}
		walked := route.walk(t, 40)
		if walked.violation == nil || walked.violation.check != nothingLost {
			continue
		}
		short := route.shorten(t, walked, *shortenFor)
		report := route.report(short)
		if t.Log(report); len(short.steps) > 4 || !strings.Contains(report, fmt.Sprint("SEED=", seed)) {
			t.Errorf("want the seed and at most 4 of the %d steps", len(walked.steps))
		}
		return
	}
	t.Error("the walk found no loss")
}
