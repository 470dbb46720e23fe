package oracle

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The sections of a tally.
const (
	totals        = "Totals"
	commandsRun   = "Commands"
	editsMade     = "Edits"
	featuresUsed  = "Features of the charts and values that were installed"
	exceptionsMet = "Exceptions"
)

// The totals.
const (
	agreed         = "histories that agree"
	disagreed      = "histories that disagree"
	endedEarly     = "histories that ended early, as the sides could not be brought together"
	comparedInFull = "steps compared object by object"
	endedOtherwise = "steps in which an exception explains another outcome"
)

// features are told by the text of a chart, so that the count does not rest on what the generator meant to do.
var features = regexp.MustCompile(`(?m)kind: [A-Z]\w+$|\b(pre|post)-(install|upgrade|rollback|delete)|before-hook-creation|hook-(succeeded|failed|weight)|` +
	`lookup|IsInstall|randAlpha|resource-policy|stringData|: null|OnDelete|Recreate|partition|maxSurge|volumeClaimTemplates|LoadBalancer|` +
	`protocol: UDP|alias|condition|tags|import-values|printf "%[.0]*[df]"`)

// tally counts what the histories have really tried. It is safe for concurrent use.
type tally struct {
	mu     sync.Mutex
	counts map[string]map[string]int
}

func newTally() *tally {
	return &tally{counts: map[string]map[string]int{totals: {agreed: 0, endedEarly: 0}, commandsRun: {}, editsMade: {}, featuresUsed: {}, exceptionsMet: {}}}
}

func (t *tally) add(section string, names ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		t.counts[section][name]++
	}
}

func (t *tally) addTurn(turn *turn) {
	command := string(turn.verb)
	if turn.verb == install && len(turn.ours.before.records) > 0 {
		command = "upgrade"
	}
	t.add(commandsRun, append(slices.Clone(turn.flags), command+": "+turn.ours.verdict())...)
	if turn.chart == nil {
		return
	}
	used := features.FindAllString(turn.chart.String(), -1)
	if turn.chart.flaw != flawless {
		used = append(used, string(turn.chart.flaw))
	}
	for _, s := range turn.settings {
		used = append(used, s.flag+when(s.value == "null", " with a null"))
	}
	before, after := turn.ours.before.records.newest(), turn.ours.after.records.newest()
	for k := range after.objects {
		used = append(used, when(before.hook(k) != nil, "a hook turned into an object"))
	}
	for k := range before.objects {
		used = append(used, when(after.hook(k) != nil, "an object turned into a hook"))
	}
	t.add(featuresUsed, slices.DeleteFunc(used, func(name string) bool { return name == "" })...)
}

func (t *tally) String() string {
	var text strings.Builder
	for _, section := range []string{featuresUsed, editsMade, commandsRun, exceptionsMet, totals} {
		fmt.Fprintf(&text, "\n%s:\n", section)
		for _, name := range slices.Sorted(maps.Keys(t.counts[section])) {
			fmt.Fprintf(&text, "%6d  %s\n", t.counts[section][name], name)
		}
	}
	return text.String()
}
