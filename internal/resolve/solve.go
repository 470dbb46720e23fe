package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// task is a Problem, together with what its variations share.
type task struct {
	Problem
	catalog  *memo
	versions *versions
	timeLeft *time.Duration
	// leftOut are packages whose want cannot be met: they stay as they run, or absent.
	leftOut map[string]bool
	// offline are installed packages whose other versions cannot be looked up.
	offline map[string]bool
	// step is nil unless the task is one step of a route.
	step *stepRules
}

// newTask also returns the failures of the wants that are malformed, which it leaves out.
func newTask(catalog Catalog, problem Problem) (*task, map[string]*Failure) {
	problem.Patience = cmp.Or(problem.Patience, DefaultPatience)
	t := &task{
		Problem:  problem,
		catalog:  &memo{catalog, map[[2]string]answer[Offer]{}, map[string]answer[[]string]{}},
		versions: newVersions(), timeLeft: new(problem.Patience), leftOut: map[string]bool{}, offline: map[string]bool{},
	}
	t.Wants = slices.Clone(t.Wants)
	slices.SortStableFunc(t.Wants, func(a, b Want) int { return strings.Compare(a.Name, b.Name) })
	t.Wants = slices.CompactFunc(t.Wants, func(a, b Want) bool { return reflect.DeepEqual(a, b) })
	failures := map[string]*Failure{}
	for i, want := range t.Wants {
		if i > 0 && t.Wants[i-1].Name == want.Name {
			failures[want.Name] = &Failure{Summary: want.Name + " is asked for twice, in different ways", Remedy: "name it once"}
		} else if _, err := semver.NewConstraint(want.Constraint); err != nil && strings.TrimSpace(want.Constraint) != "" {
			failures[want.Name] = &Failure{
				Summary: fmt.Sprintf("%q is not a version constraint for %s", want.Constraint, want.Name),
				Remedy:  `write one such as 1.2.3, ~1.2 or ">=1.2 <2", or leave it out for the newest version`,
			}
		}
	}
	for name, failure := range failures {
		failure.Kind, failure.Packages = Invalid, []string{name}
	}
	return t, failures
}

// try returns a search that has either a result or a refutation.
func (t *task) try(ctx context.Context) (*search, error) {
	u, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	s := newSearch(u)
	return s, s.run(ctx)
}

// Solve meets every want or returns a *Failure. Any other error is the catalog's or the context's.
func Solve(ctx context.Context, catalog Catalog, problem Problem) (*Solution, error) {
	t, invalid := newTask(catalog, problem)
	if len(invalid) > 0 {
		return nil, invalid[sortedKeys(invalid)[0]]
	}
	s, err := t.try(ctx)
	switch {
	case s != nil && ranOut(err):
		return nil, s.gaveUp()
	case err != nil:
		return nil, err
	case s.refutation != nil:
		return nil, s.explain(ctx)
	}
	return s.solution(), nil
}

func ranOut(err error) bool {
	return errors.Is(err, errOutOfTime) || errors.Is(err, context.DeadlineExceeded)
}

// without returns the task with the wants of the failed packages left out.
func (t *task) without(failures map[string]*Failure) *task {
	rest := *t
	rest.leftOut = map[string]bool{}
	for name := range failures {
		rest.leftOut[name] = true
	}
	rest.Wants = slices.DeleteFunc(slices.Clone(t.Wants), func(w Want) bool { return rest.leftOut[w.Name] })
	return &rest
}

// SolveEach meets as many wants as it can, and returns a failure, by name, for each of the others.
// An installed package whose want is left out is in the solution as it runs.
// Of two wants that clash, the one that changes more gives way.
func SolveEach(ctx context.Context, catalog Catalog, problem Problem) (*Solution, map[string]*Failure, error) {
	t, failures := newTask(catalog, problem)
	var clashed []string
	for {
		s, err := t.without(failures).try(ctx)
		var lookup *lookupError
		switch {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case errors.As(err, &lookup) && !t.offline[lookup.root.name] && lookup.root.installed != nil && !lookup.root.seeksNewest():
			t.offline[lookup.root.name] = true
		case lookup != nil && lookup.root.want != nil:
			name := lookup.root.name
			t.offline[name] = true
			failures[name] = &Failure{Kind: Unavailable, Summary: lookup.Error(), Packages: []string{name}, Remedy: strings.Join(hint.Of(err), "; ")}
		case errors.Is(err, errOutOfTime):
			for _, p := range s.packages {
				if p.impact() > keepsInstalled {
					failures[p.name] = s.gaveUp()
				}
			}
			return Graph(t.Installed, t.ServedAPIs), failures, nil
		case err != nil:
			return nil, nil, err
		case s.refutation == nil:
			return t.readmit(ctx, s, failures, clashed).solution(), failures, nil
		default:
			failure := s.explain(ctx)
			loser := s.loser(failure)
			if loser == nil {
				return nil, nil, failure
			}
			failures[loser.name], clashed = failure, append(clashed, loser.name)
		}
	}
}

// impact is how much a want asks to change. Later values change more.
type impact int

const (
	notWanted impact = iota
	keepsInstalled
	seeksUpgrade
	replacesInstalled
	installsNew
)

func (p *pkg) impact() impact {
	switch {
	case p.want == nil:
		return notWanted
	case p.installed == nil:
		return installsNew
	case p.kept.empty() || !Admits(p.constraint(), p.installed.Version) || p.baseVariant() != cmp.Or(p.installed.Variant, DefaultVariant):
		return replacesInstalled
	case p.seeksNewest():
		return seeksUpgrade
	}
	return keepsInstalled
}

// loser picks the want that gives way: of those involved the one that changes most, then one that
// states a requirement rather than meets it, then the last by name.
func (s *search) loser(failure *Failure) *pkg {
	demands := map[*pkg]bool{}
	for _, n := range s.refutation.facts() {
		demands[n.fact.subject.pkg] = demands[n.fact.subject.pkg] || n.fact.kind >= factRequires
	}
	var loser *pkg
	for _, p := range s.packages {
		if p.want != nil && (loser == nil || cmp.Or(
			trueLast(slices.Contains(failure.Packages, p.name), slices.Contains(failure.Packages, loser.name)),
			cmp.Compare(p.impact(), loser.impact()), trueLast(demands[p], demands[loser])) >= 0) {
			loser = p
		}
	}
	return loser
}

// readmit takes back the wants that gave way only to others that were left out later.
func (t *task) readmit(ctx context.Context, best *search, failures map[string]*Failure, clashed []string) *search {
	slices.Sort(clashed)
	for again := len(clashed) > 1; again; {
		again = false
		for _, name := range clashed {
			if failures[name] == nil {
				continue
			}
			others := maps.Clone(failures)
			delete(others, name)
			if s, err := t.without(others).try(ctx); err == nil && s.refutation == nil {
				delete(failures, name)
				best, again = s, true
			}
		}
	}
	return best
}
