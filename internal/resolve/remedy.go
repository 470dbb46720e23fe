package resolve

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// proposal is a change to the problem, and the words for it once it is seen to have a solution.
// Advice that is empty withdraws it.
type proposal struct {
	change func(*task)
	advice func(found *state) string
}

// remedy returns the mildest change that leads out of the impasse.
func (m *impasse) remedy(ctx context.Context, kind Kind) string {
	const mostTries, patience = 16, time.Second
	if advice := m.misspelling(ctx); advice != "" {
		return advice
	}
	for _, p := range m.involved {
		if m.leftOut[p.name] {
			return fmt.Sprintf("fix %s first: `kubepkg status %[1]s` says what is wrong with it", p.name)
		}
	}
	proposals := slices.Concat(m.loosenings(), m.otherSources(), m.omissions())
	timeLeft := new(patience)
	for _, proposal := range proposals[:min(len(proposals), mostTries)] {
		t := *m.task
		t.Wants = m.ownWants()
		t.Installed, t.timeLeft = slices.Clone(t.Installed), timeLeft
		proposal.change(&t)
		if s, err := t.try(ctx); err == nil && s.refutation == nil {
			if advice := proposal.advice(s.result); advice != "" {
				return advice
			}
		}
	}
	switch kind {
	case NotFound:
		return "`kubepkg search` lists the available packages, and `kubepkg repo add` adds a repository"
	case Cycle:
		return "make one of these requirements optional in its PackageSource"
	}
	return fmt.Sprintf("no single change to the request helps; `kubepkg show %s` lists its versions and what they require", m.involved[0].name)
}

// ownWants leaves out the wants that may fail for reasons of their own. Those that the involved
// packages could need stay, as far as they are needed.
func (m *impasse) ownWants() (wants []Want) {
	for _, p := range reach(m.mayNeed, m.involved...) {
		if p.want == nil {
			continue
		}
		want := *p.want
		if !slices.Contains(m.wanted, p) {
			if p.installed != nil {
				continue
			}
			want.Dependency = true
		}
		wants = append(wants, want)
	}
	return wants
}

// misspelling suggests names for a wanted package that does not exist.
func (m *impasse) misspelling(ctx context.Context) string {
	p := m.involved[0]
	if len(m.involved) > 1 || len(p.offer.Candidates) > 0 || p.installed != nil || p.repository() != "" {
		return ""
	}
	// Advice is not worth failing for.
	if providers, _ := m.catalog.providers(ctx, p.name); len(providers) > 0 {
		return fmt.Sprintf("%s is a capability: install %s", p.name, some(providers, "or"))
	}
	known, _ := m.catalog.Names(ctx)
	return hint.DidYouMean(p.name, slices.Concat(known, sortedKeys(m.HandWritten), names(m.before.members)))
}

// want returns the task's want for a package, adding one if there is none.
func (t *task) want(name string) *Want {
	i := slices.IndexFunc(t.Wants, func(w Want) bool { return w.Name == name })
	if i < 0 {
		i, t.Wants = len(t.Wants), append(t.Wants, Want{Name: name})
	}
	return &t.Wants[i]
}

// command is the install command for the wanted packages, with the constraint of p replaced.
func (m *impasse) command(p *pkg, constraint string) string {
	words := []string{"kubepkg", "install"}
	request := func(name, constraint string) {
		words = append(words, hint.Word(strings.TrimSuffix(name+"@"+constraint, "@")))
	}
	flags := ""
	for _, other := range m.wanted {
		if other != p && other.impact() > keepsInstalled {
			request(other.name, other.want.Constraint)
		}
		if other.want.Variant != "" && len(m.wanted) == 1 {
			flags = " --variant " + hint.Word(other.want.Variant)
		}
	}
	request(p.name, constraint)
	return "`" + strings.Join(words, " ") + flags + "`"
}

func say(format string, args ...any) func(*state) string {
	return func(*state) string { return fmt.Sprintf(format, args...) }
}

var holdRemedies = map[Fixed]string{
	FixedHandWritten: "delete the hand-written source with `kubectl delete packagesource %s`, or edit it",
	FixedByRollback:  "lift the hold with `kubepkg upgrade %s`",
	FixedByLock:      "lift the hold with `kubepkg upgrade %s`",
	FixedOrigin:      "pass that --repo or --bundle again, or rebind the package with `kubepkg install %s --repository NAME`",
	FixedSuspended:   "unset spec.suspend on the Package %s",
	FixedByUser:      "lift the hold with `kubepkg unhold %s`",
	FixedChart:       "move it first, with `kubepkg install %s@VERSION`",
	FixedManual:      "move it first, with `kubepkg upgrade %s`",
	FixedByWindow:    "wait for the window, or move it now with `kubepkg upgrade %s`",
	FixedBySet:       "change %s in the set, on its hub",
}

// loosenings propose to take back something that the user said, now or earlier.
func (m *impasse) loosenings() []proposal {
	var earlier, now []proposal
	for _, f := range m.facts {
		p := f.subject.pkg
		unpin := func(t *task) { t.want(p.name).Constraint, t.want(p.name).Mode = "", Latest }
		repin := func(lead string) func(*state) string {
			return func(found *state) string {
				constraint := ""
				if o := found.byName[p.name]; o != nil {
					constraint = Pin(o.Version)
				}
				if constraint == "" && p.installed != nil {
					return fmt.Sprintf("drop the pin with `kubepkg upgrade %s --latest`", p.name)
				}
				return lead + m.command(p, constraint)
			}
		}
		switch f.kind {
		case factPin:
			earlier = append(earlier, proposal{unpin, repin("move the pin: ")})
		case factConstraint:
			if o := p.hiddenPrerelease([]string{p.constraint()}); o != nil {
				now = append(now, proposal{func(t *task) { t.want(p.name).Constraint = o.Version }, say("name the prerelease: %s", m.command(p, o.Version))})
			}
			now = append(now, proposal{unpin, func(found *state) string {
				if o := found.byName[p.name]; o != nil && p.installed != nil && o.Version == p.installed.Version && len(m.involved) > 1 {
					return "" // To stay put is no way to move.
				}
				return repin("ask for a version that fits: ")(found)
			}})
		case factHeld:
			release := func(t *task) { indexInstalled(t.Installed)[p.name].Fixed = NotFixed }
			advice := fmt.Sprintf(holdRemedies[p.installed.Fixed], p.name)
			earlier = append(earlier, proposal{release, say("%s", advice)},
				proposal{func(t *task) { release(t); unpin(t) }, repin(advice + ", then move the pin: ")})
		case factExact:
			advice := say("write the lock file again with --write-lock")
			if p.want.Exact.Platform {
				advice = say("solve it again with `kubepkg lock --upgrade %s`", p.name)
			}
			if p.want.Exact.Declared {
				advice = say("change or remove spec.build in the Package %s", p.name)
			}
			if p.want.Exact.Set != "" {
				advice = say("give this cluster the repositories that the canaries of the set %s have, or edit the set", p.want.Exact.Set)
			}
			if p.want.Exact.Chart {
				advice = say("name another version of the chart of %s", p.name)
			}
			if p.want.Exact.Adopted {
				advice = func(found *state) string {
					fitting := found.byName[p.name]
					if fitting == nil {
						return ""
					}
					return fmt.Sprintf("take them over at a version that fits: `kubepkg adopt %s`", hint.Word(p.name+"@"+fitting.Version))
				}
			}
			now = append(now, proposal{func(t *task) {
				for i := range t.Wants {
					t.Wants[i].Exact = nil
				}
			}, advice})
		case factVariant, factUnnamedVariant:
			now = append(now, m.variantChanges(p)...)
		case factNotAllowed:
			now = append(now, proposal{func(t *task) { t.NoNew = false },
				say("add a Package named %s, or set spec.installRequirements on the one that requires it", p.name)})
		}
	}
	// A repository that is hidden gives the user what was asked for, which a looser request does not.
	return slices.Concat(earlier, m.shadowed(), now)
}

func (m *impasse) variantChanges(p *pkg) (proposals []proposal) {
	variants := term{p, p.all}.distinct(variantOf)
	for _, variant := range slices.Compact(append(hint.Similar(p.baseVariant(), variants), variants...)) {
		if variant != p.baseVariant() {
			advice := say("choose the variant first: `kubepkg install %s --variant %s`", p.name, hint.Word(variant))
			if slices.Equal(m.wanted, []*pkg{p}) {
				advice = say("use --variant %s", hint.Word(variant))
			}
			proposals = append(proposals, proposal{func(t *task) { t.want(p.name).Variant = variant }, advice})
		}
	}
	return proposals
}

func (m *impasse) shadowed() (proposals []proposal) {
	for _, p := range m.involved {
		for _, shadow := range p.offer.Shadowed {
			proposals = append(proposals, proposal{func(t *task) { t.want(p.name).Repository = shadow.Repository }, func(found *state) string {
				constraint := p.constraint()
				if o := found.byName[p.name]; constraint == "" && o != nil {
					constraint = Pin(o.Version)
				}
				return fmt.Sprintf("take it from there: `kubepkg install %s --repository %s`", hint.Word(strings.TrimSuffix(p.name+"@"+constraint, "@")), shadow.Repository)
			}})
		}
	}
	return proposals
}

// otherSources propose to look past a hand-written source or a named repository.
func (m *impasse) otherSources() (proposals []proposal) {
	for _, p := range m.involved {
		switch {
		case p.handWritten:
			proposals = append(proposals, proposal{func(t *task) {
				t.HandWritten = maps.Clone(t.HandWritten)
				delete(t.HandWritten, p.name)
				if in := indexInstalled(t.Installed)[p.name]; in != nil && in.Fixed == FixedHandWritten {
					in.Fixed = NotFixed
				}
			}, say(holdRemedies[FixedHandWritten], p.name)})
		case p.repository() != "":
			proposals = append(proposals, proposal{func(t *task) {
				t.want(p.name).Repository = ""
				if in := indexInstalled(t.Installed)[p.name]; in != nil {
					in.Repository = ""
				}
			}, func(found *state) string {
				o := cmp.Or(found.byName[p.name], &option{Candidate: &Candidate{}})
				return fmt.Sprintf("take it from another repository: `kubepkg install %s --repository %s`", p.name, cmp.Or(o.Repository, "NAME"))
			}})
		}
	}
	return proposals
}

// omissions propose to do without a wanted package, an installed one, or a requirement.
func (m *impasse) omissions() (proposals []proposal) {
	drop := func(t *task, name string) {
		t.Wants = slices.DeleteFunc(t.Wants, func(w Want) bool { return w.Name == name })
	}
	changing := slices.DeleteFunc(slices.Clone(m.wanted), func(p *pkg) bool { return p.impact() == keepsInstalled })
	for _, p := range slices.Backward(changing) {
		if len(changing) > 1 && p.installed == nil {
			proposals = append(proposals, proposal{func(t *task) { drop(t, p.name) }, say("leave one of them out, such as %s", p.name)})
		}
	}
	var removable []*pkg
	withDependents := map[*pkg][]string{}
	for _, p := range m.involved {
		if p.installed == nil || slices.Contains(changing, p) || len(m.wanted) == 1 && m.wanted[0] == p {
			continue
		}
		removable, withDependents[p] = append(removable, p), []string{p.name}
		if failure := inUse(m.before, m.before.without(m.before.byName[p.name]), withDependents[p]); failure != nil {
			withDependents[p] = failure.Packages
		}
	}
	slices.SortStableFunc(removable, func(a, b *pkg) int { return cmp.Compare(len(withDependents[a]), len(withDependents[b])) })
	for _, p := range removable {
		gone := withDependents[p]
		proposals = append(proposals, proposal{func(t *task) {
			t.Installed = slices.DeleteFunc(t.Installed, func(in Installed) bool { return slices.Contains(gone, in.Name) })
			t.ServedAPIs = maps.Clone(t.ServedAPIs)
			maps.DeleteFunc(t.ServedAPIs, func(api string, _ bool) bool { return !m.before.served[apiPrefix+api] })
			for _, name := range gone {
				if !slices.Contains(changing, m.byName[name]) {
					drop(t, name)
				}
			}
		}, func(found *state) string {
			if found.byName[p.name] != nil {
				return fmt.Sprintf("remove what is installed with `kubepkg remove %s`, so that another version can be chosen", strings.Join(gone, " "))
			}
			return fmt.Sprintf("if you do not need %s, run `kubepkg remove %s` first", strings.Join(gone, " and "), strings.Join(gone, " "))
		}})
	}
	for _, f := range m.facts {
		for _, step := range append([]*fact{f}, f.cycle...) {
			if step.kind == factRequires {
				proposals = append(proposals, m.ignoring(step))
			}
		}
	}
	return proposals
}

func (m *impasse) ignoring(f *fact) proposal {
	p, target := f.subject.pkg, f.requirement.Target()
	lead := "as a last resort, go without a requirement: list"
	if f.object.pkg == nil && len(m.providers[target]) == 0 || f.object.pkg != nil && len(f.object.pkg.options) == 1 {
		lead = "add a repository that has it with `kubepkg repo add` or, if the cluster has it by other means, list"
	}
	return proposal{func(t *task) {
		want := t.want(p.name)
		if want.Ignore == nil && p.installed != nil {
			want.Ignore = p.installed.Ignore
		}
		want.Ignore = append(slices.Clone(want.Ignore), target)
	}, say("%s %s under spec.ignoreDependencies in a Package for %s", lead, target, p.name)}
}
