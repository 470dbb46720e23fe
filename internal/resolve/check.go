package resolve

import "slices"

// The rules in this file are about a solution as a whole. They are checked once every package has
// a value, and a breach becomes a nogood.

func (s *search) flaw(found *state) *nogood {
	if n := s.cycle(found); n != nil {
		return n
	}
	return s.unpulled(found)
}

func (s *search) exactly(o *option) term {
	p := s.byName[o.Name]
	return term{p, p.where(func(other *option) bool { return other == o })}
}

// otherProviders says that no package outside inside provides the capability.
func (s *search) otherProviders(capability string, inside func(*pkg) bool) []term {
	var terms []term
	for _, p := range s.providers[capability] {
		if !inside(p) {
			terms = append(terms, term{p, p.providing(capability)}.negated())
		}
	}
	return terms
}

// cycle rules out a group of packages of which each waits for another.
func (s *search) cycle(found *state) *nogood {
	placed, stuck := found.order()
	if len(stuck) == 0 {
		return nil
	}
	awaited := func(o *option) []*option { return found.meeting(o.requires[found.blocker(o, placed)]) }
	group := stuck
	for _, o := range slices.Backward(stuck) {
		if reached := reach(awaited, o); len(reached) <= len(group) {
			group = reached
		}
	}
	inGroup := func(p *pkg) bool { return slices.Contains(group, found.byName[p.name]) }
	var steps []*fact
	var terms []term
	for _, member := range group {
		p, r := s.byName[member.Name], member.requires[found.blocker(member, placed)]
		waiting := term{p, p.where(func(o *option) bool {
			for i, other := range o.requires {
				if other.Package == r.Package && other.Capability == r.Capability && found.waitsFor(o, i) {
					return true
				}
			}
			return false
		})}
		steps = append(steps, &fact{kind: factRequires, subject: waiting, object: term{pkg: s.byName[r.Package]}, requirement: Requirement{Package: r.Package, Capability: r.Capability}})
		terms = append(append(terms, waiting), s.otherProviders(r.Capability, inGroup)...)
	}
	return stated(fact{kind: factCycle, subject: steps[0].subject, cycle: steps}, terms...)
}

// unpulled rules out a new package that no MayPull package leads to.
func (s *search) unpulled(found *state) *nogood {
	if !s.NoNew {
		return nil
	}
	pulled := reach(found.needs, slices.DeleteFunc(slices.Clone(found.members), func(o *option) bool { return !s.MayPull[o.Name] })...)
	isPulled := func(p *pkg) bool { return slices.Contains(pulled, found.byName[p.name]) }
	for _, o := range found.members {
		p := s.byName[o.Name]
		if p.installed != nil || p.want != nil || isPulled(p) {
			continue
		}
		terms := []term{{p, p.present()}}
		for _, puller := range s.pullers() {
			if !isPulled(puller) {
				terms = append(terms, term{puller, puller.only(absent)})
			}
		}
		for _, member := range pulled {
			terms = append(terms, s.needingNoMore(member))
			for i, r := range member.requires {
				if member.binds(i) {
					terms = append(terms, s.otherProviders(r.Capability, isPulled)...)
				}
			}
		}
		return stated(fact{kind: factNotAllowed, subject: terms[0]}, terms...)
	}
	return nil
}

// requiresTarget reports whether a binding requirement of o has the target of r.
func (o *option) requiresTarget(r Requirement) bool {
	for i, own := range o.requires {
		if o.binds(i) && own.Package == r.Package && own.Capability == r.Capability {
			return true
		}
	}
	return false
}

// needingNoMore says that member's package requires nothing that member does not.
func (s *search) needingNoMore(member *option) term {
	p := s.byName[member.Name]
	return term{p, p.where(func(o *option) bool {
		for i, r := range o.requires {
			if o.binds(i) && !member.requiresTarget(r) {
				return true
			}
		}
		return false
	})}.negated()
}

// stands reports whether every binding requirement is met, in some order.
func (s *state) stands() bool {
	for _, o := range s.members {
		for i, r := range o.requires {
			if o.binds(i) && !s.served[r.Capability] && len(s.meeting(r)) == 0 {
				return false
			}
		}
	}
	_, stuck := s.order()
	return len(stuck) == 0
}

// prune takes out the new packages that the rest can do without, the last one chosen first.
func (s *search) prune(found *state) (pruned *state, spare []*pkg) {
	for {
		named := map[string]bool{}
		for _, o := range found.members {
			for i, r := range o.requires {
				named[r.Package] = named[r.Package] || o.binds(i)
			}
		}
		before := len(spare)
		for _, p := range slices.Backward(s.visits) {
			if o := found.byName[p.name]; o != nil && !p.root() && !named[p.name] && !found.soleProvider(o) {
				if rest := found.without(o); rest.stands() {
					found, spare = rest, append(spare, p)
				}
			}
		}
		if len(spare) == before {
			return found, spare
		}
	}
}

// soleProvider reports whether o alone provides a capability that another member requires.
func (s *state) soleProvider(o *option) bool {
	for _, capability := range o.Provides {
		requires := func(other *option) bool {
			return other != o && other.requiresTarget(Requirement{Capability: capability})
		}
		if len(s.providers[capability]) == 1 && !s.served[capability] && slices.ContainsFunc(s.members, requires) {
			return true
		}
	}
	return false
}

// variantsNamed reports whether every member runs its base variant or one that a requirement names.
func (s *search) variantsNamed(found *state) bool {
	named := map[[2]string]bool{}
	for _, o := range found.members {
		for i, r := range o.requires {
			if o.binds(i) {
				named[[2]string{r.Package, r.Variant}] = true
			}
		}
	}
	return !slices.ContainsFunc(found.members, func(o *option) bool {
		return o.variant != s.byName[o.Name].baseVariant() && !named[[2]string{o.Name, o.variant}]
	})
}

// needless rules out a package that is there only to justify another's variant or presence.
func (s *search) needless(found *state, p *pkg) *nogood {
	o := found.byName[p.name]
	rest := found.without(o)
	terms := []term{{p, p.where(func(other *option) bool {
		return !slices.ContainsFunc(other.Provides, func(capability string) bool { return !o.provides(capability) })
	})}}
	unneeded := []Requirement{{Package: p.name}}
	for _, capability := range append([]string{p.name}, o.Provides...) {
		switch others := rest.providers[capability]; {
		case rest.served[capability]:
		case len(others) == 0:
			unneeded = append(unneeded, Requirement{Capability: capability})
		default:
			for _, support := range reach(rest.needs, others...) {
				terms = append(terms, s.exactly(support))
			}
		}
	}
	for _, other := range s.packages {
		needing := other.where(func(o *option) bool { return slices.ContainsFunc(unneeded, o.requiresTarget) })
		if other != p {
			terms = append(terms, term{other, needing}.negated())
		}
	}
	return stated(fact{kind: factNeedless, subject: terms[0]}, terms...)
}
