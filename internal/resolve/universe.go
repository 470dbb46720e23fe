package resolve

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
)

// pkg is a variable of the search.
type pkg struct {
	name  string
	index int
	// options are best first. options[absent] is nil.
	options   []*option
	all       set
	want      *Want
	installed *Installed
	offer     Offer
	// handWritten says that the offer is a hand-written source.
	handWritten bool
	// kept is the installed candidate, and asIs its running variant. They are empty for a new package.
	kept, asIs set
}

func (p *pkg) where(test func(*option) bool) set {
	s := emptySet(len(p.options))
	for i := 1; i < len(p.options); i++ {
		if test(p.options[i]) {
			s.add(i)
		}
	}
	return s
}

func (p *pkg) only(i int) set {
	s := emptySet(len(p.options))
	s.add(i)
	return s
}

func (p *pkg) present() set { return p.all.minus(p.only(absent)) }

// buildOf returns the options that share a candidate with option i.
func (p *pkg) buildOf(i int) set {
	s := p.only(i)
	for j := i + 1; j < len(p.options) && p.options[j].Candidate == p.options[i].Candidate; j++ {
		s.add(j)
	}
	for j := i - 1; j > absent && p.options[j].Candidate == p.options[i].Candidate; j-- {
		s.add(j)
	}
	return s
}

func (p *pkg) providing(capability string) set {
	return p.where(func(o *option) bool { return o.provides(capability) })
}

// asked reports whether the request names the package in its own right.
func (p *pkg) asked() bool { return p.want != nil && !p.want.Dependency }

// root reports whether the package is present whether or not anything needs it.
func (p *pkg) root() bool { return p.installed != nil || p.asked() }

// baseVariant is what the package runs if no requirement names another.
func (p *pkg) baseVariant() string {
	switch {
	case p.want != nil && p.want.Variant != "":
		return p.want.Variant
	case p.installed != nil && p.installed.Variant != "":
		return p.installed.Variant
	}
	return DefaultVariant
}

// pin is the installed package's constraint, if that still binds it.
func (p *pkg) pin() string {
	if p.installed == nil || p.installed.Dependency || p.want != nil && (p.want.Constraint != "" || p.want.Mode == Latest) {
		return ""
	}
	return p.installed.Constraint
}

func (p *pkg) constraint() string {
	if p.want != nil && p.want.Constraint != "" {
		return p.want.Constraint
	}
	return p.pin()
}

func (p *pkg) repository() string {
	if p.want != nil && p.want.Repository != "" {
		return p.want.Repository
	}
	if p.installed != nil {
		return p.installed.Repository
	}
	return ""
}

// held reports whether the package must keep its installed candidate.
func (p *pkg) held() bool {
	return p.installed != nil && p.installed.Fixed != NotFixed && (p.installed.Fixed != FixedHandWritten || !p.handWritten)
}

// seeksNewest reports whether the request wants the newest version rather than the installed one.
func (p *pkg) seeksNewest() bool {
	if p.want == nil || p.installed == nil {
		return p.asked()
	}
	return p.want.Mode != Keep || !Admits(p.constraint(), p.installed.Version)
}

// universe holds every package that the request or an installed package can reach.
type universe struct {
	*task
	// packages are sorted by name.
	packages []*pkg
	byName   map[string]*pkg
	// offered gives, for a capability, the packages that may be brought in for it, best first.
	offered map[string][]*pkg
	// providers gives all packages with an option that provides a capability.
	providers map[string][]*pkg
	before    *state
}

// lookupError is the catalog's error on the way from a wanted or installed package.
type lookupError struct {
	error
	root *pkg
}

func (e *lookupError) Unwrap() error { return e.error }

func (t *task) load(ctx context.Context) (*universe, error) {
	u := &universe{task: t, byName: map[string]*pkg{}, offered: map[string][]*pkg{}, providers: map[string][]*pkg{}}
	u.before = installedState(t.Installed, t.ServedAPIs, t.versions)
	for i := range t.Installed {
		u.named(t.Installed[i].Name).installed = &t.Installed[i]
	}
	for i := range t.Wants {
		u.named(t.Wants[i].Name).want = &t.Wants[i]
	}
	for _, name := range sortedKeys(u.byName) {
		root := u.byName[name]
		for queue := []*pkg{root}; len(queue) > 0; queue = queue[1:] {
			known := len(u.packages)
			if err := u.fill(ctx, queue[0]); err != nil {
				return nil, &lookupError{err, root}
			}
			queue = append(queue, u.packages[known:]...)
		}
	}
	slices.SortFunc(u.packages, func(a, b *pkg) int { return strings.Compare(a.name, b.name) })
	for i, p := range u.packages {
		p.index = i
		if len(p.options) > 1 {
			u.providers[p.name] = append(u.providers[p.name], p)
		}
		for _, o := range p.options[1:] {
			for _, capability := range o.Provides {
				if list := u.providers[capability]; len(list) == 0 || list[len(list)-1] != p {
					u.providers[capability] = append(list, p)
				}
			}
		}
	}
	return u, nil
}

func (u *universe) named(name string) *pkg {
	p := u.byName[name]
	if p == nil {
		p = &pkg{name: name}
		u.byName[name], u.packages = p, append(u.packages, p)
	}
	return p
}

// fill finds the options of p, and adds the packages that they may need.
func (u *universe) fill(ctx context.Context, p *pkg) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	source, handWritten := u.HandWritten[p.name]
	p.handWritten = handWritten
	switch {
	case u.leftOut[p.name]:
	case handWritten:
		p.offer = Offer{Candidates: []Candidate{source}}
	case u.offline[p.name], p.held() && p.installed.Fixed != FixedByRollback && p.installed.Fixed != FixedByLock:
	default:
		if p.offer, err = u.catalog.versions(ctx, p.name, p.repository()); err != nil {
			return err
		}
	}
	u.makeOptions(p)
	for _, o := range p.options[1:] {
		for i, r := range o.requires {
			switch {
			case !o.binds(i) || u.before.served[r.Capability]:
			case r.Package != "":
				u.named(r.Package)
			case u.offline[p.name] && len(u.before.providers[r.Capability]) > 0:
			default:
				if err := u.findProviders(ctx, r.Capability); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (u *universe) findProviders(ctx context.Context, capability string) error {
	if _, done := u.offered[capability]; done {
		return nil
	}
	listed, err := u.catalog.providers(ctx, capability)
	if err != nil {
		return err
	}
	var names []string
	for _, name := range sortedKeys(u.HandWritten) {
		if slices.Contains(u.HandWritten[name].Provides, capability) {
			names = append(names, name)
		}
	}
	// A package's name is a capability too.
	if !slices.Contains(listed, capability) && !strings.Contains(capability, ":") {
		names = append(names, capability)
	}
	u.offered[capability] = nil
	for _, name := range append(names, listed...) {
		if p := u.named(name); !slices.Contains(u.offered[capability], p) {
			u.offered[capability] = append(u.offered[capability], p)
		}
	}
	return nil
}

// candidates lists what p may run, and which of those is installed.
func (p *pkg) candidates() (list []*Candidate, running *Candidate) {
	for i := range p.offer.Candidates {
		list = append(list, &p.offer.Candidates[i])
	}
	if p.installed == nil {
		return list, nil
	}
	running = &p.installed.Candidate
	// A want that names a source takes nothing from any other.
	rebinds := p.want != nil && !p.held() && (p.handWritten || p.want.Repository != "" && p.want.Repository != running.Repository)
	same := slices.IndexFunc(list, func(c *Candidate) bool {
		return c.Digest == running.Digest && c.Build == running.Build && (c.Version == running.Version || Compare(*c, *running) == 0)
	})
	switch {
	case same >= 0 && rebinds:
		return list, list[same]
	case same >= 0:
		list[same] = running
		return list, running
	case rebinds:
		return list, nil
	}
	return append(list, running), running
}

var namesPrerelease = regexp.MustCompile(`\d-[0-9A-Za-z]`)

func (u *universe) makeOptions(p *pkg) {
	var ignore []string
	if p.want != nil && p.want.Ignore != nil {
		ignore = p.want.Ignore
	} else if p.installed != nil {
		ignore = p.installed.Ignore
	}
	candidates, running := p.candidates()
	var asIs *option
	p.options = make([]*option, 1, len(candidates)+1)
	if running != nil {
		asIs = runningOption(p.installed, ignore)
		asIs.Candidate = running
		if p.want == nil {
			asIs.excuses = u.before.byName[p.name].excuses
		}
	}
	for _, c := range candidates {
		if c == running {
			p.options = append(p.options, asIs)
		}
		for _, variant := range c.Variants {
			if c != running || variant.Name != asIs.variant {
				p.options = append(p.options, newOption(c, u.versions.parse(c.Version), variant, ignore))
			}
		}
	}
	base, stableFirst := p.baseVariant(), !namesPrerelease.MatchString(p.constraint())
	slices.SortStableFunc(p.options[1:], func(a, b *option) int {
		if a.Candidate == b.Candidate {
			return cmp.Or(trueLast(a.variant != base, b.variant != base), strings.Compare(a.variant, b.variant))
		}
		return cmp.Or(
			trueLast(stableFirst && a.prerelease(), stableFirst && b.prerelease()),
			compareVersions(b.version, a.version), cmp.Compare(b.Build, a.Build),
			trueLast(a.Candidate == running, b.Candidate == running), strings.Compare(a.Digest, b.Digest), strings.Compare(a.Version, b.Version))
	})
	p.all = fullSet(len(p.options))
	p.kept = p.where(func(o *option) bool { return o.Candidate == running })
	p.asIs = p.where(func(o *option) bool { return o == asIs })
}

func (o *option) prerelease() bool { return o.version != nil && o.version.Prerelease() != "" }

func trueLast(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// memo asks a Catalog each question once, however many problems are tried.
type memo struct {
	Catalog
	offers map[[2]string]answer[Offer]
	lists  map[string]answer[[]string]
}

type answer[T any] struct {
	value T
	err   error
}

func (m *memo) versions(ctx context.Context, name, repository string) (Offer, error) {
	key := [2]string{name, repository}
	a, known := m.offers[key]
	if !known {
		a.value, a.err = m.Versions(ctx, name, repository)
		m.offers[key] = a
	}
	return a.value, a.err
}

func (m *memo) providers(ctx context.Context, capability string) ([]string, error) {
	a, known := m.lists[capability]
	if !known {
		a.value, a.err = m.Providers(ctx, capability)
		m.lists[capability] = a
	}
	return a.value, a.err
}
