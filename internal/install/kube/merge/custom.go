package merge

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// customMerge merges an object whose kind has no merge strategy, such as a custom resource. The
// library's JSON merge replaces lists whole, and passes large integers through floats.
type customMerge struct {
	// leavesUnchanged leaves a field alone if the chart has not changed it, as Helm does.
	leavesUnchanged bool
	// mergesEntries merges the entries of a list by their names.
	mergesEntries bool
	// inList is true inside a list that the chart has changed. Helm writes that whole, so what was removed from it comes back.
	inList bool
	// copiesLive records that a list in the patch holds something that was read from the live object.
	copiesLive bool
}

// customPatch returns a JSON merge patch, which is empty if there is nothing to change.
func customPatch(previous []*unstructured.Unstructured, desired, live *unstructured.Unstructured) map[string]any {
	m := &customMerge{leavesUnchanged: isWrittenBy(desired, live) && !object.IsCRD(desired), mergesEntries: !object.IsCRD(desired)}
	var earlier []any
	for _, obj := range previous {
		earlier = append(earlier, obj.Object)
	}
	merged := &unstructured.Unstructured{Object: m.fields(earlier, desired.Object, live.Object)}
	if finalizers := m.finalizers(previous, desired, live); !slices.Equal(finalizers, merged.GetFinalizers()) {
		merged = merged.DeepCopy()
		merged.SetFinalizers(finalizers)
		m.copiesLive = m.copiesLive || !slices.Equal(finalizers, live.GetFinalizers())
	}
	if merged = withMarks(merged, desired); m.copiesLive {
		return ifUnchanged(live, difference(live.Object, merged.Object))
	}
	return difference(live.Object, merged.Object)
}

// isWrittenBy reports whether a manifest's release has written the live object, which may have lost its marks
// since. Until it has, an earlier manifest says nothing about what the object holds.
func isWrittenBy(manifest, live *unstructured.Unstructured) bool {
	holder := release.HolderOf(live)
	return manifest.GetAnnotations()[release.AnnotationReleaseName] != "" && (holder == release.HolderOf(manifest) || holder.Name == "" && wasWritten(live))
}

// withMarks puts back the marks by which a release knows its objects, as Helm does at every write.
func withMarks(merged, desired *unstructured.Unstructured) *unstructured.Unstructured {
	for _, path := range [][]string{
		{"metadata", "labels", release.LabelManagedBy},
		{"metadata", "annotations", release.AnnotationReleaseName},
		{"metadata", "annotations", release.AnnotationReleaseNamespace},
	} {
		want, _, _ := unstructured.NestedString(desired.Object, path...)
		if have, _, _ := unstructured.NestedString(merged.Object, path...); want != "" && have != want {
			merged = merged.DeepCopy()
			// This fails only for malformed metadata, which the server reports.
			_ = unstructured.SetNestedField(merged.Object, want, path...)
		}
	}
	return merged
}

// fields merges a map. earlier has that map from each earlier manifest, or nil for one that lacked it.
func (m *customMerge) fields(earlier []any, desired, live map[string]any) map[string]any {
	merged := maps.Clone(live)
	for key, have := range live {
		wasSet := slices.ContainsFunc(fieldOf(earlier, key), func(was any) bool { return was != nil })
		if (wasSet || m.leavesUnchanged && changesNull(earlier, desired, key)) && desired[key] == nil && have != nil {
			delete(merged, key)
		}
	}
	for key, want := range desired {
		if want == nil {
			continue
		}
		if value := m.value(fieldOf(earlier, key), want, live[key]); value != nil {
			merged[key] = value
		}
	}
	return merged
}

// changesNull reports whether a manifest starts or stops mentioning a key. Helm takes that for a removal, even of a null.
func changesNull(earlier []any, desired map[string]any, key string) bool {
	_, mentioned := desired[key]
	return len(earlier) > 0 && !slices.ContainsFunc(earlier, func(parent any) bool {
		fields, _ := parent.(map[string]any)
		_, had := fields[key]
		return had == mentioned
	})
}

// value returns nil for a field that stays away.
func (m *customMerge) value(earlier []any, want, have any) any {
	wantFields, wantsMap := want.(map[string]any)
	if haveFields, hasMap := have.(map[string]any); wantsMap && hasMap {
		return m.fields(earlier, wantFields, haveFields)
	}
	changed := len(earlier) == 0 || slices.ContainsFunc(earlier, func(was any) bool { return !reflect.DeepEqual(was, want) })
	staysAway := m.leavesUnchanged && !m.inList
	if m.leavesUnchanged && !changed && (have != nil || staysAway) {
		return have
	}
	wasMap := slices.ContainsFunc(earlier, func(was any) bool { _, isMap := was.(map[string]any); return isMap })
	if wantsMap && wasMap && have == nil && staysAway {
		// Of a map that was removed, only the fields that the chart has changed are written.
		if written := m.fields(earlier, wantFields, map[string]any{}); len(written) > 0 {
			return written
		}
		return nil
	}
	entries, isList := want.([]any)
	if !isList || !m.mergesEntries {
		return want
	}
	merged, inList := slices.Clone(entries), m.inList
	m.inList = true
	for i, entry := range entries {
		name := nameOf(entry)
		if live := entryNamed(have, name); live != nil && entryNamed(want, name) != nil && !isAmbiguous(earlier, name) {
			var before []any
			for _, list := range earlier {
				before = append(before, entryNamed(list, name))
			}
			merged[i] = m.value(before, entry, live)
		}
	}
	m.inList = inList
	m.copiesLive = m.copiesLive || !reflect.DeepEqual(merged, want) && !reflect.DeepEqual(merged, have)
	return merged
}

func fieldOf(earlier []any, key string) []any {
	values := make([]any, len(earlier))
	for i, parent := range earlier {
		fields, _ := parent.(map[string]any)
		values[i] = fields[key]
	}
	return values
}

func nameOf(entry any) string {
	fields, _ := entry.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

func entriesNamed(list any, name string) []any {
	entries, _ := list.([]any)
	return slices.DeleteFunc(slices.Clone(entries), func(entry any) bool { return name == "" || nameOf(entry) != name })
}

// entryNamed returns nil unless exactly one entry of the list has the name.
func entryNamed(list any, name string) any {
	if found := entriesNamed(list, name); len(found) == 1 {
		return found[0]
	}
	return nil
}

func isAmbiguous(lists []any, name string) bool {
	return slices.ContainsFunc(lists, func(list any) bool { return len(entriesNamed(list, name)) > 1 })
}

// finalizers merges them as a set, as the server does for its own kinds.
func (m *customMerge) finalizers(previous []*unstructured.Unstructured, desired, live *unstructured.Unstructured) []string {
	wanted := desired.GetFinalizers()
	differs := func(obj *unstructured.Unstructured) bool { return !slices.Equal(obj.GetFinalizers(), wanted) }
	if m.leavesUnchanged && len(previous) > 0 && !slices.ContainsFunc(previous, differs) {
		return live.GetFinalizers()
	}
	merged := slices.DeleteFunc(live.GetFinalizers(), func(name string) bool {
		wasOurs := slices.ContainsFunc(previous, func(obj *unstructured.Unstructured) bool { return slices.Contains(obj.GetFinalizers(), name) })
		return wasOurs && !slices.Contains(wanted, name)
	})
	for _, name := range wanted {
		if !slices.Contains(merged, name) {
			merged = append(merged, name)
		}
	}
	return merged
}

// difference is the JSON merge patch that turns one map into another.
func difference(from, to map[string]any) map[string]any {
	patch := map[string]any{}
	for key := range from {
		if _, kept := to[key]; !kept {
			patch[key] = nil
		}
	}
	for key, want := range to {
		wantFields, wantsMap := want.(map[string]any)
		if haveFields, hasMap := from[key].(map[string]any); wantsMap && hasMap {
			if inner := difference(haveFields, wantFields); len(inner) > 0 {
				patch[key] = inner
			}
		} else if !reflect.DeepEqual(want, from[key]) {
			patch[key] = want
		}
	}
	return patch
}
