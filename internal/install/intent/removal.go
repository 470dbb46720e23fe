package intent

import (
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// removalRule says which packages go. Those whose Package was deleted always do, if nothing needs them.
type removalRule struct {
	// named must all go, or else the removal is refused.
	named []string
	// autoremove also takes the dependencies that nothing needs afterwards.
	autoremove bool
	// partial takes as many of the deleted Packages as can go. Without it, only those that belong to the
	// request come along, together or not at all, so that one which is stuck holds up no other.
	partial bool
}

// order lists the packages that go, each before those that it needs. blocked says why a deleted Package stays.
func (r removalRule) order(observed *state.State, installed []resolve.Installed) (order []string, blocked map[string]error, err error) {
	isDeleted := func(name string) bool {
		record := observed.Record(name)
		// A person's removal does not finish that of a package which they cannot read.
		return record.Terminating() && !slices.Contains(r.named, name) && (r.partial || len(record.Unread) == 0)
	}
	var neverRan, going, deleted []string
	for _, name := range observed.Names() {
		switch {
		case !slices.Contains(r.named, name) && !isDeleted(name):
		case !slices.ContainsFunc(installed, func(i resolve.Installed) bool { return i.Name == name }):
			neverRan = append(neverRan, name)
		case isDeleted(name):
			deleted = append(deleted, name)
		default:
			going = append(going, name)
		}
	}
	if !r.partial {
		deleted = r.belonging(deleted, going, observed, installed)
	}
	if len(going) > 0 || r.autoremove {
		order, err = resolve.Remove(installed, observed.ServedAPIs, going, r.autoremove)
	}
	blocked = map[string]error{}
	for _, batch := range r.batches(deleted, installed, observed.ServedAPIs) {
		longer, refusal := resolve.Remove(installed, observed.ServedAPIs, slices.Concat(going, batch), r.autoremove)
		if refusal == nil {
			going, order, err = slices.Concat(going, batch), longer, nil
			continue
		}
		for _, name := range batch {
			blocked[name] = refusal
		}
	}
	return slices.Concat(neverRan, order), blocked, err
}

// belonging picks the deleted packages that a request must finish: those that need a package which goes
// or have waited for it, and under autoremove the dependencies.
func (r removalRule) belonging(deleted, going []string, observed *state.State, installed []resolve.Installed) []string {
	graph := resolve.Graph(installed, observed.ServedAPIs)
	needs := func(one, other string) bool {
		choice, _ := graph.Choice(one)
		return slices.Contains(choice.Needs, other)
	}
	picked := slices.Clone(going)
	belongs := func(name string) bool {
		related := slices.ContainsFunc(picked, func(other string) bool { return needs(name, other) || needs(other, name) })
		return !slices.Contains(picked, name) && (related || r.autoremove && observed.Record(name).Package.IsDependency())
	}
	for i := slices.IndexFunc(deleted, belongs); i >= 0; i = slices.IndexFunc(deleted, belongs) {
		picked = append(picked, deleted[i])
	}
	return picked[len(going):]
}

// batches groups the deleted packages as they are tried. One by one, dependents are tried first.
func (r removalRule) batches(deleted []string, installed []resolve.Installed, servedAPIs map[string]bool) [][]string {
	if len(deleted) == 0 {
		return nil
	}
	if !r.partial {
		return [][]string{deleted}
	}
	var batches [][]string
	for _, choice := range slices.Backward(resolve.Graph(installed, servedAPIs).Choices) {
		if slices.Contains(deleted, choice.Name) {
			batches = append(batches, []string{choice.Name})
		}
	}
	return batches
}

// withRemovals puts removals among the other intents. A removal comes first, to make room for what
// replaces it, unless a package needs it until that package is upgraded.
func withRemovals(observed *state.State, others []Intent, removed []string, reason func(name string) string) ([]Intent, error) {
	if len(removed) == 0 {
		return others, nil
	}
	before, err := Graph(observed)
	if err != nil {
		return nil, err
	}
	// late holds every package seen so far, and is true for those that go no earlier than the upgrades.
	late := map[string]bool{}
	for _, other := range others {
		late[other.Package] = other.replacesSource()
	}
	var first, last []Intent
	for _, name := range removed {
		removal := Intent{Package: name, Op: Remove, Record: observed.Record(name), Reason: reason(name)}
		for _, dependent := range before.Choices {
			isLate, seen := late[dependent.Name]
			if seen && slices.Contains(dependent.After, name) && (isLate || slices.Contains(removed, dependent.Name)) {
				removal.After = append(removal.After, dependent.Name)
			}
		}
		late[name] = slices.ContainsFunc(removal.After, func(dependent string) bool { return late[dependent] })
		if late[name] {
			last = append(last, removal)
		} else {
			first = append(first, removal)
		}
	}
	others = slices.Clone(others)
	for i := range others {
		for _, removal := range first {
			if gone := removal.Record.Running(); gone != nil && conflict(gone, others[i].Target.Source) {
				others[i].After = append(slices.Clip(others[i].After), removal.Package)
			}
		}
	}
	return slices.Concat(first, others, last), nil
}

// replacesSource reports whether the package's requirements may change. If they do not, and one of
// them is removed, the solver has found another package to meet it.
func (i *Intent) replacesSource() bool {
	was := i.Record.Running()
	return was != nil && (!api.EqualJSON(&was.Spec, &i.Target.Source.Spec) || i.Record.RunningVariant() != i.Target.Variant)
}

// conflict reports whether two packages cannot share a cluster.
func conflict(one, other *api.PackageSource) bool {
	sharesCRD := slices.ContainsFunc(one.Spec.CRDs, func(name string) bool { return slices.Contains(other.Spec.CRDs, name) })
	return sharesCRD || excludes(one, other) || excludes(other, one)
}

func excludes(one, other *api.PackageSource) bool {
	return slices.ContainsFunc(one.Spec.Conflicts, func(name string) bool {
		return name == other.Name || slices.Contains(other.Spec.Provides, name)
	})
}

// reasonDeleted is why a package goes whose removal was begun earlier.
const reasonDeleted = "its Package was deleted"
