package resolve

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
