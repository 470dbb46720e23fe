package resolve_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

var (
	cases     = flag.Uint64("cases", 3000, "how many random universes to check against the oracle")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first of them")
)

func TestAgreesWithTheOracle(t *testing.T) {
	const shards = 4
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			for n := shard; n < *cases; n += shards {
				checkSeed(t, *firstSeed+n)
			}
		})
	}
}

func FuzzSolve(f *testing.F) {
	f.Add(uint64(1))
	f.Fuzz(checkSeed)
}

func checkSeed(t *testing.T, seed uint64) {
	offered, problem := randomCase(seed)
	solution, err := resolve.Solve(t.Context(), offered, problem)
	fault := judge(newOracle(offered, problem), solution, err)
	if fault == "" {
		offered, problem := reorderedCase(seed)
		if again := describe(resolve.Solve(t.Context(), offered, problem)); again != describe(solution, err) {
			fault = "another order of the input gives\n" + again
		}
	}
	if fault == "" {
		fault = judgeEach(t.Context(), offered, problem, err == nil)
	}
	if fault != "" {
		input, _ := json.Marshal([]any{offered, problem})
		t.Fatalf("-first-seed %d -cases 1: %s\nthe solver said\n%s\n%s", seed, fault, describe(solution, err), input)
	}
}

// judge returns what is wrong with the solver's answer, or "".
func judge(o *oracle, solution *resolve.Solution, err error) string {
	all := o.solutions()
	var failure *resolve.Failure
	switch {
	case err != nil && len(all) > 0:
		return "there is a solution: " + all[0].String()
	case errors.As(err, &failure) && failure.Remedy != "" && len(failure.Packages) > 0 && !strings.Contains(describe(nil, err), "%!"):
		return ""
	case err != nil:
		return "the failure is not well formed"
	}
	w := world{}
	for _, choice := range solution.Choices {
		i := slices.IndexFunc(o.forms[choice.Name], func(f *form) bool { return f.Digest == choice.Digest && f.variant == choice.Variant })
		if i < 0 {
			return choice.Name + " is not allowed"
		}
		if slices.ContainsFunc(choice.After, func(name string) bool { return w[name] == nil }) {
			return choice.Name + " comes too early"
		}
		f := o.forms[choice.Name][i]
		w[choice.Name] = f
		for i, r := range f.requires {
			if !f.forgiven[i] && !f.unordered[i] && !o.served[r.Capability] && !f.offers(r.Capability) &&
				!slices.ContainsFunc(o.meeters(w, r), func(name string) bool { return slices.Contains(choice.Needs, name) }) {
				return fmt.Sprintf("%s does not wait for %s", choice.Name, r)
			}
		}
	}
	if !slices.ContainsFunc(all, func(other world) bool { return other.String() == w.String() }) {
		return "the solution is not valid"
	}
	regret := o.regret(w)
	for _, other := range all {
		if order := slices.Compare(o.regret(other), regret); order < 0 || order == 0 && o.improvesOne(other, w) {
			return "this one is better: " + other.String()
		}
	}
	return ""
}

// improvesOne reports whether a is b with a newer version of one package that provides no less.
func (o *oracle) improvesOne(a, b world) bool {
	for name, f := range a {
		if g := b[name]; g != nil && o.better(f, g) && f.variant == g.variant && a.with(name, g).String() == b.String() {
			return !slices.ContainsFunc(g.Provides, func(capability string) bool { return !f.offers(capability) })
		}
	}
	return false
}

func (w world) String() string {
	var words []string
	for name, f := range w {
		words = append(words, name+"="+f.Digest+"/"+f.variant)
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

// judgeEach checks that SolveEach always has an answer, and leaves out wants only if it must.
func judgeEach(ctx context.Context, offered catalog, problem resolve.Problem, solvable bool) string {
	solution, failures, err := resolve.SolveEach(ctx, offered, problem)
	if err != nil || solvable != (len(failures) == 0) {
		return fmt.Sprintf("SolveEach gives %v, %v", failures, err)
	}
	for _, in := range problem.Installed {
		if choice, ok := solution.Choice(in.Name); !ok || failures[in.Name] != nil && (choice.Digest != in.Digest || choice.Variant != in.Variant) {
			return "SolveEach does not leave " + in.Name + " as it runs"
		}
	}
	return ""
}

func describe(solution *resolve.Solution, err error) string {
	var failure *resolve.Failure
	if errors.As(err, &failure) {
		return fmt.Sprintf("%s: %v\nhint: %s\n", failure.Kind, failure, failure.Hint())
	} else if err != nil {
		return err.Error() + "\n"
	}
	var text strings.Builder
	for _, c := range solution.Choices {
		text.WriteString(strings.TrimSpace(c.Name + " " + c.Version))
		note := func(label, value string) {
			if value != "" && value != "0" && value != resolve.DefaultVariant {
				fmt.Fprintf(&text, " %s=%s", label, value)
			}
		}
		note("build", fmt.Sprint(c.Build))
		note("variant", c.Variant)
		note("constraint", c.Constraint)
		note("after", strings.Join(c.After, ","))
		note("alternatives", strings.Join(c.Alternatives, ","))
		note("values", string(c.Passed["main"]))
		note("\n  held back", c.HeldBack)
		note("\n  broken", c.Broken)
		text.WriteString("\n")
	}
	for _, warning := range solution.Warnings {
		text.WriteString("warning: " + warning + "\n")
	}
	return strings.ReplaceAll(text.String(), " \n", "\n")
}
