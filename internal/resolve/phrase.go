package resolve

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// label is the version, or "" for an unversioned package.
func (o *option) label() string {
	if o.version == nil {
		return ""
	}
	return o.Version
}

// String gives an option as people read it, such as "db 2.0.0 (variant ha)".
func (o *option) String() string {
	r := Requirement{Package: o.Name, Version: o.label()}
	if o.variant != DefaultVariant {
		r.Variant = o.variant
	}
	return r.String()
}

// list joins words as a sentence does.
func list(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " " + conjunction + " " + words[len(words)-1]
}

// some is list, cut short.
func some(words []string, conjunction string) string {
	const most = 4
	if len(words) > most+1 {
		words = append(words[:most:most], fmt.Sprintf("%d more", len(words)-most))
	}
	return list(words, conjunction)
}

func abridged(lines []string) []string {
	const most = 10
	if len(lines) > most+1 {
		return append(lines[:most:most], fmt.Sprintf("and %d more reasons", len(lines)-most))
	}
	return lines
}

// distinct lists what the options of a term say, without repeats, oldest version first.
func (t term) distinct(say func(*option) string) []string {
	var options []*option
	for i := t.set.next(1); i > 0; i = t.set.next(i + 1) {
		options = append(options, t.pkg.options[i])
	}
	slices.SortStableFunc(options, func(a, b *option) int { return trueLast(older(b, a), older(a, b)) })
	var words []string
	seen := map[string]bool{}
	for _, o := range options {
		if word := say(o); !seen[word] {
			seen[word], words = true, append(words, word)
		}
	}
	return words
}

func variantOf(o *option) string { return o.variant }

// spans names the versions of a term, with runs as "1.0.0 to 1.9.0".
func (t term) spans(conjunction string) string {
	label := func(o *option) string {
		if o.version == nil {
			return "(unversioned)"
		}
		return o.Version
	}
	all, ours := term{t.pkg, t.pkg.all}.distinct(label), t.distinct(label)
	var parts []string
	for len(ours) > 0 {
		start, run := slices.Index(all, ours[0]), 1
		for run < len(ours) && start+run < len(all) && all[start+run] == ours[run] {
			run++
		}
		if run > 4 {
			parts = append(parts, ours[0]+" to "+ours[run-1])
		} else {
			parts = append(parts, ours[:run]...)
		}
		ours = ours[run:]
	}
	return some(parts, conjunction)
}

// String names the options of a term as the singular subject of a sentence.
func (t term) String() string {
	p := t.pkg
	labels := t.distinct((*option).label)
	text := p.name + " " + t.spans("or")
	switch {
	case len(labels) == 0 || len(labels) == 1 && labels[0] == "":
		text = p.name
	case len(labels) > 1 && len(labels) == len(term{p, p.all}.distinct((*option).label)):
		text = "every version of " + p.name
	}
	// The variant or the build matters only if it tells the term from the rest of its versions.
	rest := term{p, p.where(func(o *option) bool { return slices.Contains(labels, o.label()) }).minus(t.set)}
	buildOf := func(o *option) string { return fmt.Sprint(o.Build) }
	apart := func(say func(*option) string) bool {
		ours := t.distinct(say)
		return !rest.set.empty() && !slices.ContainsFunc(rest.distinct(say), func(word string) bool { return slices.Contains(ours, word) })
	}
	if apart(variantOf) {
		return text + " (variant " + list(t.distinct(variantOf), "or") + ")"
	}
	if apart(buildOf) {
		return text + " build " + some(t.distinct(buildOf), "or")
	}
	return text
}

// lines tells facts as sentences, with those that differ only in versions joined.
// It starts from first, if that is given, and follows the requirements from there.
func (u *universe) lines(facts []*fact, first ...*pkg) []string {
	bySubject := map[*pkg][]*fact{}
	for _, f := range facts {
		bySubject[f.subject.pkg] = append(bySubject[f.subject.pkg], f)
	}
	objects := func(p *pkg) (next []*pkg) {
		for _, f := range bySubject[p] {
			if f.object.pkg != nil {
				next = append(next, f.object.pkg)
			}
			next = append(next, u.providers[f.requirement.Capability]...)
		}
		return next
	}
	subjects := reach(objects, first...)
	for _, f := range facts {
		if !slices.Contains(subjects, f.subject.pkg) {
			subjects = append(subjects, f.subject.pkg)
		}
	}
	var lines []string
	for _, p := range subjects {
		for rest := bySubject[p]; len(rest) > 0; {
			head := rest[0]
			alike := func(f *fact) bool {
				return f == head || f.kind == head.kind && f.kind != factCycle && f.kind != factValues && f.object.pkg == head.object.pkg &&
					f.requirement.Capability == head.requirement.Capability && (f.name == head.name || f.kind == factUnnamedVariant)
			}
			for _, line := range u.tell(slices.DeleteFunc(slices.Clone(rest), func(f *fact) bool { return !alike(f) })) {
				if !slices.Contains(lines, line) {
					lines = append(lines, line)
				}
			}
			rest = slices.DeleteFunc(slices.Clone(rest), alike)
		}
	}
	return lines
}

// tell phrases facts of one kind about the same packages.
func (u *universe) tell(group []*fact) []string {
	f := *group[0]
	for _, other := range group[1:] {
		f.subject.set = f.subject.set.or(other.subject.set)
	}
	one := func(format string, args ...any) []string { return []string{fmt.Sprintf(format, args...)} }
	switch p := f.subject.pkg; f.kind {
	case factRequires:
		return u.tellRequirements(f.subject, group)
	case factCycle:
		var lines []string
		for _, step := range f.cycle {
			lines = append(lines, u.tellRequirements(step.subject, []*fact{step})...)
		}
		return lines
	case factConflict:
		if f.name == f.object.pkg.name {
			return one("%s conflicts with %s", f.subject, f.name)
		}
		return one("%s conflicts with %s, which %s provides", f.subject, f.name, f.object)
	case factCRD:
		return one("%s and %s both own the CRD %s", f.subject, f.object, f.name)
	case factValues:
		d := f.disagreement
		return one("for component %s of %s, %s sets %s to %s and %s sets it to %s",
			d.path[0], f.name, f.subject, strings.Join(d.path[1:], "."), brief(d.ours), f.object, brief(d.theirs))
	case factUnnamedVariant:
		variants := f.subject.distinct(variantOf)
		if u.matching(p, "", p.baseVariant()).empty() {
			return one("%s has no variant %s, only %s, and nothing names one of those", p.name, p.baseVariant(), list(variants, "and"))
		}
		return one("%s runs variant %s, as nothing names %s", p.name, p.baseVariant(), list(variants, "or"))
	case factWithdrawn:
		return one("%s %s is withdrawn: %s", p.name, f.subject.spans("and"), f.name)
	case factStep:
		return one("in the next step, %s can only be %s", p.name, f.subject.spans("or"))
	case factNotAllowed:
		return one("%s is not installed, and no Package asks for it", p.name)
	case factNeedless:
		return one("nothing needs %s", p.name)
	}
	if line := u.tellRequest(f.kind, f.subject.pkg); line != "" {
		return []string{line}
	}
	return nil
}

func brief(value any) string {
	const most = 40
	encoded, _ := json.Marshal(value)
	if text := []rune(string(encoded)); len(text) > most {
		return string(text[:most]) + "…"
	}
	return string(encoded)
}

func (u *universe) tellRequirements(all term, group []*fact) []string {
	const mostLines = 2
	r, target := group[0].requirement, group[0].object.pkg
	tail := ""
	switch {
	case target == nil && len(u.providers[r.Capability]) > 0:
		var providers []string
		for _, p := range u.providers[r.Capability] {
			providers = append(providers, p.name)
		}
		tail = ", which comes from " + some(providers, "or")
	case target == nil && strings.HasPrefix(r.Capability, apiPrefix):
		tail = ", which the cluster does not serve and no package provides"
	case target == nil:
		tail = ", which no package provides"
	case u.leftOut[target.name] && target.installed == nil:
		tail = ", which cannot be installed itself"
	case len(target.options) == 1:
		tail = ", which " + target.missing()
	}
	var lines, ranges []string
	for _, f := range group {
		lines = append(lines, fmt.Sprintf("%s requires %s%s", f.subject, f.requirement, tail))
		ranges = append(ranges, strings.TrimSpace(strings.TrimPrefix(f.requirement.String(), r.Package)))
	}
	if len(lines) <= mostLines {
		return lines
	}
	ranges = slices.DeleteFunc(ranges, func(text string) bool { return text == "" })
	return []string{fmt.Sprintf("%s requires %s, at %s%s", all, r.Package, some(ranges, "or"), tail)}
}

// missing says why p has no option.
func (p *pkg) missing() string {
	switch {
	case len(p.offer.Candidates) > 0:
		return "has no variants"
	case p.repository() != "":
		return "is not in repository " + p.repository()
	}
	return "is in no repository"
}

var holdTexts = map[Fixed]string{
	FixedHandWritten: "comes from a hand-written PackageSource",
	FixedByRollback:  "is held since a rollback",
	FixedByLock:      "is held by a lock file",
	FixedOrigin:      "came from a --repo or a --bundle that this run does not have",
	FixedSuspended:   "is suspended",
	FixedByUser:      "is held",
	FixedChart:       "is a chart of your own, which moves only when it is named",
	FixedManual:      "has upgrade.mode Manual",
	FixedByWindow:    "is outside its upgrade window",
	FixedBySet:       "moves only with the rollouts of a PackageSet",
}

func (u *universe) tellRequest(kind factKind, p *pkg) string {
	running := u.before.byName[p.name]
	switch kind {
	case factInstalled:
		return fmt.Sprintf("%s is installed", running)
	case factLeftOut:
		return fmt.Sprintf("%s stays as it is, since its own change cannot be made", running)
	case factHeld:
		return fmt.Sprintf("%s %s", running, holdTexts[p.installed.Fixed])
	case factPin:
		return fmt.Sprintf("%s is pinned to %s", p.name, p.constraint())
	case factConstraint:
		return fmt.Sprintf("the request is for %s %s", p.name, p.constraint())
	case factExact:
		if p.want.Exact.Chart {
			return fmt.Sprintf("the chart that is named is %s %s", p.name, p.want.Exact.Version)
		}
		if p.want.Exact.Adopted {
			return fmt.Sprintf("the releases to adopt have the charts of %s %s", p.name, p.want.Exact.Version)
		}
		by := "the lock file has"
		if p.want.Exact.Declared {
			by = "its Package asks for"
		} else if set := p.want.Exact.Set; set != "" {
			by = "the set " + set + " has"
		}
		return fmt.Sprintf("%s %s %s build %d", by, p.name, p.want.Exact.Version, p.want.Exact.Build)
	case factVariant:
		if p.want == nil || p.want.Variant == "" {
			return fmt.Sprintf("%s is set to run variant %s", p.name, p.baseVariant())
		}
		return fmt.Sprintf("the request is for variant %s of %s", p.baseVariant(), p.name)
	}
	return ""
}
