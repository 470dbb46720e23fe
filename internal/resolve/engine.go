package resolve

import "slices"

// term holds when a package takes one of the values in a set.
type term struct {
	pkg *pkg
	set set
}

// nogood is a combination of terms that no solution has: PubGrub's incompatibility.
// It states a fact of the problem, or else follows from its causes.
type nogood struct {
	terms  []term
	fact   *fact
	causes []*nogood
}

// withTerm adds t to terms, which hold at most one term for a package and none that is always true.
func withTerm(terms []term, t term) []term {
	for i, other := range terms {
		if other.pkg == t.pkg {
			terms[i].set = other.set.and(t.set)
			return terms
		}
	}
	if t.pkg.all.within(t.set) {
		return terms
	}
	return append(terms, t)
}

// facts lists the stated nogoods that n follows from.
func (n *nogood) facts() []*nogood {
	var found []*nogood
	seen := map[*nogood]bool{n: true}
	for queue := []*nogood{n}; len(queue) > 0; queue = queue[1:] {
		if queue[0].fact != nil {
			found = append(found, queue[0])
		}
		for _, cause := range queue[0].causes {
			if !seen[cause] {
				seen[cause] = true
				queue = append(queue, cause)
			}
		}
	}
	return found
}

// step narrows the values that are left to a package.
type step struct {
	pkg           *pkg
	before, after set
	level         int
	// previous is the package's step before this one, or -1.
	previous int
	// reason forced the step. A decision has none, but a motive.
	reason *nogood
	motive motive
}

// engine narrows each package's values by unit propagation, and learns a nogood from every dead end.
// Since it learns only what is implied, a caller that always decides for its best remaining
// value reaches the best solution first.
type engine struct {
	domain   []set
	last     []int
	mentions [][]*nogood
	trail    []step
	// propagated counts the steps whose consequences are drawn.
	propagated int
	level      int
	deadEnds   int
	// refutation is the nogood without terms, once it is known that there is no solution.
	refutation *nogood
}

func newEngine(packages []*pkg, nogoods []*nogood) *engine {
	e := &engine{domain: make([]set, len(packages)), last: make([]int, len(packages)), mentions: make([][]*nogood, len(packages))}
	for i, p := range packages {
		e.domain[i], e.last[i] = p.all, -1
	}
	for _, n := range nogoods {
		e.register(n)
	}
	for _, n := range nogoods {
		if e.examine(n) {
			e.recoverFrom(n)
			return e
		}
	}
	if violated := e.propagate(); violated != nil {
		e.recoverFrom(violated)
	}
	return e
}

func (e *engine) register(n *nogood) {
	for _, t := range n.terms {
		e.mentions[t.pkg.index] = append(e.mentions[t.pkg.index], n)
	}
}

func (e *engine) narrow(p *pkg, to set, reason *nogood, why motive) {
	e.trail = append(e.trail, step{p, e.domain[p.index], to, e.level, e.last[p.index], reason, why})
	e.domain[p.index], e.last[p.index] = to, len(e.trail)-1
}

// examine reports whether n is violated. If all its terms but one hold, it rules that one out.
func (e *engine) examine(n *nogood) bool {
	open := -1
	for i, t := range n.terms {
		domain := e.domain[t.pkg.index]
		if domain.within(t.set) {
			continue
		}
		if open >= 0 || !domain.meets(t.set) {
			return false
		}
		open = i
	}
	if open >= 0 {
		t := n.terms[open]
		e.narrow(t.pkg, e.domain[t.pkg.index].minus(t.set), n, noMotive)
	}
	return open < 0
}

// propagate returns a violated nogood, or nil.
func (e *engine) propagate() *nogood {
	for ; e.propagated < len(e.trail); e.propagated++ {
		p := e.trail[e.propagated].pkg
		if e.last[p.index] != e.propagated {
			continue // A later step narrows it further.
		}
		for _, n := range e.mentions[p.index] {
			if e.examine(n) {
				return n
			}
		}
	}
	return nil
}

// prefer keeps p within wanted, unless that is known to be impossible. It returns false after a
// dead end, when earlier decisions may have been undone.
func (e *engine) prefer(p *pkg, wanted set, why motive) bool {
	domain := e.domain[p.index]
	if domain.within(wanted) || !domain.meets(wanted) {
		return true
	}
	e.level++
	e.narrow(p, domain.and(wanted), nil, why)
	violated := e.propagate()
	if violated != nil {
		e.recoverFrom(violated)
	}
	return violated == nil
}

// reject adds a nogood that is violated now.
func (e *engine) reject(n *nogood) {
	e.register(n)
	e.recoverFrom(n)
}

// recoverFrom learns and jumps back until nothing is violated, or the problem is refuted.
func (e *engine) recoverFrom(violated *nogood) {
	for ; violated != nil; violated = e.propagate() {
		e.deadEnds++
		learned, level := e.analyze(violated)
		if len(learned.terms) == 0 {
			e.refutation = learned
			return
		}
		e.register(learned)
		e.backtrack(level)
		e.examine(learned)
	}
}

// satisfier returns the step since which t holds.
func (e *engine) satisfier(t term) int {
	i := e.last[t.pkg.index]
	for e.trail[i].before.within(t.set) {
		i = e.trail[i].previous
	}
	return i
}

// analyze resolves a violated nogood with the reasons of its terms until one term alone dates from
// the latest decision. It returns the result and the level at which that term is first ruled out.
func (e *engine) analyze(violated *nogood) (*nogood, int) {
	learned := &nogood{terms: slices.Clone(violated.terms), causes: []*nogood{violated}}
	for len(learned.terms) > 0 {
		latest, latestStep, otherLevel := -1, -1, 0
		for i, t := range learned.terms {
			at := e.satisfier(t)
			if at > latestStep {
				latest, latestStep, at = i, at, latestStep
			}
			if at >= 0 {
				otherLevel = max(otherLevel, e.trail[at].level)
			}
		}
		s := e.trail[latestStep]
		if otherLevel < s.level {
			return learned, otherLevel
		}
		pivot := learned.terms[latest]
		learned.terms = slices.Delete(learned.terms, latest, latest+1)
		for _, t := range s.reason.terms {
			if t.pkg == pivot.pkg {
				t.set = t.set.or(pivot.set)
			}
			learned.terms = withTerm(learned.terms, t)
		}
		learned.causes = append(learned.causes, s.reason)
	}
	return learned, 0
}

func (e *engine) backtrack(level int) {
	for n := len(e.trail); n > 0 && e.trail[n-1].level > level; n-- {
		s := e.trail[n-1]
		e.domain[s.pkg.index], e.last[s.pkg.index] = s.before, s.previous
		e.trail = e.trail[:n-1]
	}
	e.level, e.propagated = level, min(e.propagated, len(e.trail))
}

// refuted reports whether a few nogoods are shown to have no solution within a number of dead ends.
func refuted(packages []*pkg, nogoods []*nogood, budget int) bool {
	e := newEngine(packages, nogoods)
	decideAll := func() bool {
		for _, p := range packages {
			if len(e.mentions[p.index]) > 0 && !e.prefer(p, p.only(e.domain[p.index].next(0)), noMotive) {
				return false
			}
		}
		return true
	}
	for e.refutation == nil && e.deadEnds < budget && !decideAll() {
	}
	return e.refutation != nil
}
