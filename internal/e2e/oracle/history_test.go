package oracle

import (
	"fmt"
	"slices"
	"strings"
)

type verb string

const (
	// byHelm is an install or an upgrade that Helm makes on both sides, before an adoption.
	byHelm   verb = "helm upgrade --install"
	adopt    verb = "adopt"
	install  verb = "install"
	rollback verb = "rollback"
	remove   verb = "remove"
)

// step is some edits, and then a command.
type step struct {
	edits []edit
	verb  verb
	// chart and settings are those of an install. Every step has them, for the case that its own command has nothing to work on.
	chart    *chart
	settings []setting
	// back chooses among the good revisions that a rollback can return to.
	back int
	// flags are kubepkg's.
	flags []string
}

func (s step) has(flag string) bool { return slices.Contains(s.flags, flag) }

func (s step) String() string {
	var lines []string
	for _, e := range s.edits {
		lines = append(lines, e.String())
	}
	words := []string{string(s.verb)}
	if s.chart != nil {
		words = append(words, s.chart.version+when(s.chart.flaw != flawless, " (with "+string(s.chart.flaw)+")"))
	}
	for _, setting := range s.settings {
		words = append(words, setting.String())
	}
	return strings.Join(append(lines, strings.Join(append(words, s.flags...), " ")), "; ")
}

// history is all that a seed stands for.
type history struct {
	seed   uint64
	charts []*chart
	// atomic makes every version rollback-safe, so that a failed upgrade is rolled back.
	atomic bool
	steps  []step
}

const stepsEach = 6

func newHistory(seed uint64) history {
	d := dice{path: fmt.Sprint(seed)}
	h := history{seed: seed, atomic: d.percent("atomic", 35)}
	for version := 1; version <= versions; version++ {
		h.charts = append(h.charts, new(newChart(dice{d.path, version})))
	}
	helmSteps := pick(d, "steps before an adoption", 0, 0, 0, 0, 0, 0, 1, 2)
	for i := range stepsEach {
		h.steps = append(h.steps, h.newStep(d.of("step ", i), helmSteps))
	}
	return h
}

// newStep cannot know which of the earlier steps will fail.
func (h history) newStep(d dice, helmSteps int) step {
	s, sinceRemoval := step{verb: install}, 0
	var last *chart
	var given values
	for _, earlier := range h.steps {
		if sinceRemoval++; earlier.verb == remove {
			sinceRemoval = 0
		}
		if earlier.verb == install || earlier.verb == byHelm {
			last, given = earlier.chart, given.with(earlier.settings)
		}
	}
	switch n := d.roll("verb", 100); {
	case len(h.steps) < helmSteps:
		s.verb = byHelm
	case len(h.steps) == helmSteps && helmSteps > 0:
		s.verb = adopt
	case n < 45 && sinceRemoval > 1+helmSteps:
		s.verb, s.back = rollback, d.roll("back", stepsEach)
	case n >= 86 && sinceRemoval > 0:
		s.verb = remove
	}
	s.chart, s.settings = h.nextChart(d, last), newSettings(d, given)
	if last != nil && sinceRemoval > 0 {
		s.edits = newEdits(d, last)
	}
	for _, f := range flagChances {
		if slices.Contains(f.verbs, s.verb) && d.percent(f.flag, f.chance) {
			s.flags = append(s.flags, f.flag)
		}
	}
	return s
}

var flagChances = []struct {
	flag   string
	chance int
	verbs  []verb
}{
	{"--delete-data", 30, []verb{install, rollback}},
	{"--rerender", 25, []verb{install}},
	{"--no-hooks", 8, []verb{install, rollback, remove}},
}

func (h history) nextChart(d dice, last *chart) *chart {
	switch n := d.roll("version", 100); {
	case last == nil:
		return h.charts[0]
	case n < 15:
		return last
	case n < 75:
		return h.charts[(slices.Index(h.charts, last)+1)%versions]
	}
	return pick(d, "any version", h.charts...)
}

func newSettings(d dice, given values) (changes []setting) {
	for i := range pick(d, "settings", 0, 0, 1, 2, 3) {
		s := pick(d, fmt.Sprint("setting ", i), settings...)
		if _, isSet := given[s.path]; isSet && d.percent("unset", 60) {
			s = setting{flag: "--unset", path: s.path}
		}
		if !slices.ContainsFunc(changes, func(other setting) bool { return other.path == s.path }) {
			changes = append(changes, s)
		}
	}
	return changes
}
