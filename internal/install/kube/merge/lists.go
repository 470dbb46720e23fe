package merge

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// secondKey is a field that tells apart the entries that share a merge key.
type secondKey struct{ field, defaultValue string }

// secondKeys has, by merge key, the lists in which the server admits one entry for each identity.
var secondKeys = map[string]secondKey{
	"port":          {"protocol", "TCP"},
	"containerPort": {"protocol", "TCP"},
	"topologyKey":   {field: "whenUnsatisfiable"},
	"mountPath":     {},
	"devicePath":    {},
}

// fields is a JSON object: a whole document, or one level of it.
type fields = map[string]any

// sides has one place of an object as each side of a merge has it.
type sides[T any] struct {
	live, desired T
	previous      []T
}

func (s sides[T]) manifests() []T { return append([]T{s.desired}, s.previous...) }
func (s sides[T]) all() []T       { return append(s.manifests(), s.live) }

func mapSides[T, U any](s sides[T], convert func(T) U) sides[U] {
	result := sides[U]{live: convert(s.live), desired: convert(s.desired)}
	for _, side := range s.previous {
		result.previous = append(result.previous, convert(side))
	}
	return result
}

// aliases maps each stand-in for a merge key to the value that it replaces.
//
// A strategic merge takes the entries of a list that share a merge key, such as TCP 443 and UDP 443, for
// one entry. Under distinct keys they merge as any others do.
type aliases map[string]any

// disguise replaces shared merge keys with aliases, in place and at any depth. Entries of different sides
// get the same alias if they stand for each other.
func (a aliases) disguise(level sides[fields], strategy strategicpatch.LookupPatchMeta) {
	seen := map[string]bool{}
	for _, manifest := range level.manifests() {
		for name, value := range manifest {
			if seen[name] || value == nil {
				continue
			}
			seen[name] = true
			switch value.(type) {
			case fields:
				if inner, _, err := strategy.LookupPatchMetadataForStruct(name); err == nil {
					a.disguise(mapSides(level, func(parent fields) fields { child, _ := parent[name].(fields); return child }), inner)
				}
			case []any:
				if inner, meta, err := strategy.LookupPatchMetadataForSlice(name); err == nil && meta.GetPatchMergeKey() != "" {
					a.disguiseList(mapSides(level, func(parent fields) []fields { return entriesOf(parent[name]) }), meta.GetPatchMergeKey(), inner)
				}
			}
		}
	}
}

func (a aliases) disguiseList(list sides[[]fields], key string, strategy strategicpatch.LookupPatchMeta) {
	for _, group := range groupsOf(list, key) {
		if needsAliases(group, key) {
			a.assign(group, key)
		}
	}
	for _, group := range groupsOf(list, key) {
		if len(group.live) == 0 {
			// There is nothing to remove from an entry that is added, and the library would copy its directives into it.
			for _, entry := range slices.Concat(group.previous...) {
				maps.DeleteFunc(entry, func(name string, _ any) bool { return name != key })
			}
		}
		a.disguise(mapSides(group, func(entries []fields) fields { return append(entries, nil)[0] }), strategy)
	}
}

func entriesOf(list any) (entries []fields) {
	items, _ := list.([]any)
	for _, item := range items {
		if entry, isMap := item.(fields); isMap {
			entries = append(entries, entry)
		}
	}
	return entries
}

// groupsOf splits a list by the values of its merge key.
func groupsOf(list sides[[]fields], key string) []sides[[]fields] {
	values := map[string]bool{}
	indexed := mapSides(list, func(entries []fields) map[string][]fields {
		index := map[string][]fields{}
		for _, entry := range entries {
			value := textOf(entry[key])
			index[value], values[value] = append(index[value], entry), true
		}
		return index
	})
	var groups []sides[[]fields]
	for _, value := range slices.Sorted(maps.Keys(values)) {
		groups = append(groups, mapSides(indexed, func(index map[string][]fields) []fields { return index[value] }))
	}
	return groups
}

func textOf(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func needsAliases(group sides[[]fields], key string) bool {
	// The server drops a blank key, and the library refuses an entry without one.
	isAmbiguous := func(entries []fields) bool { return len(entries) > 1 || len(entries) == 1 && isBlank(entries[0][key]) }
	if slices.ContainsFunc(group.all(), isAmbiguous) {
		return true
	}
	// The chart may have TCP 443 where someone else has put UDP 443. Only an earlier manifest can tell that from an edit.
	entries, second := slices.Concat(group.all()...), secondKeys[key]
	return len(group.previous) > 0 && slices.ContainsFunc(entries, func(entry fields) bool { return second.of(entry) != second.of(entries[0]) })
}

func (k secondKey) of(entry fields) string { return cmp.Or(textOf(entry[k.field]), k.defaultValue) }

// assign gives aliases to the entries that share one value of a merge key.
func (a aliases) assign(group sides[[]fields], key string) {
	second, unique := secondKeys[key]
	entries := slices.Concat(group.all()...)
	if second.defaultValue != "" {
		for _, entry := range entries {
			entry[second.field] = second.of(entry)
		}
	}
	p := &pairing{key: key, live: group.live, written: make([]bool, len(group.live))}
	var partners []int
	for _, manifest := range group.previous {
		found := p.partners(manifest, true)
		for _, j := range found {
			if j >= 0 {
				p.written[j] = true
			}
		}
		partners = append(partners, found...)
	}
	// What the earlier manifests do not account for is someone else's, and stays if there is room for both.
	partners = append(p.partners(group.desired, unique || len(partners) == 0), partners...)

	newAlias := func(entry fields) string {
		alias := fmt.Sprintf("\x00%d", len(a))
		a[alias] = entry[key]
		return alias
	}
	for _, entry := range group.live {
		entry[key] = newAlias(entry)
	}
	for i, j := range partners {
		if j >= 0 {
			entries[i][key] = group.live[j][key]
		} else {
			entries[i][key] = newAlias(entries[i])
		}
	}
}

// reveal puts the merge keys back, in place.
func (a aliases) reveal(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			a.reveal(item)
		}
	case fields:
		for name, value := range node {
			alias, _ := value.(string)
			switch original, aliased := a[alias]; {
			case !aliased:
				a.reveal(value)
			case original == nil:
				delete(node, name)
			default:
				node[name] = original
			}
		}
	}
}

// pairing finds the live entries that a manifest's entries stand for.
type pairing struct {
	key  string
	live []fields
	// written marks the live entries that an earlier manifest accounts for.
	written []bool
}

// partners gives each entry the index of a live one, or -1. The most alike are paired first.
func (p *pairing) partners(entries []fields, mayTakeOthers bool) []int {
	type pair struct {
		entry, live int
		likeness    []int
	}
	var pairs []pair
	for i, entry := range entries {
		for j, live := range p.live {
			same, sameIdentity := holds(live, entry), secondKeys[p.key].of(entry) == secondKeys[p.key].of(live)
			// A Service's ports need distinct names, a blank one included.
			sameName := textOf(entry["name"]) == textOf(live["name"]) && (p.key == "port" || !isBlank(entry["name"]))
			if same || p.written[j] || mayTakeOthers && (sameIdentity || sameName) {
				pairs = append(pairs, pair{i, j, []int{rank(same), rank(sameIdentity), rank(p.written[j]), -distance(entry, live)}})
			}
		}
	}
	slices.SortStableFunc(pairs, func(x, y pair) int { return slices.Compare(y.likeness, x.likeness) })
	partners := slices.Repeat([]int{-1}, len(entries))
	for _, pair := range pairs {
		if partners[pair.entry] < 0 && !slices.Contains(partners, pair.live) {
			partners[pair.entry] = pair.live
		}
	}
	return partners
}

func rank(better bool) int {
	if better {
		return 1
	}
	return 0
}

// holds reports whether live has all that want sets. It may have more, such as defaults.
func holds(live, want any) bool {
	wanted, isMap := want.(fields)
	if !isMap {
		return isZero(want) && live == nil || reflect.DeepEqual(live, want)
	}
	have, _ := live.(fields)
	for name, value := range wanted {
		if !holds(have[name], value) {
			return false
		}
	}
	return true
}

// isZero reports whether the server may leave a value out when it stores it.
func isZero(value any) bool { return value == nil || reflect.ValueOf(value).IsZero() }

// distance counts the fields in which two entries differ.
func distance(x, y fields) (count int) {
	either := maps.Clone(x)
	maps.Copy(either, y)
	for name := range either {
		if !holds(y[name], x[name]) {
			count++
		}
	}
	return count
}
