package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// edges holds what each member comes after, and never a cycle.
type edges map[*option][]*option

func (e edges) link(from, to *option) bool {
	if slices.Contains(e[from], to) {
		return true
	}
	if slices.Contains(reach(func(o *option) []*option { return e[o] }, to), from) {
		return false
	}
	e[from] = append(e[from], to)
	return true
}

func names(options []*option) []string {
	var list []string
	for _, o := range options {
		list = append(list, o.Name)
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// related lists the members that r is about, whether or not they meet it.
func (s *state) related(r Requirement) []*option {
	return s.meeting(Requirement{Package: r.Package, Capability: r.Capability})
}

// graph gives the members with their edges, in an order that can be applied.
func (s *state) graph() *Solution {
	solution, after := &Solution{}, edges{}
	placed, _ := s.order()
	// The edges that agree with one valid order cannot form a cycle. The others are added if they do not.
	for _, o := range s.members {
		for _, other := range s.needs(o) {
			if placed[other] < placed[o] && !slices.Contains(after[o], other) {
				after[o] = append(after[o], other)
			}
		}
	}
	needs, requiredBy := map[*option][]string{}, map[*option][]Requirer{}
	for _, o := range s.members {
		for _, r := range o.requires {
			for _, other := range s.meeting(r) {
				if !r.Optional && other != o {
					after.link(o, other)
					requiredBy[other] = append(requiredBy[other], Requirer{o.Name, o.Version, r})
				}
			}
		}
		needs[o] = names(after[o])
	}
	for _, o := range s.members {
		for _, r := range o.requires {
			for _, other := range s.related(r) {
				after.link(o, other)
			}
			solution.Warnings = append(solution.Warnings, s.optionalWarnings(o, r)...)
		}
	}
	passed, broken := s.passedTo(), map[string][]string{}
	for _, b := range s.breakages() {
		broken[b.Package] = append(broken[b.Package], b.Reason)
	}
	done := map[*option]bool{}
	var emit func(o *option)
	emit = func(o *option) {
		if done[o] {
			return
		}
		done[o] = true
		earlier := names(after[o])
		for _, name := range earlier {
			emit(s.byName[name])
		}
		solution.Choices = append(solution.Choices, Choice{
			Candidate: *o.Candidate, Variant: o.variant, Needs: needs[o], After: earlier, RequiredBy: requiredBy[o],
			Passed: passed[o.Name], Broken: strings.Join(broken[o.Name], "; "),
		})
	}
	for _, o := range s.members {
		emit(o)
	}
	solution.Warnings = slices.Compact(solution.Warnings)
	return solution
}

func (s *state) optionalWarnings(o *option, r Requirement) (warnings []string) {
	other := s.byName[r.Package]
	if !r.Optional || other == nil {
		return nil
	}
	if len(s.meeting(r)) == 0 {
		warnings = append(warnings, fmt.Sprintf("%s works with %s, but the cluster will have %s", o, r, other))
	}
	if len(r.Values) > 0 {
		warnings = append(warnings, fmt.Sprintf("the values that %s passes to %s are not applied, because the requirement is optional", o, r.Package))
	}
	return warnings
}

func (s *search) solution() *Solution {
	solution := s.result.graph()
	for i := range solution.Choices {
		choice := &solution.Choices[i]
		p := s.byName[choice.Name]
		choice.Wanted = p.asked()
		choice.Dependency = !p.asked() && (p.installed == nil || p.installed.Dependency)
		choice.Constraint = p.recorded(choice)
		if p.want != nil || !p.kept.has(s.value(p)) {
			choice.HeldBack = s.heldBack(p)
		}
		if capability := s.broughtFor[p]; capability != "" {
			for _, other := range s.offered[capability] {
				if other != p && !other.providing(capability).empty() {
					choice.Alternatives = append(choice.Alternatives, other.name)
				}
			}
		}
	}
	return solution
}

// recorded is the constraint that the Package of a choice should have.
func (p *pkg) recorded(choice *Choice) string {
	switch in := p.installed; {
	case p.want != nil && p.want.Constraint != "" && !choice.Dependency:
		return p.want.Constraint
	case in == nil, in.Dependency && p.asked():
		return Pin(choice.Version)
	case p.pin() != "", Admits(in.Constraint, choice.Version), p.want == nil && in.Version == choice.Version, p.held():
		return in.Constraint
	}
	return Pin(choice.Version)
}

// heldBack says why p is not at its best candidate, from the steps that ruled that one out.
func (s *search) heldBack(p *pkg) string {
	const enough = 3
	best := 1
	for best < len(p.options) && p.options[best].Withdrawn != "" {
		best++
	}
	if best >= len(p.options) || !older(p.options[s.value(p)], p.options[best]) {
		return ""
	}
	if reasons := s.excluders(p, p.options[best]); len(reasons) > 0 {
		if len(reasons) > 1 {
			reasons[0] += fmt.Sprintf(" (one of %d such requirements)", len(reasons))
		}
		return fmt.Sprintf("%s is not taken: %s", p.options[best].label(), reasons[0])
	}
	// The variant that it runs is the one to explain, if the best candidate has it.
	lost := p.buildOf(best)
	if same := lost.and(s.matching(p, "", p.options[s.value(p)].variant)); !same.empty() {
		lost = same
	}
	var facts []*fact
	var motives []string
	seen := map[int]bool{}
	for queue := s.stepsAgainst(term{p, lost}.negated(), len(s.trail)); len(queue) > 0 && len(facts)+len(motives) < enough; queue = queue[1:] {
		at := queue[0]
		if seen[at] {
			continue
		}
		seen[at] = true
		step := s.trail[at]
		if step.reason == nil {
			if text := s.motiveText(step, p); text != "" && !slices.Contains(motives, text) {
				motives = append(motives, text)
			}
			continue
		}
		for _, f := range nearestFacts(step.reason, enough) {
			if !slices.Contains(facts, f) {
				facts = append(facts, f)
			}
		}
		for _, t := range step.reason.terms {
			if t.pkg != step.pkg {
				queue = append(queue, s.stepsAgainst(t, at)...)
			}
		}
	}
	reasons := append(s.lines(facts, p), motives...)
	if len(reasons) == 0 {
		return ""
	}
	return fmt.Sprintf("%s is not taken: %s", cmp.Or(p.options[best].label(), "the newest"), strings.Join(reasons[:min(len(reasons), enough+1)], "; "))
}

// excluders gives the chosen requirements that alone keep p from a version.
func (s *search) excluders(p *pkg, o *option) (reasons []string) {
	if p.held() || !s.versions.matcher(p.constraint()).admits(o.version) {
		return nil
	}
	for _, member := range s.result.members {
		for i, r := range member.requires {
			if r.Package == p.name && member.binds(i) && !s.versions.matcher(r.Version).admits(o.version) {
				reasons = append(reasons, fmt.Sprintf("%s requires %s", member, r))
			}
		}
	}
	return reasons
}

// stepsAgainst lists the steps before a point that made t hold, oldest first.
func (s *search) stepsAgainst(t term, before int) []int {
	var steps []int
	for i := s.last[t.pkg.index]; i >= 0; i = s.trail[i].previous {
		if step := s.trail[i]; i < before && !step.before.minus(step.after).within(t.set) {
			steps = append(steps, i)
		}
	}
	slices.Reverse(steps)
	return steps
}

// nearestFacts gives a few of the facts behind n that are worth telling.
func nearestFacts(n *nogood, enough int) (facts []*fact) {
	const mostVisits = 200
	for queue, visits := []*nogood{n}, 0; len(queue) > 0 && len(facts) < enough && visits < mostVisits; queue, visits = queue[1:], visits+1 {
		if f := queue[0].fact; f != nil && f.kind > factInstalled {
			facts = append(facts, f)
		}
		queue = append(queue, queue[0].causes...)
	}
	return facts
}

func (s *search) motiveText(decision step, about *pkg) string {
	p := decision.pkg
	switch {
	case decision.motive == motiveProvide && s.broughtFor[p] != "":
		return fmt.Sprintf("%s must provide %s", p.name, s.broughtFor[p])
	case p == about || s.value(p) == absent:
		return ""
	case decision.motive == motiveNoDowngrade:
		return fmt.Sprintf("%s would have to be downgraded", s.before.byName[p.name])
	case decision.motive == motiveStay:
		return fmt.Sprintf("%s stays as it is installed", p.options[s.value(p)])
	}
	return fmt.Sprintf("%s is chosen", p.options[s.value(p)])
}
