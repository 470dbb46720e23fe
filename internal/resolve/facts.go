package resolve

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

type factKind int

const (
	factAsked factKind = iota
	factInstalled
	factLeftOut
	factHeld
	factConstraint
	factPin
	factExact
	factWithdrawn
	factStep
	factVariant
	factUnnamedVariant
	factNotAllowed
	factNeedless
	factRequires
	factConflict
	factCRD
	factValues
	factCycle
)

// fact is a rule of the problem, in terms that can be told to the user.
type fact struct {
	kind factKind
	// subject and object are the options that the fact is about.
	subject, object term
	requirement     Requirement
	// name is the capability of a conflict, a CRD, the package that values are passed to, or the reason of a withdrawal.
	name         string
	disagreement *disagreement
	// cycle is the requirements that wait for each other.
	cycle []*fact
}

func stated(f fact, terms ...term) *nogood {
	n := &nogood{fact: &f}
	for _, t := range terms {
		n.terms = withTerm(n.terms, t)
	}
	return n
}

func (t term) negated() term { return term{t.pkg, t.pkg.all.minus(t.set)} }

// encoder states the problem as nogoods, in an order that does not depend on that of the input.
type encoder struct {
	*universe
	nogoods []*nogood
	// naming gives the options that require a variant, by package and variant.
	naming map[[2]string][]term
	// passing gives the options that pass values, by the package that they go to.
	passing map[string][]passer
	// listing gives the options that list a CRD.
	listing  map[string][]term
	admitted map[need]set
}

type passer struct {
	term
	values map[string]any
}

// need is what a requirement asks, without its values.
type need struct{ pkg, capability, version, variant string }

func (u *universe) encode() []*nogood {
	e := &encoder{universe: u, naming: map[[2]string][]term{}, passing: map[string][]passer{}, listing: map[string][]term{}, admitted: map[need]set{}}
	for _, p := range u.packages {
		e.request(p)
	}
	e.newPackages()
	e.nextStep()
	for _, p := range u.packages {
		e.requirements(p)
		e.conflicts(p)
		e.values(p)
	}
	for _, p := range u.packages {
		e.variants(p)
	}
	return e.nogoods
}

func (e *encoder) state(f fact, terms ...term) {
	n := stated(f, terms...)
	if !slices.ContainsFunc(n.terms, func(t term) bool { return t.set.empty() }) {
		e.nogoods = append(e.nogoods, n)
	}
}

// limit states that p, if it is present, is one of allowed.
func (e *encoder) limit(kind factKind, p *pkg, allowed set) {
	e.state(fact{kind: kind, subject: term{p, allowed}}, term{p, p.present().minus(allowed)})
}

func (u *universe) matching(p *pkg, constraint, variant string) set {
	m := u.versions.matcher(constraint)
	return p.where(func(o *option) bool { return m.admits(o.version) && (variant == "" || o.variant == variant) })
}

// request states what the user asks of p, now or earlier.
func (e *encoder) request(p *pkg) {
	if p.root() {
		kind := factInstalled
		if p.asked() {
			kind = factAsked
		}
		e.state(fact{kind: kind, subject: term{p, p.present()}}, term{p, p.only(absent)})
	}
	if e.leftOut[p.name] {
		e.limit(factLeftOut, p, p.asIs)
		return
	}
	var want Want
	if p.want != nil {
		want = *p.want
	}
	if p.held() && p.installed.Fixed == FixedSuspended {
		e.limit(factHeld, p, p.asIs)
	} else if p.held() {
		e.limit(factHeld, p, p.kept)
	}
	if constraint := p.constraint(); constraint != "" {
		kind, allowed := factConstraint, e.matching(p, constraint, "")
		if p.installed != nil && constraint == p.installed.Constraint {
			kind = factPin
			if p.want == nil || p.held() {
				allowed = allowed.or(p.kept)
			}
		}
		e.limit(kind, p, allowed)
	}
	if exact := want.Exact; exact != nil {
		e.limit(factExact, p, p.where(func(o *option) bool {
			return o.Build == exact.Build && compareVersions(o.version, e.versions.parse(exact.Version)) == 0
		}))
	}
	for i := 1; i < len(p.options) && !want.Exact.admitsWithdrawn(); i++ {
		if o := p.options[i]; o.Withdrawn != "" && !p.kept.has(i) && (i == 1 || p.options[i-1].Candidate != o.Candidate) {
			e.state(fact{kind: factWithdrawn, subject: term{p, p.buildOf(i)}, name: o.Withdrawn}, term{p, p.buildOf(i)})
		}
	}
	if want.Variant != "" || p.installed != nil && p.installed.VariantPinned {
		e.limit(factVariant, p, e.matching(p, "", p.baseVariant()))
	}
}

// mayNeed lists the packages that could meet a requirement of some option of p.
func (u *universe) mayNeed(p *pkg) []*pkg {
	var needs []*pkg
	for _, o := range p.options[1:] {
		for i, r := range o.requires {
			if target := u.byName[r.Package]; target != nil && o.binds(i) {
				needs = append(needs, target)
			} else if o.binds(i) {
				needs = append(needs, u.providers[r.Capability]...)
			}
		}
	}
	return needs
}

func (u *universe) pullers() []*pkg {
	return slices.DeleteFunc(slices.Clone(u.packages), func(p *pkg) bool { return !u.MayPull[p.name] })
}

// newPackages rules out those that no version of a MayPull package leads to. unpulled checks the rest.
func (e *encoder) newPackages() {
	if !e.NoNew {
		return
	}
	reachable := reach(e.mayNeed, e.pullers()...)
	for _, p := range e.packages {
		if p.installed == nil && p.want == nil && !slices.Contains(reachable, p) {
			e.limit(factNotAllowed, p, emptySet(len(p.options)))
		}
	}
}

func mark[K comparable](sets map[K]set, key K, p *pkg, option int) {
	if sets[key] == nil {
		sets[key] = emptySet(len(p.options))
	}
	sets[key].add(option)
}

func (e *encoder) requirements(p *pkg) {
	needs := map[need]set{}
	for n, o := range p.options[1:] {
		for i, r := range o.requires {
			if o.binds(i) && !e.before.served[r.Capability] {
				mark(needs, need{r.Package, r.Capability, r.Version, r.Variant}, p, n+1)
			}
		}
	}
	for _, n := range slices.SortedFunc(maps.Keys(needs), func(a, b need) int {
		return cmp.Or(strings.Compare(a.pkg, b.pkg), strings.Compare(a.capability, b.capability), strings.Compare(a.version, b.version), strings.Compare(a.variant, b.variant))
	}) {
		f := fact{kind: factRequires, subject: term{p, needs[n]}, requirement: Requirement{Package: n.pkg, Capability: n.capability, Version: n.version, Variant: n.variant}}
		terms := []term{f.subject}
		if target := e.byName[n.pkg]; target != nil {
			if e.admitted[n] == nil {
				e.admitted[n] = e.matching(target, n.version, n.variant)
			}
			f.object = term{target, e.admitted[n]}
			terms = append(terms, f.object.negated())
		} else {
			for _, provider := range e.providers[n.capability] {
				terms = append(terms, term{provider, provider.providing(n.capability)}.negated())
			}
		}
		e.state(f, terms...)
		if key := [2]string{n.pkg, n.variant}; n.variant != "" {
			e.naming[key] = append(e.naming[key], f.subject)
		}
	}
}

// variants states that p leaves its base variant only for one that a chosen requirement names.
func (e *encoder) variants(p *pkg) {
	others, base := map[string]set{}, p.baseVariant()
	for n, o := range p.options[1:] {
		if o.variant != base {
			mark(others, o.variant, p, n+1)
		}
	}
	for _, variant := range sortedKeys(others) {
		terms := []term{{p, others[variant]}}
		for _, requirer := range e.naming[[2]string{p.name, variant}] {
			terms = append(terms, requirer.negated())
		}
		e.state(fact{kind: factUnnamedVariant, subject: terms[0], name: variant}, terms...)
	}
}

// exclude states that the subject and the object cannot be together, except for two installed
// packages that are so already and that the request does not name.
func (e *encoder) exclude(f fact) {
	a, b := f.subject, f.object
	if a.pkg.want != nil || b.pkg.want != nil || !a.set.meets(a.pkg.asIs) || !b.set.meets(b.pkg.asIs) {
		e.state(f, a, b)
		return
	}
	e.state(f, term{a.pkg, a.set.minus(a.pkg.asIs)}, b)
	e.state(f, a, term{b.pkg, b.set.minus(b.pkg.asIs)})
}

func (e *encoder) conflicts(p *pkg) {
	conflicts, crds := map[string]set{}, map[string]set{}
	for n, o := range p.options[1:] {
		for _, name := range o.Conflicts {
			mark(conflicts, name, p, n+1)
		}
		for _, name := range o.CRDs {
			mark(crds, name, p, n+1)
		}
	}
	for _, name := range sortedKeys(conflicts) {
		for _, other := range e.providers[name] {
			if other != p {
				e.exclude(fact{kind: factConflict, subject: term{p, conflicts[name]}, object: term{other, other.providing(name)}, name: name})
			}
		}
	}
	for _, name := range sortedKeys(crds) {
		ours := term{p, crds[name]}
		for _, theirs := range e.listing[name] {
			e.exclude(fact{kind: factCRD, subject: theirs, object: ours, name: name})
		}
		e.listing[name] = append(e.listing[name], ours)
	}
}

func (e *encoder) values(p *pkg) {
	groups, samples := map[string]set{}, map[string]Requirement{}
	for n, o := range p.options[1:] {
		for _, r := range o.requires {
			if !r.Optional && len(r.Values) > 0 && e.byName[r.Package] != nil {
				key := r.Package + "\x00" + passedKey(r.Values)
				mark(groups, key, p, n+1)
				samples[key] = r
			}
		}
	}
	for _, key := range sortedKeys(groups) {
		target := e.byName[samples[key].Package]
		ours := passer{term{p, groups[key]}, decodePassed(samples[key].Values)}
		for _, theirs := range e.passing[target.name] {
			f := fact{kind: factValues, subject: theirs.term, object: ours.term, name: target.name, disagreement: disagree(theirs.values, ours.values)}
			if f.disagreement != nil && target.installed != nil {
				e.exclude(f)
			} else if f.disagreement != nil {
				e.state(f, f.subject, f.object, term{target, target.present()})
			}
		}
		e.passing[target.name] = append(e.passing[target.name], ours)
	}
}
