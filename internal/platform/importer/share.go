package importer

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

// shareFields splits the forms that a package has in several environments into what is written once, and what each changes.
// An environment cannot take a field away, so one that some lack is written for the others.
func shareFields(forms []file.Package) (base file.Package, overlays []file.Package, err error) {
	fields := make([]map[string]json.RawMessage, len(forms))
	for i, form := range forms {
		form.Enabled = new(form.Enabled == nil || *form.Enabled)
		if err := viaJSON(form, &fields[i]); err != nil {
			return base, nil, err
		}
	}
	common := map[string]json.RawMessage{}
	for key := range fields[0] {
		counts := map[string]int{}
		for _, own := range fields {
			if counts[string(own[key])]++; counts[string(own[key])] > counts[string(common[key])] || common[key] == nil {
				common[key] = own[key]
			}
		}
		if counts[""] > 0 {
			delete(common, key)
		}
	}
	overlays = make([]file.Package, len(forms))
	for i, own := range fields {
		maps.DeleteFunc(own, func(key string, value json.RawMessage) bool { return bytes.Equal(value, common[key]) })
		if err := viaJSON(own, &overlays[i]); err != nil {
			return base, nil, err
		}
	}
	if err = viaJSON(common, &base); base.Enabled != nil && *base.Enabled {
		base.Enabled = nil
	}
	return base, overlays, err
}

func viaJSON[From, To any](from From, to *To) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// sharePrefix splits lists that an environment appends to.
func sharePrefix[T any](lists [][]T, same func(a, b T) bool) (common []T, rests [][]T) {
	common = lists[0]
	for _, list := range lists {
		n := 0
		for n < min(len(common), len(list)) && same(common[n], list[n]) {
			n++
		}
		common = common[:n:n]
	}
	for _, list := range lists {
		rests = append(rests, list[len(common):])
	}
	return common, rests
}

func sameLayer(a, b layer) bool { return a.path == b.path && api.EqualJSON(a.table, b.table) }

// shareValues is sharePrefix, and then looks inside what is left. Files stay as their authors wrote them, if that is all there is.
func shareValues(lists [][]layer) (common []layer, rests [][]layer) {
	common, rests = sharePrefix(lists, sameLayer)
	if !slices.ContainsFunc(slices.Concat(rests...), func(l layer) bool { return l.text == nil }) {
		return common, rests
	}
	merged := make([]map[string]any, len(rests))
	for i, rest := range rests {
		merged[i] = mergeLayers(rest)
	}
	shared := merged[0]
	for _, table := range merged {
		shared = intersection(shared, table)
	}
	for i, table := range merged {
		rests[i] = []layer{{table: difference(table, shared)}}
	}
	return append(common, layer{table: shared}), rests
}

func mergeLayers(layers []layer) map[string]any {
	merged := map[string]any{}
	for _, l := range layers {
		values.MergeInto(merged, l.table)
	}
	return merged
}

func intersection(one, other map[string]any) map[string]any {
	both := map[string]any{}
	for key, value := range one {
		inner, _ := value.(map[string]any)
		otherInner, _ := other[key].(map[string]any)
		if theirs, has := other[key]; has && api.EqualJSON(value, theirs) {
			both[key] = value
		} else if shared := intersection(inner, otherInner); len(shared) > 0 {
			both[key] = shared
		}
	}
	return both
}

// difference is what must be laid over lower to give a table, which has all of lower's keys.
func difference(table, lower map[string]any) map[string]any {
	rest := map[string]any{}
	for key, value := range table {
		inner, isMap := value.(map[string]any)
		lowerInner, lowerIsMap := lower[key].(map[string]any)
		switch theirs, has := lower[key]; {
		case has && api.EqualJSON(value, theirs):
		case isMap && lowerIsMap:
			rest[key] = difference(inner, lowerInner)
		default:
			rest[key] = value
		}
	}
	return rest
}

// sharePolicy moves what all packages say alike into the defaults.
func sharePolicy(packages map[string]file.Package) (defaults file.Policy) {
	all := slices.Collect(maps.Values(packages))
	if len(all) < 3 || slices.ContainsFunc(all, func(p file.Package) bool { return !api.EqualJSON(p.Policy, all[0].Policy) }) {
		return defaults
	}
	for name, p := range packages {
		defaults, p.Policy = p.Policy, file.Policy{}
		packages[name] = p
	}
	return defaults
}
