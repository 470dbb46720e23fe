package resolve

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
)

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
	case u.offline[p.name], p.held() && !slices.Contains([]Fixed{FixedByRollback, FixedByLock, FixedByUser}, p.installed.Fixed):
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
	amend := p.installed.amendment()
	if p.want != nil && p.want.Ignore != nil {
		amend.ignore = p.want.Ignore
	}
	if p.want != nil && p.want.Needs != nil {
		amend.needs = p.want.Needs
	}
	candidates, running := p.candidates()
	var asIs *option
	p.options = make([]*option, 1, len(candidates)+1)
	if running != nil {
		asIs = runningOption(p.installed, amend)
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
				p.options = append(p.options, newOption(c, u.versions.parse(c.Version), variant, amend))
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
