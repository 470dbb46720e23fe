package oracle

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// These exceptions are about the fields of an object that both sides have.

// mergeKeys are the fields by which a strategic merge tells the entries of the charts' lists apart.
var mergeKeys = map[string][]string{"env": {"name"}, "ports": {"port", "containerPort"}}

func repeatsKey(field string, list any) bool {
	var seen []string
	for _, entry := range entriesOf(list) {
		for _, mergeKey := range mergeKeys[field] {
			if value, has := fieldsOf(entry)[mergeKey]; has {
				seen = append(seen, fmt.Sprint(value))
			}
		}
	}
	return len(slices.Compact(slices.Sorted(slices.Values(seen)))) < len(seen)
}

// hasRepeatedKey looks at any depth.
func hasRepeatedKey(value any) bool {
	for name, field := range fieldsOf(value) {
		if repeatsKey(name, field) || hasRepeatedKey(field) {
			return true
		}
	}
	return slices.ContainsFunc(entriesOf(value), hasRepeatedKey)
}

// forms are an object as it was, and as the earlier revisions and the new one have it.
func (t *turn) forms(k key) []*unstructured.Unstructured {
	return append(t.earlier().manifests(k), t.ours.before.objects[k], t.wanted(k))
}

// keepsRepeatedKeys wants the chart's entries in the chart's order, and no other but those that were there and are no revision's.
func keepsRepeatedKeys(t *turn, d difference) bool {
	depth := slices.IndexFunc(d.path, func(step string) bool { return mergeKeys[step] != nil })
	if depth < 0 {
		return false
	}
	list, after := d.path[:depth+1], t.ours.after.objects[d.key]
	if !slices.ContainsFunc(append(t.forms(d.key), after), func(obj *unstructured.Unstructured) bool { return repeatsKey(list[depth], at(obj, list)) }) {
		return false
	}
	ours := slices.DeleteFunc(slices.Clone(entriesOf(at(after, list))), func(entry any) bool {
		hasIt := func(obj *unstructured.Unstructured) bool {
			return slices.ContainsFunc(entriesOf(at(obj, list)), func(other any) bool { return covers(entry, other) })
		}
		return hasIt(t.ours.before.objects[d.key]) && !slices.ContainsFunc(append(t.earlier().manifests(d.key), t.wanted(d.key)), hasIt)
	})
	return slices.EqualFunc(ours, entriesOf(at(t.wanted(d.key), list)), covers)
}

func patchesRepeatedKeys(t *turn) bool {
	for k, manifest := range t.theirs.after.records.newest().objects {
		// Helm passes only since its patch has lost the change.
		if hasRepeatedKey(manifest.Object) && t.theirs.left(k, "spec") && t.ours.wroteNothing() && t.ours.says("/"+k.name+": spec.template: field is immutable") {
			return t.theirs.succeeded()
		}
	}
	for k := range t.ours.after.records.newest().objects {
		repeats := slices.ContainsFunc(t.forms(k), func(obj *unstructured.Unstructured) bool { return hasRepeatedKey(at(obj, nil)) })
		if repeats && t.theirs.says("failed to create patch", `cannot patch "`+k.name+`"`) {
			return t.wentOn()
		}
	}
	return false
}

func keepsReplicas(t *turn, d difference) bool {
	if !d.isAt("spec", "replicas") || !t.ours.left(d.key, d.path...) {
		return false
	}
	scaled := slices.ContainsFunc(t.ours.before.objects[d.key].GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == autoscaler })
	return scaled || t.ours.after.objects[key{scalerKind.name, d.key.name}] != nil
}

func keepsFieldsInEntries(t *turn, d difference) bool {
	if d.key.kind != widgetKind.name || !d.isBelow("spec", "parts") || d.theirs != nil || !t.ours.left(d.key, d.path...) {
		return false
	}
	return !slices.ContainsFunc(append(t.earlier().manifests(d.key), t.wanted(d.key)), func(obj *unstructured.Unstructured) bool { return at(obj, d.path) != nil })
}

func keepsFilledBlank(t *turn, d difference) bool {
	if !slices.Contains(keyed, d.key.kind) || !d.isBelow("data") || !t.ours.left(d.key, d.path...) {
		return false
	}
	value, rendered := fieldsOf(at(t.wanted(d.key), []string{"data"}))[d.path[1]]
	return rendered && (value == nil || value == "")
}

func keepsOthersKeys(t *turn, d difference) bool {
	if !slices.Contains(keyed, d.key.kind) || !d.isBelow("data") || d.theirs != nil || !t.ours.left(d.key, d.path...) {
		return false
	}
	manifest := t.ours.after.records.newest().objects[d.key]
	wasInData := slices.ContainsFunc(t.earlier().manifests(d.key), func(obj *unstructured.Unstructured) bool { return at(obj, d.path) != nil })
	return manifest != nil && manifest.Object["data"] == nil && !wasInData
}

func keepsDigits(_ *turn, d difference) bool {
	theirs, _ := d.theirs.(string)
	number, err := strconv.ParseFloat(theirs, 64)
	return err == nil && strings.Contains(theirs, "e+") && d.ours == strconv.FormatFloat(number, 'f', -1, 64)
}

// countsFailedRevisions covers what the revisions in effect disagree on, of which Helm looks at only one.
func countsFailedRevisions(t *turn, d difference) bool {
	earlier := t.earlier()
	if len(earlier) == 0 || earlier.lastGood() == len(earlier)-1 {
		return false
	}
	manifests, wanted := earlier.manifests(d.key), t.wanted(d.key)
	if d.path == nil {
		return d.ours == nil && len(manifests) > 0 && (wanted == nil || t.verb == remove)
	}
	// A default of the server depends on the fields beside it.
	path := d.path
	if !slices.ContainsFunc(append(manifests, wanted), func(obj *unstructured.Unstructured) bool { return at(asCompared(obj), d.path) != nil }) {
		path = defaultedBy(d)
	}
	disagrees := func(obj *unstructured.Unstructured) bool {
		return !reflect.DeepEqual(at(asCompared(obj), path), at(wanted, path))
	}
	if wanted == nil || !slices.ContainsFunc(manifests, disagrees) {
		return false
	}
	return covers(d.ours, at(wanted, d.path)) || d.key.kind == widgetKind.name && t.ours.left(d.key, d.path...)
}

// leavesWhatNeverChanged covers a field that Helm's rollback removes only since the failed revision mentions it and its target does not, or the reverse.
func leavesWhatNeverChanged(t *turn, d difference) bool {
	if d.path == nil || d.theirs != nil || !t.ours.left(d.key, d.path...) {
		return false
	}
	mentions := func(obj *unstructured.Unstructured) bool {
		_, has := fieldsOf(at(asCompared(obj), d.path[:len(d.path)-1]))[d.path[len(d.path)-1]]
		return has
	}
	earlier, target := t.earlier(), t.ours.after.records.newest().objects[d.key]
	return slices.ContainsFunc(earlier[earlier.lastGood()+1:].manifests(d.key), func(failed *unstructured.Unstructured) bool { return mentions(failed) != mentions(target) })
}

// defaultedBy is the field of a manifest that makes the server fill in the one at a difference.
func defaultedBy(d difference) []string {
	if d.key.kind == serviceKind.name {
		return []string{"spec", "type"}
	}
	if d.isBelow("spec", "strategy") || d.isBelow("spec", "updateStrategy") {
		return d.path[:2]
	}
	return d.path
}

// mendsFailedRevision covers a step that Helm fails because of a field which a failed revision has left behind.
func mendsFailedRevision(t *turn) bool {
	earlier := t.earlier()
	failed := earlier[earlier.lastGood()+1:]
	if t.theirs.says("deadline") && hadCrashingPod(failed, "") {
		return t.wentOn()
	}
	for k := range t.ours.after.records.newest().objects {
		if t.theirs.says(`cannot patch "`+k.name+`"`) && len(failed.manifests(k)) > 0 {
			return t.wentOn()
		}
	}
	return false
}
