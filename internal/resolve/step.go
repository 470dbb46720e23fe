package resolve

import "slices"

// stepRules make a task one step of a route.
type stepRules struct {
	*router
	// state is what runs before the step, and visited are the states that it must not end in.
	state   map[string]*Installed
	visited [][]Installed
	// isLast has each package end at its goal. mustMove names one that may not stay as it is.
	isLast   bool
	mustMove string
}

// stepFrom frees the packages that move from their pins, since the goal has been held to those.
func (r *router) stepFrom(state []Installed) *task {
	t := *r.task
	t.Wants, t.Installed = nil, slices.Clone(state)
	for i := range t.Installed {
		if in := &t.Installed[i]; r.leading[in.Name] != nil {
			in.Constraint = ""
		}
	}
	t.step = &stepRules{router: r, state: indexInstalled(state)}
	return &t
}

// next takes each package that needs steps as far as it can go. The others move only if that takes it.
func (r *router) next(state []Installed) *task {
	t := r.stepFrom(state)
	t.step.visited = r.visited
	for _, name := range r.stepping(state) {
		asked := r.wantOf(name)
		t.Wants = append(t.Wants, Want{Name: name, Mode: Newest, Repository: asked.Repository, Ignore: asked.Ignore, Needs: asked.Needs, Dependency: true})
	}
	return t
}

// last also takes away the packages that the goal lacks.
func (r *router) last(state []Installed) *task {
	t := r.stepFrom(slices.DeleteFunc(slices.Clone(state), func(in Installed) bool { return r.first[in.Name] != nil && r.goal[in.Name] == nil }))
	t.step.isLast = true
	for _, asked := range r.Wants {
		if r.leading[asked.Name] != nil {
			asked.Constraint, asked.Mode = "", Newest
			t.Wants = append(t.Wants, asked)
		}
	}
	return t
}

// allows lets a package move towards its goal, and one that has none only upwards.
func (s *stepRules) allows(o *option) bool {
	in, leading := s.state[o.Name], s.leading[o.Name]
	switch {
	case s.isLast && leading != nil && !isSame(o.Candidate, &leading[0]):
		return false
	case in == nil:
		return leading == nil || s.leads(o.Name, o.Candidate)
	case isSame(o.Candidate, &in.Candidate):
		return o.Name != s.mustMove && (!s.isLast || leading == nil || leading[0].Follows(in.start()))
	case !o.Follows(in.start()):
		return false
	case leading == nil:
		return Compare(*o.Candidate, in.Candidate) > 0
	case isSame(o.Candidate, &leading[0]):
		return true
	case Compare(leading[0], Candidate{Version: in.start()}) < 0:
		return Compare(*o.Candidate, leading[0]) > 0 && Compare(*o.Candidate, in.Candidate) < 0
	}
	return s.leads(o.Name, o.Candidate) && Compare(Candidate{Version: o.Version}, Candidate{Version: in.start()}) > 0
}

// nextStep states the rules of a step, if the task is one.
func (e *encoder) nextStep() {
	if e.step == nil {
		return
	}
	for _, p := range e.packages {
		e.limit(factStep, p, p.where(e.step.allows))
	}
	for _, state := range e.step.visited {
		var terms []term
		for _, in := range state {
			if p := e.byName[in.Name]; p != nil {
				terms = append(terms, term{p, p.where(func(o *option) bool { return isSame(o.Candidate, &in.Candidate) })})
			}
		}
		if len(terms) == len(state) {
			e.state(fact{kind: factStep, subject: terms[0]}, terms...)
		}
	}
}

// Beside is the first step together with the rest of a goal, as far as that does not depend on the steps.
func (route *Route) Beside(goal *Solution, installed []Installed) *Solution {
	choices, before := map[string]Choice{}, indexInstalled(installed)
	for _, choice := range goal.Choices {
		if !slices.Contains(route.Involved, choice.Name) {
			choices[choice.Name] = choice
		}
	}
	for _, choice := range route.Steps[0].Choices {
		if in := before[choice.Name]; in == nil || !isSame(&in.Candidate, &choice.Candidate) || slices.Contains(route.Involved, choice.Name) {
			choices[choice.Name] = choice
		}
	}
	joined := &Solution{Warnings: goal.Warnings}
	var emit func(name string)
	emit = func(name string) {
		choice, isLeft := choices[name]
		if !isLeft {
			return
		}
		delete(choices, name)
		for _, earlier := range choice.After {
			emit(earlier)
		}
		choice.After = slices.DeleteFunc(slices.Clone(choice.After), func(earlier string) bool { _, has := joined.Choice(earlier); return !has })
		joined.Choices = append(joined.Choices, choice)
	}
	for _, name := range sortedKeys(choices) {
		emit(name)
	}
	return joined
}
