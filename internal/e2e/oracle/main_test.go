// Package oracle holds kubepkg to the real helm. From a seed it makes the versions of a chart and a history of
// commands and edits, and takes that history with both tools, in two namespaces of a real API server.
//
// After each command it compares the verdicts, the releases, the hooks that were made, every object, and whether
// each has kept its UID. A difference fails the test unless an exception covers it, and each exception is a row of
// the table in docs/coming-from-helm.md. The two sides are then made alike again, so that the history can go on.
//
// The comparison knows what the API server holds and how the commands ended. It uses no decision of the engine.
package oracle

import (
	"flag"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/cli"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 3, "how many histories to take")
	otherHelm = flag.String("helm", "", "the helm program to compare with, in place of the usual one")
	trace     = flag.Bool("transcript", false, "show the charts, and each command with its output")
)

func TestMain(m *testing.M) { world.Main(m, cli.Main) }

func chosenHelm(t *testing.T) helmProgram {
	t.Helper()
	if *otherHelm == "" {
		return helmProgram{}
	}
	cmd := exec.Command(*otherHelm, "version", "--short")
	version, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return helmProgram{path: cmd.Path, isFour: strings.HasPrefix(string(version), "v4.")}
}

func TestHistoriesAgreeWithHelm(t *testing.T) {
	t.Parallel()
	helm, tally := chosenHelm(t), newTally()
	t.Cleanup(func() { t.Log(tally) })
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			p := newPair(t, newHistory(seed), helm, tally)
			disagreement := p.follow()
			if *trace {
				t.Logf("The charts:\n%s", p.charts)
			}
			if disagreement != "" {
				tally.add(totals, disagreed)
				t.Fatal(p.report(disagreement))
			}
			tally.add(totals, agreed)
			if *trace || !p.together() {
				t.Log(strings.Join(p.transcript, "\n"))
			}
		})
	}
}

func (p *pair) report(disagreement string) string {
	return fmt.Sprintf("seed %d disagrees with Helm on\n%s\n\nThe steps%s:\n%s\n\n`make oracle SEED=%[1]d%[5]s` takes them again, and shows the charts and all output.",
		p.seed, disagreement, when(p.atomic, ", with versions that are rollback-safe"), strings.Join(p.transcript, "\n"), when(p.helm.path != "", " HELM="+p.helm.path))
}
