package intent

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// pace says whether the operator may upgrade a package by itself now. It has no say in what a person asks for.
type pace struct {
	// manual names the Package whose mode is Manual: the package's own, or that of one for which it is installed.
	manual string
	// approved is the version that a person has let it take.
	approved string
	// windowed names the Package whose window counts, and opens is when that next opens, or zero while it is open.
	windowed string
	opens    time.Time
	set      SetRule
}

// pacesOf has an entry for each package that anything restrains. A dependency is restrained with those that it is installed for.
func pacesOf(observed *state.State, now time.Time) map[string]pace {
	packages, after := edges(observed)
	paces := map[string]pace{}
	for name, rule := range SetRules(packages, after) {
		paces[name] = pace{set: rule}
	}
	for _, name := range sortedNames(packages) {
		spec := &packages[name].Spec
		if !spec.IsManual() && spec.Window() == nil {
			continue
		}
		wait, _ := spec.Window().UntilOpen(now) // A window that makes no sense blocks its Package.
		for _, covered := range WithDependencies(packages, after, name) {
			p := paces[covered]
			if spec.IsManual() && p.manual != covered {
				p.manual, p.approved = name, packages[covered].Annotations[api.AnnotationApproved]
			}
			// A package's own window wins, and else the one that opens last.
			if opens := now.Add(wait); spec.Window() != nil && p.windowed != covered && (covered == name || p.windowed == "" || wait > 0 && opens.After(p.opens)) {
				if p.windowed, p.opens = name, opens; wait == 0 {
					p.opens = time.Time{}
				}
			}
			paces[covered] = p
		}
	}
	return paces
}

func (p pace) restrains() bool { return p.manual != "" || p.windowed != "" || p.set.Gated }

func (p pace) approves(version resolve.Candidate) bool {
	return p.manual == "" || p.approved != "" && resolve.Compare(resolve.Candidate{Version: p.approved, Build: version.Build}, version) == 0
}

// allows reports whether some upgrade may begin now.
func (p pace) allows() bool {
	return !p.set.Gated && p.opens.IsZero() && (p.manual == "" || p.approved != "")
}

// fixes says why not even a requirer or a set may move a package now, which takes a policy of its own.
func (p pace) fixes(name string) resolve.Fixed {
	switch {
	case p.manual == name && p.approved == "":
		return resolve.FixedManual
	case p.windowed == name && !p.opens.IsZero():
		return resolve.FixedByWindow
	}
	return resolve.NotFixed
}

// waiting says why a package does not take a version now. It is zero if nothing here is in the way.
func (p pace) waiting(record *state.Record, version resolve.Candidate) status.Waiting {
	of := func(owner string) string { return strings.TrimSuffix(" of "+owner, " of "+record.Name) }
	because := func(reason, format string, args ...any) status.Waiting {
		return status.Waiting{Version: version.Version, Build: version.Build, Reason: reason, Message: labelOf(version) + " " + fmt.Sprintf(format, args...)}
	}
	pinned := p.set.Pin != nil && ComparePins(*p.set.Pin, api.Pin{Version: version.Version, Build: version.Build}) == 0
	switch a := attemptOf(record); {
	case p.set.Gated && !pinned:
		return because(api.ReasonAwaitingRollout, "comes only with a rollout of the set %s", p.set.Set)
	case a.exhausted() && resolve.Compare(version, a.version()) <= 0:
		return because(api.ReasonAttemptsExhausted, "is not tried again, since the upgrade to %s failed %s; see `kubepkg history %s`, and try again with `kubepkg approve %[3]s`",
			a.Version, cmp.Or(map[int]string{1: "once"}[a.Failures], fmt.Sprint(a.Failures, " times")), record.Name)
	case !p.approves(version):
		return because(api.ReasonAwaitingApproval, "waits for `kubepkg approve %s`, since the upgrade mode%s is Manual", record.Name, of(p.manual))
	case !p.opens.IsZero():
		return because(api.ReasonOutsideWindow, "waits for the upgrade window%s, which opens at %s", of(p.windowed), p.opens.UTC().Format(time.RFC3339))
	}
	return status.Waiting{}
}
