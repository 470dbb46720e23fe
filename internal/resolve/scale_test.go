package resolve_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

func simple(name, version string, requires ...resolve.Requirement) resolve.Candidate {
	return resolve.Candidate{Name: name, Version: version, Digest: version, Variants: []resolve.Variant{{Name: "default", Requires: requires}}}
}

// Blind backtracking would try 10^30 combinations here, and so run into the deadline.
func TestUnrelatedChoicesAreNotRetried(t *testing.T) {
	var offered catalog
	problem := resolve.Problem{Wants: []resolve.Want{{Name: "x"}, {Name: "y"}}}
	for p := range 30 {
		problem.Wants = append(problem.Wants, resolve.Want{Name: fmt.Sprint("p", p)})
	}
	for v := range 10 {
		version := fmt.Sprintf("1.%d.0", v)
		for _, want := range problem.Wants[2:] {
			offered = append(offered, simple(want.Name, version))
		}
		offered = append(offered, simple("z", version), simple("z", fmt.Sprintf("2.%d.0", v)),
			simple("x", version, resolve.Requirement{Package: "z", Version: version}),
			simple("y", version, resolve.Requirement{Package: "z", Version: fmt.Sprintf("2.%d.0", v)}))
	}
	_, err := resolve.Solve(t.Context(), offered, problem)
	var failure *resolve.Failure
	if !errors.As(err, &failure) || !slices.Equal(failure.Packages, []string{"x", "y", "z"}) || len(failure.Reasons) > 4 {
		t.Errorf("got %v", err)
	}
}

// pigeons asks for more packages than there are CRDs for them to own, which no learning shortens.
func pigeons(count int) (offered catalog, problem resolve.Problem) {
	for p := range count {
		name := fmt.Sprint("p", p)
		problem.Wants = append(problem.Wants, resolve.Want{Name: name})
		for hole := range count - 1 {
			c := simple(name, fmt.Sprintf("%d.0.0", hole+1))
			c.CRDs = []string{fmt.Sprint("hole", hole)}
			offered = append(offered, c)
		}
	}
	return offered, problem
}

func TestAHardProblemStopsAtItsDeadline(t *testing.T) {
	offered, problem := pigeons(30)
	problem.Patience = 50 * time.Millisecond
	var failure *resolve.Failure
	if _, err := resolve.Solve(t.Context(), offered, problem); !errors.As(err, &failure) || failure.Kind != resolve.Deadline {
		t.Errorf("got %v", err)
	}
	if _, failures, err := resolve.SolveEach(t.Context(), offered, problem); err != nil || len(failures) != 30 {
		t.Errorf("got %v, %v", failures, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := resolve.Solve(ctx, offered, problem); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestALongProofIsCutShort(t *testing.T) {
	offered, problem := pigeons(6)
	var failure *resolve.Failure
	if _, err := resolve.Solve(t.Context(), offered, problem); !errors.As(err, &failure) || failure.Kind != resolve.CRDConflict || len(failure.Reasons) > 11 {
		t.Errorf("got %v", err)
	}
}

// indexed is a catalog that answers at once.
type indexed struct {
	catalog
	byName map[string][]resolve.Candidate
}

func (c indexed) Versions(_ context.Context, name, _ string) (resolve.Offer, error) {
	return resolve.Offer{Candidates: c.byName[name]}, nil
}

func BenchmarkLargeCatalog(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	offered, problem := indexed{byName: map[string][]resolve.Candidate{}}, resolve.Problem{}
	for p := range 2000 {
		name, needs := fmt.Sprint("p", p), random.Perm(p)[:min(p, random.IntN(5))]
		for v := 49; v >= 0; v-- {
			major := v/10 + 1
			var requires []resolve.Requirement
			for _, need := range needs {
				// Some lag behind, so that the newest of everything is no solution.
				low := max(1, major-2)
				requires = append(requires, resolve.Requirement{Package: fmt.Sprint("p", need), Version: fmt.Sprintf(">=%d <%d", low, max(low+1, major+min(1, random.IntN(7))))})
			}
			offered.byName[name] = append(offered.byName[name], simple(name, fmt.Sprintf("%d.%d.0", major, v%10), requires...))
		}
		if p%33 == 0 {
			problem.Wants = append(problem.Wants, resolve.Want{Name: name})
		}
	}
	for b.Loop() {
		if _, err := resolve.Solve(b.Context(), offered, problem); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkEachOfManyFails is an operator whose Packages all wait for one that nobody asked for.
func BenchmarkEachOfManyFails(b *testing.B) {
	offered := indexed{byName: map[string][]resolve.Candidate{"p0": {simple("p0", "1.0.0")}}}
	problem := resolve.Problem{NoNew: true}
	for p := 1; p <= 500; p++ {
		name := fmt.Sprint("p", p)
		offered.byName[name] = []resolve.Candidate{simple(name, "1.0.0", resolve.Requirement{Package: fmt.Sprint("p", p/2)})}
		problem.Wants = append(problem.Wants, resolve.Want{Name: name})
	}
	for b.Loop() {
		if _, failures, err := resolve.SolveEach(b.Context(), offered, problem); err != nil || len(failures) != 500 {
			b.Fatal(len(failures), err)
		}
	}
}
