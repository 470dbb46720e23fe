package adopt

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

type numberTypes = map[string]api.NumberType

// numberTypesOf finds the types under which a component's chart gives the objects that run. A release's
// record does not say which of its numbers came from --set, and which from a file.
func (a Reader) numberTypesOf(ctx context.Context, target *intent.Target, component *api.Component, rel *release.Release, taken map[string]any) (numberTypes, error) {
	source := &target.Source.Spec
	onlyFluxFetches := component.Chart == nil && (source.SourceRef == nil || source.SourceRef.Kind != api.SourceOCIArtifact)
	if onlyFluxFetches || len(wholeNumbers(taken)) == 0 {
		return nil, nil
	}
	fetcher, err := a.Fetcher(ctx, target.Source)
	if err != nil {
		return nil, err
	}
	input := content.Input{Spec: release.Spec{Ref: rel.Ref, Package: target.Source.Name, Component: *component, Values: values.Merge(rel.Values, taken)}}
	if input.Chart, err = content.Chart(ctx, fetcher, source, source.Variant(target.Variant), component); err != nil {
		return nil, err
	}
	types := closestTypes(wholeNumbers(taken), func(types numberTypes) ([]string, bool) {
		typed := input
		typed.NumberTypes = types
		// The plan reports a chart that renders under no types at all.
		rendered, err := a.Releases.Render(ctx, &typed, content.Options{Current: &rel.Summary})
		if err != nil {
			return nil, false
		}
		return content.Differences(rel.Objects, rendered.Objects), true
	})
	return types, ctx.Err()
}

func wholeNumbers(table map[string]any) map[string]json.Number {
	numbers := map[string]json.Number{}
	for pointer, value := range values.Leaves(table) {
		number, _ := value.(json.Number)
		if _, err := number.Int64(); err == nil {
			numbers[pointer] = number
		}
	}
	return numbers
}

// closestTypes searches for the fewest types that leave the fewest differences. try returns the
// differences under some types, and false if the chart fails under them.
func closestTypes(numbers map[string]json.Number, try func(numberTypes) ([]string, bool)) numberTypes {
	floats, integers := numberTypes{}, numberTypes{}
	for pointer, number := range numbers {
		if integers[pointer] = api.NumberInt64; values.IsLarge(number) {
			floats[pointer] = api.NumberFloat64
		}
	}
	untyped, renders := try(nil)
	matters := func(types numberTypes) bool {
		differing, ok := try(types)
		return !ok || !slices.Equal(differing, untyped)
	}
	if renders && (len(untyped) == 0 || !matters(floats) && !matters(integers)) {
		return nil
	}
	distance := func(types numberTypes) int {
		if differing, ok := try(types); ok {
			return len(differing)
		}
		return math.MaxInt
	}
	// One number at a time finds no way out of two errors, so the search starts from either end.
	starts := []numberTypes{{}}
	if !renders {
		starts = []numberTypes{integers, {}}
	}
	for _, start := range starts {
		best, left := descend(numbers, start, distance)
		if left < math.MaxInt && !renders {
			// The numbers that came before the one that ended an error have not been judged.
			best, _ = descend(numbers, best, distance)
		}
		if left < math.MaxInt {
			return best
		}
	}
	return nil
}

// descend gives each number in turn the type that leaves the least distance, and no type where that does as well.
func descend(numbers map[string]json.Number, types numberTypes, distance func(numberTypes) int) (numberTypes, int) {
	least := distance(types)
	for _, pointer := range slices.Sorted(maps.Keys(numbers)) {
		for _, other := range []api.NumberType{"", api.NumberInt64, api.NumberFloat64} {
			if other == types[pointer] || other == api.NumberFloat64 && !values.IsLarge(numbers[pointer]) {
				continue
			}
			next := maps.Clone(types)
			if next[pointer] = other; other == "" {
				delete(next, pointer)
			}
			if d := distance(next); d < least || d == least && d < math.MaxInt && other == "" {
				types, least = next, d
			}
		}
	}
	return types, least
}
