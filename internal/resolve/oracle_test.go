package resolve_test

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

// The oracle tries every combination against the rules of docs/versions.md. It shares no code with the solver.

// form is one way for a package to be present.
type form struct {
	resolve.Candidate
	variant  string
	requires []resolve.Requirement // the hard ones that are not ignored
	// kept says that this is the installed candidate, and asIs that it is its running variant too.
	kept, asIs bool
	// unordered marks the requirements that are already part of a cycle.
	unordered map[int]bool
	// forgiven marks those that are already unmet.
	forgiven map[int]bool
}

// world maps the names of the packages that are present to their forms.
type world map[string]*form

type oracle struct {
	resolve.Problem
	names     []string
	wants     map[string]*resolve.Want
	installed map[string]*resolve.Installed
	served    map[string]bool
	forms     map[string][]*form
	admitted  map[[2]string]bool
}

func (o *oracle) inside(constraint, version string) bool {
	if constraint == "" || version == "" {
		return constraint == ""
	}
	key := [2]string{constraint, version}
	if _, known := o.admitted[key]; !known {
		parsed, _ := semver.NewConstraint(constraint)
		o.admitted[key] = parsed.Check(semver.MustParse(version))
	}
	return o.admitted[key]
}

func age(a, b resolve.Candidate) int {
	return cmp.Or(semver.MustParse(cmp.Or(a.Version, "0.0.0")).Compare(semver.MustParse(cmp.Or(b.Version, "0.0.0"))), cmp.Compare(a.Build, b.Build))
}

func newForm(c resolve.Candidate, variant resolve.Variant, ignore []string) *form {
	f := &form{Candidate: c, variant: variant.Name, unordered: map[int]bool{}, forgiven: map[int]bool{}}
	for _, r := range variant.Requires {
		if !r.Optional && !slices.Contains(ignore, r.Package+r.Capability) {
			f.requires = append(f.requires, r)
		}
	}
	return f
}

func newOracle(offered catalog, problem resolve.Problem) *oracle {
	o := &oracle{
		Problem: problem, names: []string{"a", "b", "c", "d", "e", "f"}, wants: map[string]*resolve.Want{}, installed: map[string]*resolve.Installed{},
		served: map[string]bool{"api:z/v1": problem.ServedAPIs["z/v1"]}, forms: map[string][]*form{}, admitted: map[[2]string]bool{},
	}
	for _, want := range problem.Wants {
		o.wants[want.Name] = &want
	}
	running := world{}
	for _, in := range problem.Installed {
		o.installed[in.Name] = &in
		variant := in.Variants[slices.IndexFunc(in.Variants, func(v resolve.Variant) bool { return v.Name == in.Variant })]
		running[in.Name] = newForm(in.Candidate, variant, in.Ignore)
		for _, capability := range in.Provides {
			o.served[capability] = false
		}
	}
	o.forgive(running)
	for _, name := range o.names {
		o.forms[name] = o.allowedForms(offered, name, running[name])
	}
	return o
}

func (o *oracle) forgive(running world) {
	for _, f := range running {
		for i, r := range f.requires {
			f.forgiven[i] = !o.served[r.Capability] && len(o.meeters(running, r)) == 0
		}
	}
	stuck := o.stuck(running)
	for name, f := range stuck {
		for i, r := range f.requires {
			f.unordered[i] = !slices.ContainsFunc(o.meeters(running, r), func(other string) bool {
				return stuck[other] == nil || !o.reachable(stuck, other)[name]
			})
		}
	}
}

// constraint is what binds the version of a package.
func (o *oracle) constraint(name string) string {
	want, in := cmp.Or(o.wants[name], &resolve.Want{}), o.installed[name]
	if want.Constraint == "" && in != nil && !in.Dependency && want.Mode != resolve.Latest {
		return in.Constraint
	}
	return want.Constraint
}

func (o *oracle) allowedForms(offered catalog, name string, running *form) (forms []*form) {
	wanted := o.wants[name] != nil
	want, in := cmp.Or(o.wants[name], &resolve.Want{}), cmp.Or(o.installed[name], &resolve.Installed{})
	offer, _ := offered.Versions(context.Background(), name, cmp.Or(want.Repository, in.Repository))
	source, handWritten := o.HandWritten[name]
	if handWritten {
		offer.Candidates = []resolve.Candidate{source}
	}
	held := in.Fixed != resolve.NotFixed && !(in.Fixed == resolve.FixedHandWritten && handWritten)
	rebound := wanted && !held && (handWritten || want.Repository != "" && want.Repository != in.Candidate.Repository)
	if running != nil && !rebound && !slices.ContainsFunc(offer.Candidates, func(c resolve.Candidate) bool { return c.Digest == in.Digest }) {
		offer.Candidates = append(offer.Candidates, in.Candidate)
	}
	ignore := in.Ignore
	if want.Ignore != nil {
		ignore = want.Ignore
	}
	for _, c := range offer.Candidates {
		for _, variant := range c.Variants {
			f := newForm(c, variant, ignore)
			f.kept = c.Digest == in.Digest
			if f.asIs = f.kept && f.variant == in.Variant; f.asIs && !wanted {
				f.forgiven, f.unordered = running.forgiven, running.unordered
			}
			constraint := o.constraint(name)
			switch {
			case held && !f.kept, in.Fixed == resolve.FixedSuspended && !f.asIs:
			case !o.inside(constraint, c.Version) && !(f.kept && constraint == in.Constraint && (held || !wanted)):
			case c.Withdrawn != "" && !f.kept && want.Exact == nil:
			case want.Exact != nil && (want.Exact.Version != c.Version || want.Exact.Build != c.Build):
			case (want.Variant != "" || in.VariantPinned) && f.variant != o.baseVariant(name):
			default:
				forms = append(forms, f)
			}
		}
	}
	return forms
}

func (o *oracle) baseVariant(name string) string {
	return cmp.Or(cmp.Or(o.wants[name], &resolve.Want{}).Variant, cmp.Or(o.installed[name], &resolve.Installed{}).Variant, "default")
}

func (o *oracle) mustBePresent(name string) bool {
	return o.installed[name] != nil || o.wants[name] != nil && !o.wants[name].Dependency
}

func (f *form) offers(capability string) bool {
	return f.Name == capability || slices.Contains(f.Provides, capability)
}

func (o *oracle) meeters(w world, r resolve.Requirement) (names []string) {
	for name, f := range w {
		if r.Package == "" && f.offers(r.Capability) || r.Package == name && o.inside(r.Version, f.Version) && (r.Variant == "" || r.Variant == f.variant) {
			names = append(names, name)
		}
	}
	return names
}

// stuck returns the packages that no order of installing reaches, unmet requirements included.
func (o *oracle) stuck(w world) world {
	left := maps.Clone(w)
	ready := func(_ string, f *form) bool {
		for i, r := range f.requires {
			if !f.forgiven[i] && !o.served[r.Capability] && !f.offers(r.Capability) &&
				!slices.ContainsFunc(o.meeters(w, r), func(name string) bool { return left[name] == nil || f.unordered[i] }) {
				return false
			}
		}
		return true
	}
	for size := -1; size != len(left); {
		size = len(left)
		maps.DeleteFunc(left, ready)
	}
	return left
}

func (o *oracle) reachable(w world, from ...string) map[string]bool {
	seen := map[string]bool{}
	for ; len(from) > 0; from = from[1:] {
		if f := w[from[0]]; f != nil && !seen[f.Name] {
			seen[f.Name] = true
			for i, r := range f.requires {
				if !f.forgiven[i] {
					from = append(from, o.meeters(w, r)...)
				}
			}
		}
	}
	return seen
}

func passDifferently(a, b resolve.Requirement) bool {
	var ours, theirs map[string]int
	if a.Package != b.Package || json.Unmarshal(a.Values["main"], &ours) != nil || json.Unmarshal(b.Values["main"], &theirs) != nil {
		return false
	}
	for key, value := range ours {
		if other, both := theirs[key]; both && other != value {
			return true
		}
	}
	return false
}

func (o *oracle) clash(w world, f, g *form) bool {
	tolerated := f.asIs && g.asIs && o.wants[f.Name] == nil && o.wants[g.Name] == nil
	if f != g && !tolerated && (slices.ContainsFunc(f.Conflicts, g.offers) || slices.ContainsFunc(f.CRDs, func(crd string) bool { return slices.Contains(g.CRDs, crd) })) {
		return true
	}
	for _, a := range f.requires {
		for _, b := range g.requires {
			if a.Values != nil && b.Values != nil && w[a.Package] != nil && !(tolerated && o.installed[a.Package] != nil) && passDifferently(a, b) {
				return true
			}
		}
	}
	return false
}

func (o *oracle) valid(w world) bool {
	if len(o.stuck(w)) > 0 {
		return false
	}
	pullers := slices.DeleteFunc(slices.Clone(o.names), func(name string) bool { return !o.MayPull[name] })
	for name, f := range w {
		named := f.variant == o.baseVariant(name)
		for _, g := range w {
			if o.clash(w, f, g) {
				return false
			}
			for i, r := range g.requires {
				named = named || !g.forgiven[i] && r.Package == name && r.Variant == f.variant
			}
		}
		if !named || o.NoNew && o.installed[name] == nil && o.wants[name] == nil && !o.reachable(w, pullers...)[name] {
			return false
		}
		if !o.mustBePresent(name) && len(o.stuck(w.with(name, nil))) == 0 {
			return false
		}
	}
	return true
}

func (w world) with(name string, f *form) world {
	changed := maps.Clone(w)
	if changed[name] = f; f == nil {
		delete(changed, name)
	}
	return changed
}

func (o *oracle) solutions() (all []world) {
	w := world{}
	var extend func(names []string)
	extend = func(names []string) {
		if len(names) == 0 {
			if o.valid(w) {
				all = append(all, maps.Clone(w))
			}
			return
		}
		for _, w[names[0]] = range o.forms[names[0]] {
			extend(names[1:])
		}
		if delete(w, names[0]); !o.mustBePresent(names[0]) {
			extend(names[1:])
		}
	}
	extend(o.names)
	return all
}

// better reports whether a is a candidate to prefer to b.
func (o *oracle) better(a, b *form) bool {
	unstable := func(f *form) bool {
		return strings.Contains(f.Version, "-") && !strings.Contains(o.constraint(f.Name), "-")
	}
	if unstable(a) != unstable(b) {
		return unstable(b)
	}
	order := age(a.Candidate, b.Candidate)
	return order > 0 || order == 0 && b.kept && !a.kept
}

// regret scores a solution by the preferences for wanted and installed packages. Lower is better.
func (o *oracle) regret(w world) []int {
	var tiers [6][]int
	note := func(tier int, bad bool) {
		if tiers[tier] = append(tiers[tier], 0); bad {
			tiers[tier][len(tiers[tier])-1] = 1
		}
	}
	for _, name := range o.names {
		f, want, in := w[name], o.wants[name], o.installed[name]
		if want != nil && o.mustBePresent(name) && (in == nil || want.Mode != resolve.Keep || !o.inside(o.constraint(name), in.Version)) {
			tier := 1
			if want.Dependency {
				tier = 2
			}
			tiers[tier] = append(tiers[tier], len(slices.DeleteFunc(slices.Clone(o.forms[name]), func(g *form) bool { return !o.better(g, f) })))
		}
		if in != nil {
			note(0, age(f.Candidate, in.Candidate) < 0)
			note(3, want != nil && !f.kept)
			note(4, !f.asIs)
			note(5, !f.kept)
		}
	}
	return slices.Concat(tiers[:]...)
}
