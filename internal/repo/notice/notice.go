// Package notice says what a publisher has made known of a version since it was released. It does no I/O.
package notice

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Severities are those of an advisory, worst first.
var Severities = []string{"critical", "high", "medium", "low"}

// Advisory is a known fault of some versions.
type Advisory struct {
	ID       string `json:"id"`
	Severity string `json:"severity"`
	// Affected is a constraint.
	Affected string `json:"affected"`
	Summary  string `json:"summary"`
	URL      string `json:"url,omitempty"`
}

// Bulletin is what an index says of a package as a whole.
type Bulletin struct {
	// Deprecated is why the package should no longer be used.
	Deprecated string     `json:"deprecated,omitempty"`
	Advisories []Advisory `json:"advisories,omitempty"`
}

// Publication is all that an index has of a package, whether or not its content is at hand.
type Publication struct {
	Bulletin
	// Versions are newest first.
	Versions []resolve.Candidate
}

// Kind sorts notices.
type Kind string

// The kinds of notice.
const (
	Withdrawn  Kind = "withdrawn"
	Advised    Kind = "advisory"
	Deprecated Kind = "deprecated"
)

// Notice is one thing that is wrong with a version.
type Notice struct {
	Kind     Kind   `json:"kind"`
	ID       string `json:"id,omitempty"`
	Severity string `json:"severity,omitempty"`
	Summary  string `json:"summary"`
	URL      string `json:"url,omitempty"`
	// FreeIn is the nearest version that is free of it, or "" if there is none.
	FreeIn string `json:"freeIn,omitempty"`
}

// Title names a notice in a word or two.
func (n Notice) Title() string {
	if n.Kind == Advised {
		return n.ID + " (" + n.Severity + ")"
	}
	return string(n.Kind)
}

func (n Notice) String() string {
	text := n.Title() + ": " + n.Summary
	if n.FreeIn != "" {
		text += "; the nearest unaffected version is " + n.FreeIn
	}
	return text
}

// Same reports whether two versions have one trouble.
func (n Notice) Same(other Notice) bool { return n.Kind == other.Kind && n.ID == other.ID }

// About lists the notices of a version, each with its way out.
func (p Publication) About(version resolve.Candidate) []Notice {
	notices := p.of(version)
	for i, n := range notices {
		// A version with other troubles is a way out only if there is no better.
		notices[i].FreeIn = cmp.Or(
			p.nearest(version, func(others []Notice) bool {
				return !slices.ContainsFunc(others, func(o Notice) bool { return o.Kind != Deprecated })
			}),
			p.nearest(version, func(others []Notice) bool { return !slices.ContainsFunc(others, n.Same) }))
		if n.Kind == Deprecated {
			notices[i].FreeIn = ""
		}
	}
	return notices
}

func (p Publication) of(version resolve.Candidate) (notices []Notice) {
	if i := slices.IndexFunc(p.Versions, func(c resolve.Candidate) bool { return resolve.Compare(c, version) == 0 }); i >= 0 && p.Versions[i].Withdrawn != "" {
		notices = append(notices, Notice{Kind: Withdrawn, Summary: p.Versions[i].Withdrawn})
	}
	for _, a := range p.Advisories {
		if resolve.Covers(a.Affected, version.Version) {
			notices = append(notices, Notice{Kind: Advised, ID: a.ID, Severity: a.Severity, Summary: a.Summary, URL: a.URL})
		}
	}
	if p.Deprecated != "" {
		notices = append(notices, Notice{Kind: Deprecated, Summary: p.Deprecated})
	}
	return notices
}

// nearest prefers the next release above a version to the last one below it, since going back may lose data.
func (p Publication) nearest(to resolve.Candidate, isFree func([]Notice) bool) (version string) {
	for _, c := range p.Versions {
		if c.Withdrawn != "" || !resolve.Admits("*", c.Version) || !isFree(p.of(c)) {
			continue
		}
		if resolve.Compare(c, to) < 0 {
			return cmp.Or(version, c.Version)
		}
		version = c.Version
	}
	return version
}

// ReleaseNote is that of one version.
type ReleaseNote struct {
	Version string `json:"version"`
	Text    string `json:"text"`
}

// NotesBetween has the notes of each release above one version and up to another, oldest first.
func (p Publication) NotesBetween(from, to resolve.Candidate) (notes []ReleaseNote) {
	for _, c := range slices.Backward(p.Versions) {
		note := ReleaseNote{Version: c.Version, Text: strings.TrimSpace(c.Notes)}
		onTheWay := resolve.Compare(c, from) > 0 && resolve.Compare(c, to) <= 0 && (c.Version == to.Version || resolve.Admits("*", c.Version))
		if onTheWay && note.Text != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}
