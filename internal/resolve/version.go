package resolve

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// unversioned is how statuses and revisions spell the version of a package that has none.
const unversioned = "0.0.0-unversioned"

// parseVersion returns nil for an unversioned package, and for a version that is not one.
func parseVersion(text string) *semver.Version {
	if text == "" || text == unversioned {
		return nil
	}
	version, err := semver.NewVersion(text)
	if err != nil {
		return nil
	}
	return version
}

func compareVersions(a, b *semver.Version) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	return a.Compare(b)
}

// Compare orders candidates by version and then by build. An unversioned one is the oldest.
func Compare(a, b Candidate) int {
	return cmp.Or(compareVersions(parseVersion(a.Version), parseVersion(b.Version)), cmp.Compare(a.Build, b.Build))
}

// Admits reports whether version is inside constraint. The empty constraint admits everything,
// and a malformed one nothing.
func Admits(constraint, version string) bool {
	if strings.TrimSpace(constraint) == "" {
		return true
	}
	parsed, err := semver.NewConstraint(constraint)
	v := parseVersion(version)
	return err == nil && v != nil && parsed.Check(v)
}

// Covers is Admits for a statement about versions, such as an advisory. That holds for the prereleases inside its range too.
func Covers(constraint, version string) bool {
	parsed, err := semver.NewConstraint(constraint)
	v := parseVersion(version)
	if err != nil || v == nil {
		return false
	}
	parsed.IncludePrerelease = true
	return parsed.Check(v)
}

// Pin is the constraint that a first install of version records.
func Pin(version string) string {
	v := parseVersion(version)
	switch {
	case v == nil:
		return ""
	case v.Prerelease() != "":
		return v.String()
	}
	return fmt.Sprintf("~%d.%d", v.Major(), v.Minor())
}

// versions remembers what was parsed and compared: a large catalog repeats a few spellings many times.
type versions struct {
	parsed   map[string]*semver.Version
	matchers map[string]*matcher
}

func newVersions() *versions {
	return &versions{parsed: map[string]*semver.Version{}, matchers: map[string]*matcher{}}
}

func (v *versions) parse(text string) *semver.Version {
	version, known := v.parsed[text]
	if !known {
		version = parseVersion(text)
		v.parsed[text] = version
	}
	return version
}

// matcher is Admits for one constraint.
type matcher struct {
	empty    bool
	parsed   *semver.Constraints
	admitted map[*semver.Version]bool
}

func (v *versions) matcher(constraint string) *matcher {
	m := v.matchers[constraint]
	if m == nil {
		m = &matcher{empty: strings.TrimSpace(constraint) == "", admitted: map[*semver.Version]bool{}}
		m.parsed, _ = semver.NewConstraint(constraint)
		v.matchers[constraint] = m
	}
	return m
}

func (m *matcher) admits(version *semver.Version) bool {
	if m.empty || m.parsed == nil || version == nil {
		return m.empty
	}
	admits, known := m.admitted[version]
	if !known {
		admits = m.parsed.Check(version)
		m.admitted[version] = admits
	}
	return admits
}
