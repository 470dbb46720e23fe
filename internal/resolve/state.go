package resolve

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

const apiPrefix = "api:"

// option is one way for a package to be present: a candidate in one of its variants.
type option struct {
	*Candidate
	version *semver.Version
	variant string
	// requires is sorted, and lacks what the Package ignores.
	requires []Requirement
	// excuses, by index into requires, forgive an installed package what was already wrong.
	excuses map[int]excuse
}

type excuse int

const (
	notExcused excuse = iota
	excusedUnmet
	excusedCyclic
)

// amendment is what a Package changes about the requirements of its candidates.
type amendment struct {
	ignore []string
	needs  []Requirement
}

func (in *Installed) amendment() amendment {
	if in == nil {
		return amendment{}
	}
	return amendment{in.Ignore, in.Needs}
}

func newOption(c *Candidate, version *semver.Version, variant Variant, amend amendment) *option {
	requires := variant.Requires
	if len(amend.ignore)+len(amend.needs) > 0 || !slices.IsSortedFunc(requires, compareRequirements) {
		requires = slices.DeleteFunc(slices.Concat(requires, amend.needs), func(r Requirement) bool { return slices.Contains(amend.ignore, r.Target()) })
		slices.SortFunc(requires, compareRequirements)
	}
	return &option{Candidate: c, version: version, variant: variant.Name, requires: requires}
}

func compareRequirements(a, b Requirement) int {
	if order := cmp.Or(strings.Compare(a.Package, b.Package), strings.Compare(a.Capability, b.Capability)); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Version, b.Version), strings.Compare(a.Variant, b.Variant), strings.Compare(passedKey(a.Values), passedKey(b.Values)))
}

// runningOption is the option that an installed package runs.
func runningOption(in *Installed, amend amendment) *option {
	variant := Variant{Name: cmp.Or(in.Variant, DefaultVariant)}
	if i := slices.IndexFunc(in.Variants, func(v Variant) bool { return v.Name == variant.Name }); i >= 0 {
		variant = in.Variants[i]
	}
	return newOption(&in.Candidate, parseVersion(in.Version), variant, amend)
}

// binds reports whether requirement i must be met.
func (o *option) binds(i int) bool { return !o.requires[i].Optional && o.excuses[i] != excusedUnmet }

func (o *option) provides(capability string) bool {
	return o.Name == capability || slices.Contains(o.Provides, capability)
}

// state is one option for each package that is present.
type state struct {
	// members are sorted by name.
	members   []*option
	byName    map[string]*option
	providers map[string][]*option
	// served holds the capabilities that the cluster meets without any package.
	served   map[string]bool
	versions *versions
}

func newState(members []*option, served map[string]bool, v *versions) *state {
	s := &state{members: members, byName: map[string]*option{}, providers: map[string][]*option{}, served: served, versions: v}
	slices.SortFunc(members, func(a, b *option) int { return strings.Compare(a.Name, b.Name) })
	for _, o := range members {
		s.byName[o.Name] = o
		s.providers[o.Name] = append(s.providers[o.Name], o)
		for _, capability := range o.Provides {
			if !slices.Contains(s.providers[capability], o) {
				s.providers[capability] = append(s.providers[capability], o)
			}
		}
	}
	return s
}

// installedState is the cluster as it runs, with what is wrong in it excused.
func installedState(installed []Installed, servedAPIs map[string]bool, v *versions) *state {
	served := map[string]bool{}
	for api, ok := range servedAPIs {
		served[apiPrefix+api] = ok
	}
	members := make([]*option, len(installed))
	for i := range installed {
		members[i] = runningOption(&installed[i], installed[i].amendment())
		// An API that a package provides goes when the package stops providing it.
		for _, capability := range installed[i].Provides {
			delete(served, capability)
		}
	}
	return newState(members, served, v).excused()
}

func (s *state) without(gone ...*option) *state {
	return newState(slices.DeleteFunc(slices.Clone(s.members), func(o *option) bool { return slices.Contains(gone, o) }), s.served, s.versions)
}

// meeting lists the members that meet r.
func (s *state) meeting(r Requirement) []*option {
	if r.Package == "" {
		return s.providers[r.Capability]
	}
	o := s.byName[r.Package]
	if o == nil || !s.versions.matcher(r.Version).admits(o.version) || r.Variant != "" && r.Variant != o.variant {
		return nil
	}
	return []*option{o}
}

// waitsFor reports whether requirement i makes o wait for one of the members that meet it.
func (s *state) waitsFor(o *option, i int) bool {
	r := o.requires[i]
	return o.binds(i) && o.excuses[i] != excusedCyclic && (r.Package != "" || !s.served[r.Capability] && !o.provides(r.Capability))
}

// blocker returns a requirement of o that no placed member meets, or -1.
func (s *state) blocker(o *option, placed map[*option]int) int {
	for i, r := range o.requires {
		if s.waitsFor(o, i) && !slices.ContainsFunc(s.meeting(r), func(other *option) bool { return placed[other] > 0 }) {
			return i
		}
	}
	return -1
}

// order numbers the members from 1, each after something that meets each of its requirements.
// Those that cannot be placed are stuck.
func (s *state) order() (placed map[*option]int, stuck []*option) {
	placed = map[*option]int{}
	stuck = slices.Clone(s.members)
	for before := -1; len(stuck) != before; {
		before = len(stuck)
		stuck = slices.DeleteFunc(stuck, func(o *option) bool {
			if s.blocker(o, placed) < 0 {
				placed[o] = len(placed) + 1
			}
			return placed[o] > 0
		})
	}
	return placed, stuck
}

// reach returns what can be reached from start, itself included, in the order of discovery.
func reach[T comparable](next func(T) []T, start ...T) []T {
	var found []T
	seen := map[T]bool{}
	visit := func(nodes []T) {
		for _, node := range nodes {
			if !seen[node] {
				seen[node] = true
				found = append(found, node)
			}
		}
	}
	visit(start)
	for i := 0; i < len(found); i++ { //nolint:intrange // The list grows as it is read.
		visit(next(found[i]))
	}
	return found
}

// needs lists the members that meet the binding requirements of o.
func (s *state) needs(o *option) []*option {
	var needs []*option
	for i, r := range o.requires {
		if o.binds(i) {
			needs = append(needs, s.meeting(r)...)
		}
	}
	return needs
}

// excused returns the state with each requirement excused that is unmet or part of a cycle.
func (s *state) excused() *state {
	members := make([]*option, len(s.members))
	for n, o := range s.members {
		fresh := *o
		fresh.excuses, members[n] = map[int]excuse{}, &fresh
		for i, r := range o.requires {
			if !r.Optional && !s.served[r.Capability] && len(s.meeting(r)) == 0 {
				fresh.excuses[i] = excusedUnmet
			}
		}
	}
	s = newState(members, s.served, s.versions)
	placed, stuck := s.order()
	stuckNeeds := func(o *option) []*option {
		return slices.DeleteFunc(s.needs(o), func(other *option) bool { return placed[other] > 0 })
	}
	for _, o := range stuck {
		escapes := func(other *option) bool { return placed[other] > 0 || !slices.Contains(reach(stuckNeeds, other), o) }
		for i, r := range o.requires {
			if s.waitsFor(o, i) && !slices.ContainsFunc(s.meeting(r), escapes) {
				o.excuses[i] = excusedCyclic
			}
		}
	}
	return s
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
