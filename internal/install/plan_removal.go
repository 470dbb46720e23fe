package install

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// collectRemovals orders what `remove` takes away, together with earlier removals that were not finished.
func (p *planner) collectRemovals() error {
	if len(p.request.Remove) == 0 && !p.request.Autoremove {
		return nil
	}
	installed, err := running(p.state)
	if err != nil {
		return err
	}
	var names, neverRan, terminating []string
	for _, name := range p.request.Remove {
		if _, err := p.state.Find(name); err != nil {
			p.unknown = cmp.Or(p.unknown, err)
		}
	}
	for _, record := range p.state.Installed() {
		named := slices.Contains(p.request.Remove, record.Name)
		switch {
		case record.Running() == nil:
			if named || record.Terminating() {
				neverRan = append(neverRan, record.Name)
			}
		case named:
			names = append(names, record.Name)
		case record.Terminating():
			terminating = append(terminating, record.Name)
		}
	}
	if p.unknown != nil && !slices.ContainsFunc(p.state.Installed(), (*state.Record).Terminating) && len(names)+len(neverRan) > 0 {
		return p.unknown
	}
	autoremove := p.request.Autoremove && (p.unknown == nil || len(terminating) > 0)
	order, err := resolve.Remove(installed, p.state.ServedAPIs, slices.Concat(names, terminating), autoremove)
	if err != nil && len(terminating) > 0 {
		order, err = resolve.Remove(installed, p.state.ServedAPIs, names, autoremove)
	}
	p.removed = slices.Concat(neverRan, order)
	return err
}

// afterwards lists the packages of a solution as installed, together with those that it left out.
func (p *planner) afterwards(solution *resolve.Solution, leftOut map[string]bool) ([]resolve.Installed, error) {
	all, err := running(p.state)
	all = slices.DeleteFunc(all, func(i resolve.Installed) bool {
		_, chosen := solution.Choice(i.Name)
		return !leftOut[i.Name] || chosen
	})
	for _, choice := range solution.Choices {
		installed := resolve.Installed{Candidate: choice.Candidate, Variant: choice.Variant}
		if want := p.wants[choice.Name]; want != nil && want.manifest != nil {
			installed.Ignore = want.manifest.Spec.IgnoreDependencies
		} else if pkg := p.state.Record(choice.Name).Package; pkg != nil {
			installed.Ignore = pkg.Spec.IgnoreDependencies
		}
		all = append(all, installed)
	}
	return all, err
}

// stillNeeded names the pruned packages that the solution cannot do without.
func (p *planner) stillNeeded(solution *resolve.Solution, leftOut map[string]bool) []string {
	if len(leftOut) == 0 {
		return nil
	}
	all, _ := p.afterwards(solution, leftOut) // The same sources were just read for the problem.
	graph := resolve.Graph(all, p.state.ServedAPIs)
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

// prune orders the removal of what the manifests no longer bring.
func (p *planner) prune(solution *resolve.Solution, leftOut map[string]bool) error {
	if len(leftOut) == 0 {
		return nil
	}
	before, err := Graph(p.state)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(leftOut)) {
		if _, runs := before.Choice(name); !runs {
			p.removed = append(p.removed, name)
		}
	}
	for _, choice := range slices.Backward(before.Choices) {
		if _, stays := solution.Choice(choice.Name); leftOut[choice.Name] && !stays {
			p.removed = append(p.removed, choice.Name)
		}
	}
	return nil
}

// withRemovals puts the removals among the other changes. They come first, to make room for what
// replaces them, except those that a package needs until it is upgraded.
func (p *planner) withRemovals(changes []*Change) ([]*Change, error) {
	if len(p.removed) == 0 {
		return changes, nil
	}
	before, err := Graph(p.state)
	if err != nil {
		return nil, err
	}
	late := map[string]bool{}
	for _, change := range changes {
		// One that keeps its version keeps its needs, and another package meets them from now on.
		was := change.Record.Running()
		late[change.Package] = was != nil && (!sameJSON(&was.Spec, &change.Target.Source.Spec) || change.Record.RunningVariant() != change.Target.Variant)
	}
	var first, last []*Change
	for _, name := range p.removed {
		removal := newChange(p.state.Record(name))
		removal.move, removal.Reason = moveRemove, p.removalReason(name)
		for _, dependent := range before.Choices {
			_, changing := late[dependent.Name]
			if changing && slices.Contains(dependent.After, name) && (late[dependent.Name] || slices.Contains(p.removed, dependent.Name)) {
				removal.After = append(removal.After, dependent.Name)
			}
		}
		late[name] = slices.ContainsFunc(removal.After, func(name string) bool { return late[name] })
		if late[name] {
			last = append(last, removal)
		} else {
			first = append(first, removal)
		}
	}
	for _, change := range changes {
		change.After = slices.Clone(change.After)
		for _, removal := range first {
			if gone := removal.Record.Running(); gone != nil && (excludes(gone, change.Target.Source) || excludes(change.Target.Source, gone)) {
				change.After = append(change.After, removal.Package)
			}
		}
	}
	return slices.Concat(first, changes, last), nil
}

// excludes reports whether one package cannot share a cluster with another.
func excludes(one, other *api.PackageSource) bool {
	return slices.ContainsFunc(one.Spec.Conflicts, func(name string) bool { return name == other.Name || slices.Contains(other.Spec.Provides, name) }) ||
		slices.ContainsFunc(one.Spec.CRDs, func(name string) bool { return slices.Contains(other.Spec.CRDs, name) })
}

func (p *planner) removalReason(name string) string {
	switch {
	case slices.Contains(p.request.Remove, name):
		return "requested"
	case p.pruned[name]:
		return "no longer in the manifests"
	case p.state.Record(name).Terminating():
		return "its Package was deleted"
	}
	return "no longer needed"
}

// dropSideEffectsThatFail lets a removal or a rollback go ahead although the charts of a package
// whose passed values change are out of reach.
func (p *planner) dropSideEffectsThatFail() {
	p.plan.Changes = slices.DeleteFunc(p.plan.Changes, func(change *Change) bool {
		if change.move != moveApply || len(change.Problems) == 0 {
			return false
		}
		p.plan.Warnings = append(p.plan.Warnings, change.Package+" keeps the values that were passed to it until `kubepkg upgrade "+
			change.Package+"`: "+change.Problems[0].Error())
		return true
	})
}
