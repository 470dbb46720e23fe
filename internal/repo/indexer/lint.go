package indexer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// linter finds the versions that this index alone rules out. A name that the index has shadows
// lower repositories, so only its own versions can meet a requirement on it.
type linter struct {
	byName map[string][]*version
	parsed map[*version]*semver.Version
	// dead says why a version can never be installed.
	dead    map[*version]string
	fitting map[need][]*version
	// outside are the required packages that the index does not have.
	outside map[string]bool
}

type need struct{ name, constraint, variant string }

func warnUninstallable(versions []*version, byName map[string][]*version, warn func(string)) {
	l := &linter{byName: byName, parsed: map[*version]*semver.Version{}, dead: map[*version]string{}, fitting: map[need][]*version{}, outside: map[string]bool{}}
	for _, v := range versions {
		l.parsed[v], _ = semver.NewVersion(v.spec.Version) // Each was validated.
	}
	for again := true; again; {
		again = false
		for _, v := range versions {
			if l.dead[v] != "" {
				continue
			}
			if reason := l.ruleOut(v); reason != "" {
				l.dead[v], again = reason, true
			}
		}
	}
	var lines []string
	for v, reason := range l.dead {
		lines = append(lines, fmt.Sprintf("%s can never be installed: %s", v, reason))
	}
	slices.Sort(lines)
	lines = slices.Compact(lines)
	for _, line := range lines[:min(len(lines), maxReported)] {
		warn(line)
	}
	if extra := len(lines) - maxReported; extra > 0 {
		warn(fmt.Sprintf("%d more versions can never be installed", extra))
	}
	if names := slices.Sorted(maps.Keys(l.outside)); len(names) > 0 {
		warn("some versions can never be installed from this index alone; another repository must have " + strings.Join(names[:min(len(names), maxReported)], ", "))
	}
}

// ruleOut gives a reason only if every variant has one.
func (l *linter) ruleOut(v *version) string {
	if len(v.spec.Variants) == 0 {
		return "it has no variant"
	}
	first := ""
	for _, variant := range v.spec.Variants {
		reason := ""
		for _, name := range variant.DependsOn {
			reason = cmp.Or(reason, l.unmet(v, api.Requirement{Package: name}))
		}
		for _, r := range variant.Requires {
			reason = cmp.Or(reason, l.unmet(v, r))
		}
		if reason == "" {
			return ""
		}
		first = cmp.Or(first, reason)
	}
	return first
}

func (l *linter) unmet(v *version, r api.Requirement) string {
	if r.Optional || r.Package == "" {
		return ""
	}
	required := resolve.Requirement{Package: r.Package, Version: r.Version, Variant: r.Variant}
	switch {
	case r.Package == v.name:
		return "it requires itself"
	case slices.Contains(v.spec.Conflicts, r.Package):
		return fmt.Sprintf("it both requires and conflicts with %s", r.Package)
	case l.byName[r.Package] == nil:
		l.outside[r.Package+" (for "+v.name+")"] = true
		return ""
	}
	fitting := l.fit(need{r.Package, r.Version, r.Variant})
	switch {
	case len(fitting) == 0:
		return fmt.Sprintf("it requires %s, which no version in this index meets", required)
	case !slices.ContainsFunc(fitting, func(other *version) bool { return l.dead[other] == "" }):
		return fmt.Sprintf("it requires %s, which can never be installed either", required)
	}
	return ""
}

func (l *linter) fit(n need) []*version {
	fitting, known := l.fitting[n]
	if known {
		return fitting
	}
	constraint, err := semver.NewConstraint(n.constraint)
	for _, v := range l.byName[n.name] {
		if (n.constraint == "" || err == nil && constraint.Check(l.parsed[v])) && (n.variant == "" || v.spec.Variant(n.variant) != nil) {
			fitting = append(fitting, v)
		}
	}
	l.fitting[n] = fitting
	return fitting
}
