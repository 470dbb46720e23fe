package intent

import (
	"context"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// upgrader adds, to the solution of what people have asked for, the upgrades that the operator begins by itself.
type upgrader struct {
	Input
	// problem keeps every package where it is, if it can, and offers is its catalog.
	problem resolve.Problem
	offers  offers
	paces   map[string]pace
	// asked is the solution of the problem, and blocked has the packages that it leaves out.
	asked   *resolve.Solution
	blocked map[string]error
}

// upgrades is what an upgrader finds.
type upgrades struct {
	solution *resolve.Solution
	// begun are the packages that move although nobody has asked for that.
	begun   map[string]bool
	waiting map[string]status.Waiting
}

func (u *upgrader) find(ctx context.Context) upgrades {
	due, behind, restrained := map[string]bool{}, map[string]bool{}, false
	catalog := u.offers
	catalog.hidden = maps.Clone(catalog.hidden)
	asked := choicesOf(u.asked)
	for _, installed := range u.problem.Installed {
		record, pace := u.State.Record(installed.Name), u.paces[installed.Name]
		movable := installed.Fixed == resolve.NotFixed || installed.Fixed == pace.fixes(installed.Name)
		if !movable || record.Terminating() || record.Package.Spec.Build != nil || u.blocked[record.Name] != nil {
			continue
		}
		newest, newer := newerOnOffer(ctx, u.Catalog, record, installed.Candidate)
		a := attemptOf(record)
		if a.exhausted() || a.yieldsToEdit() {
			// No requirer's upgrade may bring it either, unless a person has asked for that one.
			unapproved, needed := catalog.hidden[record.Name], asked[record.Name].Digest
			catalog.hidden[record.Name] = func(c resolve.Candidate) bool {
				return a.covers(c, installed.Candidate) && c.Digest != needed || unapproved != nil && unapproved(c)
			}
		}
		switch {
		case !newer:
			continue
		case pace.restrains():
			// Its policy says when it moves, whatever a request has passed over. The request itself is applied as it was shown.
			due[record.Name] = pace.allows() && record.OpenRequest() == nil
		default:
			due[record.Name] = !wasPassedOver(record, newest)
		}
		behind[record.Name], restrained = true, restrained || pace.restrains() || a.exhausted()
	}
	found := upgrades{solution: u.follow(ctx, catalog, u.problem, due), begun: map[string]bool{}, waiting: map[string]status.Waiting{}}
	chosen := choicesOf(found.solution)
	for _, installed := range u.problem.Installed {
		name := installed.Name
		unasked := asked[name].Digest == installed.Digest || u.paces[name].set.upgrades(u.State.Record(name))
		found.begun[name] = unasked && resolve.Compare(chosen[name].Candidate, installed.Candidate) > 0 && u.State.Record(name).LastGood() != nil
	}
	if !restrained {
		return found
	}
	for _, choice := range u.follow(ctx, u.Catalog, u.unrestrained(), behind).Choices {
		if now, installed := chosen[choice.Name]; installed && resolve.Compare(choice.Candidate, now.Candidate) > 0 {
			found.waiting[choice.Name] = u.paces[choice.Name].waiting(u.State.Record(choice.Name), choice.Candidate)
		}
	}
	return found
}

// unrestrained is the problem as it would be if every approval were given, every window open and every rollout through.
func (u *upgrader) unrestrained() resolve.Problem {
	p := u.problem
	p.Installed, p.Wants = slices.Clone(p.Installed), slices.Clone(p.Wants)
	for i, installed := range p.Installed {
		if installed.Fixed == u.paces[installed.Name].fixes(installed.Name) {
			p.Installed[i].Fixed = resolve.NotFixed
		}
	}
	for i, want := range p.Wants {
		if want.Exact != nil && want.Exact.Set != "" {
			p.Wants[i].Exact = nil
		}
	}
	return p
}

// follow moves the packages that are due to the newest versions that their constraints allow. The dependencies
// get a second solve, because the constraints that were recorded for them must not hold their requirers back.
func (u *upgrader) follow(ctx context.Context, catalog resolve.Catalog, p resolve.Problem, due map[string]bool) *resolve.Solution {
	solution := u.asked
	for _, dependencies := range []bool{false, true} {
		chosen, seeking := choicesOf(solution), map[string]bool{}
		wants := slices.Clone(p.Wants)
		for i := range wants {
			want, record := &wants[i], u.State.Record(wants[i].Name)
			choice, isChosen := chosen[want.Name]
			at := slices.IndexFunc(p.Installed, func(i resolve.Installed) bool { return i.Name == want.Name })
			switch moved := at >= 0 && isChosen && choice.Digest != p.Installed[at].Digest; {
			case moved && dependencies:
				want.Exact = &resolve.Exact{Version: choice.Version, Build: choice.Build}
			case due[want.Name] && want.Dependency == dependencies:
				want.Mode, want.Constraint, seeking[want.Name] = resolve.Newest, record.Package.Spec.Version, true
			}
		}
		if len(seeking) == 0 {
			continue
		}
		next := p
		next.Wants = wants
		upgraded, failures, err := resolve.SolveEach(ctx, catalog, next)
		if err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(failures)), func(name string) bool { return u.blocked[name] == nil }) {
			continue
		}
		for i, choice := range upgraded.Choices {
			if dependencies && !seeking[choice.Name] {
				upgraded.Choices[i].HeldBack = chosen[choice.Name].HeldBack
			}
		}
		solution = upgraded
	}
	return solution
}

func choicesOf(solution *resolve.Solution) map[string]resolve.Choice {
	choices := make(map[string]resolve.Choice, len(solution.Choices))
	for _, choice := range solution.Choices {
		choices[choice.Name] = choice
	}
	return choices
}
