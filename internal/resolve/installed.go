package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// Graph gives the edges between the installed packages as they run.
func Graph(installed []Installed, servedAPIs map[string]bool) *Solution {
	solution := installedState(installed, servedAPIs, newVersions()).graph()
	byName := indexInstalled(installed)
	for i := range solution.Choices {
		choice := &solution.Choices[i]
		choice.Dependency, choice.Constraint = byName[choice.Name].Dependency, byName[choice.Name].Constraint
	}
	return solution
}

func indexInstalled(installed []Installed) map[string]*Installed {
	byName := make(map[string]*Installed, len(installed))
	for i := range installed {
		byName[installed[i].Name] = &installed[i]
	}
	return byName
}

// Remove lists the packages to remove, each before those it needs. With autoremove it adds
// the dependencies that nothing needs any more. It refuses with a *Failure.
func Remove(installed []Installed, servedAPIs map[string]bool, packages []string, autoremove bool) ([]string, error) {
	before, byName := installedState(installed, servedAPIs, newVersions()), indexInstalled(installed)
	var gone []*option
	for _, name := range packages {
		if byName[name] == nil {
			remedy := cmp.Or(hint.DidYouMean(name, sortedKeys(byName)), "`kubepkg list` shows what is installed")
			return nil, &Failure{Kind: NotFound, Summary: name + " is not installed", Packages: []string{name}, Remedy: remedy}
		}
		gone = append(gone, before.byName[name])
	}
	rest := before.without(gone...)
	if autoremove {
		asked := slices.DeleteFunc(slices.Clone(rest.members), func(o *option) bool { return byName[o.Name].Dependency })
		rest = newState(reach(rest.uses, asked...), rest.served, rest.versions)
	}
	if failure := inUse(before, rest, names(gone)); failure != nil {
		return nil, failure
	}
	var order []string
	for _, choice := range slices.Backward(before.graph().Choices) {
		if rest.byName[choice.Name] == nil {
			order = append(order, choice.Name)
		}
	}
	return order, nil
}

// uses lists the members that a hard requirement of o is about, even at the wrong version.
func (s *state) uses(o *option) []*option {
	var used []*option
	for _, r := range o.requires {
		if !r.Optional {
			used = append(used, s.related(r)...)
		}
	}
	return used
}

func inUse(before, rest *state, packages []string) *Failure {
	failure := &Failure{Kind: RequirementsNotMet, Summary: "cannot remove " + list(packages, "and")}
	var dependents []*option
	for direct := true; ; direct = false {
		var stranded []*option
		for _, o := range rest.members {
			for _, r := range o.requires {
				if had := before.related(r); !r.Optional && !rest.served[r.Capability] && len(had) > 0 && len(rest.related(r)) == 0 {
					stranded = append(stranded, o)
					if direct {
						failure.Reasons = append(failure.Reasons, fmt.Sprintf("%s requires %s", o, r)+providedBy(r, had))
					}
				}
			}
		}
		if len(stranded) == 0 {
			break
		}
		dependents, rest = append(dependents, stranded...), rest.without(stranded...)
	}
	if len(dependents) == 0 {
		return nil
	}
	all := append(names(dependents), packages...)
	failure.Reasons = abridged(slices.Compact(failure.Reasons))
	failure.Remedy = fmt.Sprintf("remove them together with `kubepkg remove %s`", strings.Join(all, " "))
	failure.Packages = slices.Sorted(slices.Values(all))
	return failure
}

func providedBy(r Requirement, providers []*option) string {
	if r.Package != "" {
		return ""
	}
	return ", which comes only from " + list(names(providers), "and")
}

// Breakage is a requirement or conflict of Package that a change would violate.
type Breakage struct{ Package, Reason string }

// breakage is a Breakage with a key that does not depend on versions.
type breakage struct {
	Breakage
	key string
}

// Breaks lists what would newly be wrong if the installed package of its name ran the candidate's variant.
func Breaks(installed []Installed, servedAPIs map[string]bool, candidate Candidate, variant string) []Breakage {
	before := installedState(installed, servedAPIs, newVersions())
	amend := indexInstalled(installed)[candidate.Name].amendment()
	members := append(before.without(before.byName[candidate.Name]).members, runningOption(&Installed{Candidate: candidate, Variant: variant}, amend))
	old := before.breakages()
	var fresh []Breakage
	for _, b := range newState(members, before.served, before.versions).excused().breakages() {
		if !slices.ContainsFunc(old, func(o breakage) bool { return o.Package == b.Package && o.key == b.key }) {
			fresh = append(fresh, b.Breakage)
		}
	}
	return fresh
}

// breakages lists what is wrong in a state whose faulty requirements are excused.
func (s *state) breakages() []breakage {
	var found []breakage
	owners, passers := map[string][]*option{}, map[string][]passing{}
	for _, o := range s.members {
		add := func(key, format string, args ...any) {
			found = append(found, breakage{Breakage{o.Name, o.String() + " " + fmt.Sprintf(format, args...)}, key})
		}
		for i, r := range o.requires {
			switch other := s.byName[r.Package]; {
			case o.excuses[i] == excusedCyclic:
				add("cycle "+r.Target(), "requires %s, which leads back to it", r)
			case o.excuses[i] != excusedUnmet || len(s.meeting(r)) > 0:
			case other != nil:
				add("requires "+r.Target(), "requires %s, not %s", r, other)
			case r.Package != "":
				add("requires "+r.Target(), "requires %s, which is not installed", r)
			default:
				add("requires "+r.Target(), "requires %s, which nothing provides", r)
			}
			if r.Optional || len(r.Values) == 0 || s.byName[r.Package] == nil {
				continue
			}
			ours := passing{o, decodePassed(r.Values)}
			for _, theirs := range passers[r.Package] {
				if d := disagree(ours.values, theirs.values); d != nil {
					add("values "+theirs.Name, "and %s pass different values to %s for %s", theirs.option, r.Package, strings.Join(d.path, "."))
				}
			}
			passers[r.Package] = append(passers[r.Package], ours)
		}
		for _, name := range slices.Sorted(slices.Values(o.Conflicts)) {
			for _, other := range s.providers[name] {
				if other != o {
					add("conflicts "+other.Name, "conflicts with %s", other)
				}
			}
		}
		for _, crd := range slices.Compact(slices.Sorted(slices.Values(o.CRDs))) {
			for _, other := range owners[crd] {
				add("crd "+other.Name, "and %s both own the CRD %s", other, crd)
			}
			owners[crd] = append(owners[crd], o)
		}
	}
	return found
}

type passing struct {
	*option
	values map[string]any
}
