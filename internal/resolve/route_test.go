package resolve_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

// steppedCase has a cluster at the first versions of four packages, and asks for the newest of some.
func steppedCase(seed uint64) (offered catalog, problem resolve.Problem) {
	d, names := dice{rand.New(rand.NewPCG(seed, 2))}, []string{"a", "b", "c", "d"}
	for i, name := range names {
		for major := 1; major <= 4; major++ {
			c := resolve.Candidate{Name: name, Version: fmt.Sprint(major, ".0.0"), Repository: "main", Variants: []resolve.Variant{{Name: "default"}}}
			c.Digest = c.Version
			if major > 2 && d.percent(70) {
				c.UpgradeFrom = fmt.Sprint(pick(d, ">=", ">=", "^"), 2+d.IntN(major-2))
			}
			if major > 1 && d.percent(8) {
				c.Withdrawn = "it is broken"
			}
			for _, lower := range names[i+1:] {
				if constraint := fmt.Sprint(pick(d, ">=", "<=", "^"), 1+d.IntN(major)); d.percent(25) {
					c.Variants[0].Requires = append(c.Variants[0].Requires, resolve.Requirement{Package: lower, Version: constraint})
				}
			}
			if offered = append(offered, c); major == 1 {
				problem.Installed = append(problem.Installed, resolve.Installed{Candidate: c, Variant: "default"})
			}
		}
		if i == 0 || d.percent(25) {
			problem.Wants = append(problem.Wants, resolve.Want{Name: name, Mode: resolve.Latest})
		}
	}
	return offered, problem
}

// routeOracle knows every valid state of the cluster.
type routeOracle struct {
	*oracle
	start, goal world
}

func (o routeOracle) worldOf(solution *resolve.Solution) world {
	w := world{}
	for _, choice := range solution.Choices {
		w[choice.Name] = newForm(choice.Candidate, choice.Variants[0], nil)
	}
	return w
}

func (o routeOracle) mayFollow(before, after world) bool {
	for name, was := range before {
		now, moves := after[name], age(o.goal[name].Candidate, o.start[name].Candidate) != 0
		switch order := age(now.Candidate, was.Candidate); {
		case order < 0, moves && age(now.Candidate, o.goal[name].Candidate) > 0, order > 0 && (now.Withdrawn != "" || !o.inside(now.UpgradeFrom, was.Version)):
			return false
		}
	}
	return len(o.stuck(after)) == 0
}

func (o routeOracle) arrives(w world) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(w)), func(name string) bool {
		return o.goal[name].Version != o.start[name].Version && w[name].Version != o.goal[name].Version
	})
}

func (o routeOracle) hasRoute(all []world) bool {
	seen := map[int]bool{}
	for queue := []world{o.start}; len(queue) > 0; queue = queue[1:] {
		for i, next := range all {
			if !seen[i] && o.mayFollow(queue[0], next) {
				if o.arrives(next) {
					return true
				}
				seen[i], queue = true, append(queue, next)
			}
		}
	}
	return false
}

func TestRoutesAgreeWithTheOracle(t *testing.T) {
	t.Parallel()
	counts := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*cases/5; seed++ {
		offered, problem := steppedCase(seed)
		goal, err := resolve.Solve(t.Context(), offered, problem)
		if err != nil {
			t.Fatal(seed, err)
		}
		o := routeOracle{oracle: newOracle(offered, resolve.Problem{Installed: problem.Installed})}
		o.start, o.goal = o.worldOf(resolve.Graph(problem.Installed, nil)), o.worldOf(goal)
		route, err := resolve.FindRoute(t.Context(), offered, problem, goal)
		failure, failed := errors.AsType[*resolve.Failure](err)
		switch {
		case failed && failure.Kind == resolve.Deadline:
			counts["given up"]++
		case failed && (o.hasRoute(o.solutions()) || len(failure.Reasons) == 0):
			t.Errorf("seed %d has a route, or the failure has no reason: %v", seed, err)
		case failed:
			counts["impossible"]++
		case err != nil:
			t.Fatal(seed, err)
		default:
			steps, at := []*resolve.Solution{goal}, o.start
			if route != nil {
				steps = route.Steps
			}
			for _, step := range steps {
				if !o.mayFollow(at, o.worldOf(step)) {
					t.Errorf("seed %d goes from %s to %s", seed, at, o.worldOf(step))
				}
				at = o.worldOf(step)
			}
			if counts[fmt.Sprint(min(len(steps), 3), " steps")]++; !o.arrives(at) {
				t.Errorf("seed %d ends at %s", seed, at)
			}
		}
	}
	if t.Log(counts); *cases >= 1000 && (counts["impossible"] == 0 || counts["3 steps"] == 0 || counts["given up"] > counts["impossible"]/10) {
		t.Error("the cases do not cover the search")
	}
}
