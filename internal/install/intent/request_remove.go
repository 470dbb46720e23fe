package intent

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

// requestedRemovals orders what `remove` takes away, together with earlier removals that were not
// finished. For notInstalled, see Set.
func (d *demand) requestedRemovals() (order []string, notInstalled, err error) {
	named := d.request.Remove
	if len(named) == 0 && !d.request.Autoremove {
		return nil, nil, nil
	}
	installed, err := running(d.State)
	if err != nil {
		return nil, nil, err
	}
	var anyInstalled, anyDeleted, othersUnfinished bool
	for _, name := range named {
		_, err := d.State.Find(name)
		notInstalled = cmp.Or(notInstalled, err)
		anyInstalled = anyInstalled || err == nil
	}
	for _, record := range d.State.Installed() {
		if record.Terminating() {
			anyDeleted = true
			othersUnfinished = othersUnfinished || record.Running() != nil && !slices.Contains(named, record.Name)
		}
	}
	// A missing name is a mistake, unless an interrupted run of the same command has removed it.
	if notInstalled != nil && anyInstalled && !anyDeleted {
		return nil, nil, notInstalled
	}
	rule := removalRule{named: named, autoremove: d.request.Autoremove && (notInstalled == nil || othersUnfinished)}
	order, _, err = rule.order(d.State, installed)
	return d.sparingUnread(order, installed), notInstalled, err
}

// stillNeeded names the pruned packages that a solution cannot do without.
func (d *demand) stillNeeded(solution *resolve.Solution, leftOut map[string]bool) []string {
	if len(leftOut) == 0 {
		return nil
	}
	graph := resolve.Graph(d.withLeftOut(solution, leftOut), d.State.ServedAPIs)
	var needed []string
	for _, choice := range solution.Choices {
		if leftOut[choice.Name] {
			needed = append(needed, choice.Name)
		} else if edges, _ := graph.Choice(choice.Name); choice.Broken != "" {
			needed = append(needed, edges.Needs...)
		}
	}
	return needed
}

// withLeftOut lists the packages of a solution as if they were installed, beside those that it left out.
func (d *demand) withLeftOut(solution *resolve.Solution, leftOut map[string]bool) []resolve.Installed {
	all, _ := running(d.State) // pruneOrder reports a source that cannot be read.
	all = slices.DeleteFunc(all, func(i resolve.Installed) bool {
		_, chosen := solution.Choice(i.Name)
		return !leftOut[i.Name] || chosen
	})
	for _, choice := range solution.Choices {
		installed := resolve.Installed{Candidate: choice.Candidate, Variant: choice.Variant}
		if pkg := cmp.Or(d.manifestOf(choice.Name), d.State.Record(choice.Name).Package); pkg != nil {
			installed.Ignore, installed.Needs = pkg.Spec.IgnoreDependencies, needsOf(&pkg.Spec)
		}
		all = append(all, installed)
	}
	return all
}

// pruneOrder orders the removal of the packages that the solution did without, dependents first.
func (d *demand) pruneOrder(leftOut map[string]bool) ([]string, error) {
	if len(leftOut) == 0 {
		return nil, nil
	}
	before, err := Graph(d.State)
	if err != nil {
		return nil, err
	}
	var order []string
	for _, name := range slices.Sorted(maps.Keys(leftOut)) {
		if _, runs := before.Choice(name); !runs {
			order = append(order, name)
		}
	}
	for _, choice := range slices.Backward(before.Choices) {
		if leftOut[choice.Name] {
			order = append(order, choice.Name)
		}
	}
	return order, nil
}

func (d *demand) removalReason(name string) string {
	switch {
	case slices.Contains(d.request.Remove, name):
		return "requested"
	case d.pruned[name]:
		return "no longer in the applied files"
	case d.State.Record(name).Terminating():
		return reasonDeleted
	}
	return "no longer needed"
}
