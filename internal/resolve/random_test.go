package resolve_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

type dice struct{ *rand.Rand }

func (d dice) percent(p int) bool { return d.IntN(100) < p }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func shuffled[T any](d dice, list []T) []T {
	list = slices.Clone(list)
	d.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

func (d dice) constraint() string {
	return pick(d, "^1", "^2", ">=1.1", ">=1", "<3", "<2", ">=2.0.0-0", "1.0.0 || 3.0.0")
}

func (d dice) capability(names []string) string {
	return pick(d, "x", "x", "y", "y", "api:z/v1", pick(d, names...))
}

func (d dice) requirement(names []string, own int) resolve.Requirement {
	r := resolve.Requirement{Optional: d.percent(10)}
	if d.percent(35) || own == len(names)-1 && d.percent(80) {
		r.Capability = d.capability(names)
		return r
	}
	// Mostly downwards, so that cycles are there but do not decide every case.
	if r.Package = pick(d, names...); own < len(names)-1 && d.percent(85) {
		r.Package = pick(d, names[own+1:]...)
	}
	if d.percent(45) {
		r.Version = d.constraint()
	}
	if d.percent(15) {
		r.Variant = pick(d, "ha", "ha", "default")
	}
	if d.percent(20) {
		r.Values = map[string]json.RawMessage{"main": fmt.Appendf(nil, `{"%s":%d}`, pick(d, "k", "k", "l"), d.IntN(2))}
	}
	return r
}

func (d dice) candidate(names []string, own int, version string, build int32, repository string) resolve.Candidate {
	c := resolve.Candidate{Name: names[own], Version: version, Build: build, Repository: repository}
	c.Digest = fmt.Sprint(repository, version, build)
	if repository != "" && d.percent(8) {
		c.Withdrawn = "it is broken"
	}
	for d.percent(40) {
		c.Provides = append(c.Provides, d.capability(names))
	}
	for d.percent(10) {
		c.Conflicts = append(c.Conflicts, pick(d, pick(d, names...), d.capability(names)))
	}
	for d.percent(10) {
		c.CRDs = append(c.CRDs, pick(d, "ks.io", "ls.io"))
	}
	for _, name := range pick(d, []string{"default"}, []string{"default"}, []string{"default"}, []string{"default"}, []string{"default", "ha"}, []string{"default", "ha"}, []string{"ha"}) {
		variant := resolve.Variant{Name: name}
		for range pick(d, 0, 0, 1, 1, 1, 2, 3) {
			variant.Requires = append(variant.Requires, d.requirement(names, own))
		}
		c.Variants = append(c.Variants, variant)
	}
	return c
}

// randomCase makes a small universe that uses every feature.
func randomCase(seed uint64) (catalog, resolve.Problem) {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	names := shuffled(d, []string{"a", "b", "c", "d", "e", "f"})[:3+d.IntN(4)]
	var offered catalog
	problem := resolve.Problem{
		HandWritten: map[string]resolve.Candidate{}, ServedAPIs: map[string]bool{"z/v1": d.percent(30)},
		NoNew: d.percent(12), MayPull: map[string]bool{},
	}
	installedShare := pick(d, 0, 30, 60)
	for i, name := range names {
		var own []resolve.Candidate
		for _, version := range shuffled(d, []string{"1.0.0", "1.1.0", "2.0.0", "3.0.0", pick(d, "2.1.0-rc.1", "v2.1.0", "")})[:1+d.IntN(3)] {
			own = append(own, d.candidate(names, i, version, 0, "main"))
			if d.percent(8) {
				own = append(own, d.candidate(names, i, version, 1, "main"))
			}
		}
		if d.percent(12) {
			own = append(own, d.candidate(names, i, "2.0.0", 0, "other"))
		}
		if d.percent(96) {
			offered = append(offered, own...)
		}
		if d.percent(6) {
			problem.HandWritten[name] = d.candidate(names, i, pick(d, "", "1.1.0"), 0, "")
		}
		problem.MayPull[name] = d.percent(40)
		if d.percent(installedShare) {
			problem.Installed = append(problem.Installed, d.installed(pick(d, own...), names))
		}
		if i == 0 || d.percent(20) {
			problem.Wants = append(problem.Wants, d.want(pick(d, own...), names))
		}
	}
	return offered, problem
}

func (d dice) installed(c resolve.Candidate, names []string) resolve.Installed {
	in := resolve.Installed{Candidate: c, Variant: pick(d, c.Variants...).Name, VariantPinned: d.percent(15), Dependency: d.percent(40)}
	in.Constraint = pick(d, "", "", resolve.Pin(c.Version), d.constraint())
	if d.percent(12) {
		in.Fixed = pick(d, resolve.FixedHandWritten, resolve.FixedByRollback, resolve.FixedByLock, resolve.FixedOrigin, resolve.FixedSuspended)
	}
	if d.percent(10) {
		in.Ignore = []string{d.capability(names)}
	}
	if d.percent(10) {
		in.Repository = c.Repository
	}
	return in
}

func (d dice) want(c resolve.Candidate, names []string) resolve.Want {
	w := resolve.Want{Name: c.Name, Mode: pick(d, resolve.Keep, resolve.Newest, resolve.Latest), Dependency: d.percent(10)}
	if d.percent(20) {
		w.Constraint = d.constraint()
	}
	if d.percent(10) {
		w.Variant = pick(d, c.Variants...).Name
	}
	if d.percent(8) {
		w.Repository = c.Repository
	}
	if d.percent(8) {
		w.Ignore = []string{pick(d, names...)}
	}
	if d.percent(5) {
		w.Exact = &resolve.Exact{Version: c.Version, Build: c.Build}
	}
	return w
}

func (d dice) reordered(c resolve.Candidate) resolve.Candidate {
	c.Provides, c.Conflicts, c.CRDs, c.Variants = shuffled(d, c.Provides), shuffled(d, c.Conflicts), shuffled(d, c.CRDs), shuffled(d, c.Variants)
	for i := range c.Variants {
		c.Variants[i].Requires = shuffled(d, c.Variants[i].Requires)
	}
	return c
}

// reorderedCase gives the same case with every list in another order.
func reorderedCase(seed uint64) (catalog, resolve.Problem) {
	offered, problem := randomCase(seed)
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	offered, problem.Wants, problem.Installed = shuffled(d, offered), shuffled(d, problem.Wants), shuffled(d, problem.Installed)
	for i := range offered {
		offered[i] = d.reordered(offered[i])
	}
	for i := range problem.Installed {
		problem.Installed[i].Candidate = d.reordered(problem.Installed[i].Candidate)
	}
	return offered, problem
}
