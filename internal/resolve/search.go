package resolve

import (
	"context"
	"errors"
	"slices"
	"time"
)

// motive is the preference behind a decision.
type motive int

const (
	noMotive motive = iota
	motiveNoDowngrade
	motiveStay
	motiveNewest
	motiveProvide
)

var errOutOfTime = errors.New("out of time")

// search makes the decisions, in the order of the preferences.
type search struct {
	*universe
	*engine
	// upfront are the preferences that do not depend on what is chosen.
	upfront []preference
	// spare are new packages that an earlier solution turned out not to need.
	spare []*pkg

	// The rest describes the latest walk.
	reached []bool
	visits  []*pkg
	// broughtFor gives the capability that a package was brought in for.
	broughtFor map[*pkg]string
	result     *state
}

// preference keeps a package within a set or, without one, at its best build.
type preference struct {
	term
	motive motive
}

func newSearch(u *universe) *search {
	s := &search{universe: u, engine: newEngine(u.packages, u.encode())}
	for _, tier := range []func(p *pkg) (preference, bool){
		func(p *pkg) (preference, bool) {
			if p.installed == nil {
				return preference{}, false
			}
			running := u.before.byName[p.name]
			return preference{term{p, p.where(func(o *option) bool { return !older(o, running) })}, motiveNoDowngrade}, true
		},
		func(p *pkg) (preference, bool) {
			return preference{term{pkg: p}, motiveNewest}, p.seeksNewest() && p.asked()
		},
		func(p *pkg) (preference, bool) {
			return preference{term{pkg: p}, motiveNewest}, p.seeksNewest() && !p.asked()
		},
		func(p *pkg) (preference, bool) {
			return preference{term{p, p.kept}, motiveStay}, p.installed != nil && p.want != nil
		},
		func(p *pkg) (preference, bool) { return preference{term{p, p.asIs}, motiveStay}, p.installed != nil },
		func(p *pkg) (preference, bool) { return preference{term{p, p.kept}, motiveStay}, p.installed != nil },
	} {
		for _, p := range u.packages {
			if preference, applies := tier(p); applies {
				s.upfront = append(s.upfront, preference)
			}
		}
	}
	return s
}

func older(a, b *option) bool {
	order := compareVersions(a.version, b.version)
	return order < 0 || order == 0 && a.Build < b.Build
}

// run sets either s.result or s.refutation, unless it is stopped.
func (s *search) run(ctx context.Context) error {
	started := time.Now()
	defer func() { *s.timeLeft -= time.Since(started) }()
	for s.refutation == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		if time.Since(started) > *s.timeLeft {
			return errOutOfTime
		}
		if !s.walk() {
			continue
		}
		found := s.current()
		if flaw := s.flaw(found); flaw != nil {
			s.reject(flaw)
			continue
		}
		pruned, spare := s.prune(found)
		switch {
		case len(spare) == 0:
			s.result = found
			return nil
		case s.variantsNamed(pruned) && s.unpulled(pruned) == nil:
			// What the spare packages held back may now be newer.
			s.spare = append(s.spare, spare...)
			s.backtrack(0)
		default:
			s.reject(s.needless(found, spare[0]))
		}
	}
	return nil
}

// value is the best that is left to p, and its only one after a walk.
func (s *search) value(p *pkg) int { return s.domain[p.index].next(0) }

func (s *search) current() *state {
	var members []*option
	for _, p := range s.packages {
		if i := s.value(p); i != absent {
			members = append(members, p.options[i])
		}
	}
	return newState(members, s.before.served, s.versions)
}

func (s *search) decided(p *pkg) bool { return s.domain[p.index].next(s.value(p)+1) < 0 }

// bestBuild decides for the best candidate of a package that must be present.
func (s *search) bestBuild(p *pkg) bool {
	return s.decided(p) || s.prefer(p, p.buildOf(s.value(p)), motiveNewest)
}

// walk gives every package a value. It returns false after a dead end, and is then started afresh:
// the decisions that still stand cost little to pass again.
func (s *search) walk() bool {
	for _, p := range s.spare {
		if !s.prefer(p, p.only(absent), noMotive) {
			return false
		}
	}
	for _, p := range s.upfront {
		if p.set == nil && !s.bestBuild(p.pkg) || p.set != nil && !s.prefer(p.pkg, p.set, p.motive) {
			return false
		}
	}
	s.reached, s.visits, s.broughtFor = make([]bool, len(s.packages)), s.visits[:0], map[*pkg]string{}
	if !s.follow(slices.DeleteFunc(slices.Clone(s.packages), func(p *pkg) bool { return !p.root() })) {
		return false
	}
	// What no requirement led to stays out, unless something that was learned forces it in.
	for _, p := range slices.Backward(s.packages) {
		if s.reached[p.index] || s.decided(p) && s.value(p) == absent {
			continue
		}
		if !s.prefer(p, p.only(absent), noMotive) || s.value(p) != absent && !s.follow([]*pkg{p}) {
			return false
		}
	}
	return true
}

// follow decides the packages in start and all that they need, breadth first. Variants wait until
// the requirers that might name them are chosen, and capabilities until the packages that might
// provide them anyway are.
func (s *search) follow(start []*pkg) bool {
	var variants []*pkg
	var capabilities []string
	next := len(s.visits)
	expand := func(p *pkg) {
		o := p.options[s.value(p)]
		for i, r := range o.requires {
			switch {
			case !o.binds(i) || s.before.served[r.Capability]:
			case r.Package != "":
				s.visit(s.byName[r.Package])
			default:
				capabilities = append(capabilities, r.Capability)
			}
		}
	}
	for _, p := range start {
		s.visit(p)
	}
	for {
		switch {
		case next < len(s.visits):
			p := s.visits[next]
			next++
			if !s.bestBuild(p) {
				return false
			}
			if len(p.options[s.value(p)].Variants) > 1 || !s.decided(p) {
				variants = append(variants, p)
			} else {
				expand(p)
			}
		case len(variants) > 0:
			p := variants[0]
			variants = variants[1:]
			if !s.prefer(p, p.only(s.value(p)), noMotive) {
				return false
			}
			expand(p)
		case len(capabilities) > 0:
			if !s.provide(capabilities[0]) {
				return false
			}
			capabilities = capabilities[1:]
		default:
			return true
		}
	}
}

func (s *search) visit(p *pkg) {
	if !s.reached[p.index] {
		s.reached[p.index], s.visits = true, append(s.visits, p)
	}
}

// provide brings in the first possible provider of a capability that nothing chosen provides.
func (s *search) provide(capability string) bool {
	for _, p := range s.providers[capability] {
		if s.reached[p.index] && p.options[s.value(p)].provides(capability) {
			return true
		}
	}
	for _, p := range slices.Concat(s.offered[capability], s.providers[capability]) {
		if providing := p.providing(capability); s.domain[p.index].meets(providing) {
			s.broughtFor[p] = capability
			s.visit(p)
			return s.prefer(p, providing, motiveProvide)
		}
	}
	return true
}
