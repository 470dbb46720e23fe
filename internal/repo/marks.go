package repo

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// These change what an index says about its packages, and no digest.

func (x *Index) find(name string) (*Package, error) {
	if pkg := x.Packages[name]; pkg != nil {
		return pkg, nil
	}
	return nil, hint.With(fmt.Errorf("the index has no package %q", name), "%s", hint.DidYouMean(name, slices.Collect(maps.Keys(x.Packages))))
}

// Yank withdraws all builds of a version, or only one if build is not nil. The reason "" offers them again.
func (x *Index) Yank(name, version string, build *int32, reason string) error {
	pkg, err := x.find(name)
	if err != nil {
		return err
	}
	var labels []string
	found := false
	for i := range pkg.Versions {
		entry := &pkg.Versions[i]
		labels = append(labels, Label(entry.Version, entry.Build))
		if resolve.Compare(resolve.Candidate{Version: entry.Version}, resolve.Candidate{Version: version}) == 0 && (build == nil || *build == entry.Build) {
			entry.Withdrawn, found = reason, true
		}
	}
	if !found {
		return hint.With(fmt.Errorf("the index has no %s %s", name, Label(version, *cmp.Or(build, new(int32)))), "it has %s", strings.Join(labels[:min(len(labels), 10)], ", "))
	}
	return nil
}

// Advise adds an advisory, in place of one with its ID. It returns the versions of the index that it affects.
func (x *Index) Advise(name string, advisory notice.Advisory) (affected []string, err error) {
	pkg, err := x.find(name)
	if err != nil {
		return nil, err
	}
	pkg.Advisories = append(slices.DeleteFunc(pkg.Advisories, func(a notice.Advisory) bool { return a.ID == advisory.ID }), advisory)
	slices.SortFunc(pkg.Advisories, func(a, b notice.Advisory) int { return cmp.Compare(a.ID, b.ID) })
	for _, entry := range pkg.Versions {
		if resolve.Covers(advisory.Affected, entry.Version) {
			affected = append(affected, entry.Version)
		}
	}
	return slices.Compact(affected), nil
}

// Retract takes an advisory away.
func (x *Index) Retract(name, id string) error {
	pkg, err := x.find(name)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(pkg.Advisories, func(a notice.Advisory) bool { return a.ID == id })
	if i < 0 {
		return fmt.Errorf("%s has no advisory %s", name, id)
	}
	pkg.Advisories = slices.Delete(pkg.Advisories, i, i+1)
	return nil
}

// Deprecate marks a whole package. The reason "" takes the mark away.
func (x *Index) Deprecate(name, reason string) error {
	pkg, err := x.find(name)
	if err == nil {
		pkg.Deprecated = reason
	}
	return err
}

// LostWarnings names the packages of which an earlier index has a withdrawal, an advisory or a deprecation that this one lacks.
func (x *Index) LostWarnings(earlier *Index) (names []string) {
	count := func(pkg *Package) int {
		withdrawn := slices.DeleteFunc(slices.Clone(pkg.Versions), func(entry Entry) bool { return entry.Withdrawn == "" })
		return len(withdrawn) + len(pkg.Advisories) + min(len(pkg.Deprecated), 1)
	}
	for _, name := range slices.Sorted(maps.Keys(x.Packages)) {
		if was := earlier.Packages[name]; was != nil && count(was) > count(x.Packages[name]) {
			names = append(names, name)
		}
	}
	return names
}

// DeadEnds describes, for each package that has some, the versions from which there is no upgrade path to its newest release.
func (x *Index) DeadEnds() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(x.Packages)) {
		var versions, leading []resolve.Candidate
		for _, entry := range x.Packages[name].Versions {
			versions = append(versions, resolve.Candidate{Version: entry.Version, Build: entry.Build, Marks: entry.Marks})
		}
		if !slices.ContainsFunc(versions, func(c resolve.Candidate) bool { return c.UpgradeFrom != "" }) {
			continue
		}
		slices.SortFunc(versions, func(a, b resolve.Candidate) int { return resolve.Compare(b, a) })
		var stuck []string
		for _, c := range versions {
			leads := slices.ContainsFunc(leading, func(later resolve.Candidate) bool { return later.Follows(c.Version) })
			switch {
			case leading == nil && !resolve.Admits("*", c.Version):
			case leading != nil && !leads:
				stuck = append(stuck, c.Version)
			case c.Withdrawn == "":
				leading = append(leading, c)
			}
		}
		if stuck = slices.Compact(stuck); len(stuck) > 0 {
			lines = append(lines, fmt.Sprintf("there is no upgrade path to %s %s from %s", name, leading[0].Version, strings.Join(stuck[:min(len(stuck), 10)], ", ")))
		}
	}
	return lines
}
