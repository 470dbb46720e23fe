package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// mostDeadSteps bounds the search for a route, which has to try whole states of the cluster.
const mostDeadSteps = 64

// Route leads from what runs to a solution that upgradeFrom does not let the cluster take at once.
type Route struct {
	// Steps are valid solutions, and each can be applied straight after the one before. The last meets the request.
	Steps []*Solution
	// Stepping are the packages that need the steps. Involved adds those whose change is tied to theirs by requirements.
	Stepping, Involved []string
}

// Follows reports whether a version may be applied straight after another. Only an upgrade is restricted.
func (c *Candidate) Follows(version string) bool {
	from := parseVersion(version)
	return c.UpgradeFrom == "" || from == nil || compareVersions(parseVersion(c.Version), from) <= 0 || Covers(c.UpgradeFrom, version)
}

// start is the version that an upgrade of the package begins at.
func (in *Installed) start() string {
	if in.Unfinished {
		return in.LastGood
	}
	return in.Version
}

func isSame(a, b *Candidate) bool { return a.Digest == b.Digest && Compare(*a, *b) == 0 }

// FindRoute returns nil if a problem's solution can be applied at once. If no steps lead there, it
// returns a Route without any, and a *Failure that says which is missing.
func FindRoute(ctx context.Context, catalog Catalog, problem Problem, goal *Solution) (*Route, error) {
	r := &router{goal: map[string]*Choice{}, leading: map[string][]Candidate{}}
	for i := range goal.Choices {
		r.goal[goal.Choices[i].Name] = &goal.Choices[i]
	}
	route := &Route{Stepping: r.stepping(problem.Installed)}
	if len(route.Stepping) == 0 {
		return nil, nil
	}
	r.task, _ = newTask(catalog, problem)
	r.first = indexInstalled(r.Installed)
	route.Involved = r.involved(route.Stepping, goal)
	for _, choice := range goal.Choices {
		if in := r.first[choice.Name]; in != nil && r.moves(choice.Name) || in == nil && choice.Wanted {
			if err := r.findLeading(ctx, choice); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range route.Stepping {
		if failure := r.missingStep(ctx, name); failure != nil {
			route.Stepping = []string{name}
			return route, failure
		}
	}
	var err error
	if route.Steps, err = r.from(ctx, r.Installed); route.Steps != nil || err != nil && !ranOut(err) {
		return route, err
	}
	return route, r.failure(route.Stepping, err != nil || r.deadSteps >= mostDeadSteps)
}

// router searches depth first. Each package moves one way only, so the search ends.
type router struct {
	*task
	goal  map[string]*Choice
	first map[string]*Installed
	// leading has, for each package that must end at its goal, that goal and the older versions from which it can be reached, newest first.
	leading map[string][]Candidate

	// visited are the states that lie on the route so far, or that lead nowhere.
	visited   [][]Installed
	deadSteps int
	// obstacle is why the first step that could not be taken has no solution.
	obstacle []string
}

func (r *router) stepping(state []Installed) (names []string) {
	for i := range state {
		if goal := r.goal[state[i].Name]; goal != nil && !goal.Follows(state[i].start()) {
			names = append(names, goal.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (r *router) moves(name string) bool {
	in, goal := r.first[name], r.goal[name]
	return goal != nil && (in == nil || !isSame(&in.Candidate, &goal.Candidate))
}

func (r *router) involved(stepping []string, goal *Solution) []string {
	tied := map[string][]string{}
	for _, choice := range slices.Concat(goal.Choices, Graph(r.Installed, r.ServedAPIs).Choices) {
		for _, needed := range choice.Needs {
			if r.moves(choice.Name) && r.moves(needed) {
				tied[choice.Name], tied[needed] = append(tied[choice.Name], needed), append(tied[needed], choice.Name)
			}
		}
	}
	return slices.Sorted(slices.Values(reach(func(name string) []string { return tied[name] }, stepping...)))
}

func (r *router) wantOf(name string) Want {
	if i := slices.IndexFunc(r.Wants, func(w Want) bool { return w.Name == name }); i >= 0 {
		return r.Wants[i]
	}
	return Want{Name: name, Dependency: true}
}

func (r *router) offered(ctx context.Context, name string) ([]Candidate, error) {
	if _, handWritten := r.HandWritten[name]; handWritten {
		return nil, nil
	}
	offer, err := r.catalog.versions(ctx, name, cmp.Or(r.wantOf(name).Repository, cmp.Or(r.first[name], &Installed{}).Repository))
	return slices.SortedStableFunc(slices.Values(offer.Candidates), func(a, b Candidate) int { return Compare(b, a) }), err
}

func (r *router) findLeading(ctx context.Context, goal Choice) error {
	offered, err := r.offered(ctx, goal.Name)
	leading := []Candidate{goal.Candidate}
	for _, older := range offered {
		leadsOn := func(later Candidate) bool { return later.Follows(older.Version) }
		if older.Withdrawn == "" && Compare(older, goal.Candidate) < 0 && slices.ContainsFunc(leading, leadsOn) {
			leading = append(leading, older)
		}
	}
	r.leading[goal.Name] = leading
	return err
}

// missingStep looks at one package alone. It returns nil if that has a path of its own.
func (r *router) missingStep(ctx context.Context, name string) *Failure {
	start := Candidate{Version: r.first[name].start()}
	ahead := slices.DeleteFunc(slices.Clone(r.leading[name]), func(c Candidate) bool { return Compare(Candidate{Version: c.Version}, start) <= 0 })
	if slices.ContainsFunc(ahead, func(c Candidate) bool { return c.Follows(start.Version) }) {
		return nil
	}
	nearest, lacking := ahead[len(ahead)-1], "no such version is available"
	offered, _ := r.offered(ctx, name) // findLeading has read them.
	for _, c := range offered {
		if c.Withdrawn != "" && Compare(c, start) > 0 && Compare(c, nearest) < 0 && nearest.Follows(c.Version) {
			lacking = fmt.Sprintf("%s is withdrawn: %s", c.Version, c.Withdrawn)
		}
	}
	failure := r.failure([]string{name}, false)
	failure.Reasons = []string{fmt.Sprintf("%s %s upgrades only from %s, and %s", name, nearest.Version, nearest.UpgradeFrom, lacking)}
	failure.Remedy = fmt.Sprintf("get a version %s of %s from its publisher; for an air gap, `kubepkg bundle create --from LOCK` carries the steps", nearest.UpgradeFrom, name)
	return failure
}

func (r *router) failure(stepping []string, gaveUp bool) *Failure {
	var upgrades []string
	for _, name := range stepping {
		upgrades = append(upgrades, fmt.Sprintf("%s from %s to %s", name, r.first[name].start(), r.goal[name].Version))
	}
	failure := &Failure{
		Kind: NoPath, Summary: "cannot upgrade " + some(upgrades, "and"), Packages: stepping,
		Reasons: append([]string{"the upgrade needs intermediate versions, and one of them conflicts with the installed packages"}, r.obstacle...),
		Remedy:  fmt.Sprintf("resolve that conflict first; `kubepkg show %s` lists its versions and what they require", stepping[0]),
	}
	if gaveUp {
		failure.Kind, failure.Remedy = Deadline, "the search for other steps was stopped; ask for a nearer version first"
	}
	return failure
}

// from returns the steps that follow a state, or nil if there are none.
func (r *router) from(ctx context.Context, state []Installed) ([]*Solution, error) {
	if last, err := r.last(state).try(ctx); err != nil || last.refutation == nil {
		return r.found(last, err)
	}
	if !slices.ContainsFunc(state, r.mustFinish) {
		r.visited = append(r.visited, state)
	}
	for ; r.deadSteps < mostDeadSteps; r.deadSteps++ {
		next, err := r.next(state).try(ctx)
		if err != nil {
			return nil, err
		}
		if next.refutation != nil {
			r.noteObstacle(ctx, state)
			return nil, nil
		}
		steps, _ := r.found(next, nil)
		if rest, err := r.from(ctx, r.after(state, steps[0])); rest != nil || err != nil {
			return append(steps, rest...), err
		}
	}
	return nil, nil
}

// mustFinish reports whether a package is halfway through one of its steps. To finish that is a step too.
func (r *router) mustFinish(in Installed) bool {
	return in.Unfinished && r.goal[in.Name] != nil && !r.goal[in.Name].Follows(in.LastGood) && r.leads(in.Name, &in.Candidate)
}

func (r *router) leads(name string, version *Candidate) bool {
	return slices.ContainsFunc(r.leading[name], func(c Candidate) bool { return isSame(&c, version) })
}

// found gives each package of a step the constraint to record. A pin that the request leaves alone is never moved.
func (r *router) found(s *search, err error) ([]*Solution, error) {
	if err != nil {
		return nil, err
	}
	solution := s.solution()
	for i := range solution.Choices {
		choice := &solution.Choices[i]
		choice.HeldBack = ""
		if in, goal := r.first[choice.Name], r.goal[choice.Name]; in != nil && goal != nil {
			choice.Wanted, choice.Dependency, choice.Constraint = goal.Wanted, in.Dependency, Pin(choice.Version)
			if Admits(in.Constraint, choice.Version) || goal.Constraint == in.Constraint && !in.Dependency {
				choice.Constraint = in.Constraint
			}
		}
	}
	return []*Solution{solution}, nil
}

// after is the state once a step is applied.
func (r *router) after(state []Installed, step *Solution) (next []Installed) {
	before := indexInstalled(state)
	for _, choice := range step.Choices {
		in := *cmp.Or(before[choice.Name], &Installed{Dependency: true})
		in.Unfinished = in.Unfinished && isSame(&in.Candidate, &choice.Candidate) && !r.mustFinish(in)
		in.Candidate, in.Variant = choice.Candidate, choice.Variant
		next = append(next, in)
	}
	return next
}

// noteObstacle asks why the first package that needs a step cannot take one.
func (r *router) noteObstacle(ctx context.Context, state []Installed) {
	for _, name := range r.stepping(state) {
		if r.obstacle != nil {
			return
		}
		t := r.next(state)
		t.step.visited, t.step.mustMove = nil, name
		if s, err := t.try(ctx); err == nil && s.refutation != nil {
			r.obstacle = s.explain(ctx).Reasons
		}
	}
}
