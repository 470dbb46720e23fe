package oracle

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The fields that the server and its controllers fill in, and that cannot be alike in two namespaces.
var (
	assignedFields = [][]string{
		{"status"}, {"metadata", "uid"}, {"metadata", "resourceVersion"}, {"metadata", "creationTimestamp"}, {"metadata", "generation"}, {"metadata", "managedFields"},
		{"spec", "volumeName"}, {"spec", "clusterIPs"},
	}
	assignedAnnotations = []string{
		"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation", "pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller",
	}
)

// portable returns an object as it would be in another namespace, without what was assigned to it.
func portable(live *unstructured.Unstructured, namespace string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: rewrite(live.Object, func(text string) string {
		return strings.ReplaceAll(text, live.GetNamespace(), namespace)
	}).(map[string]any)}
	for _, path := range assignedFields {
		unstructured.RemoveNestedField(obj.Object, path...)
	}
	for _, annotation := range assignedAnnotations {
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", annotation)
	}
	// It must not matter whether a controller has added its annotation yet.
	if len(obj.GetAnnotations()) == 0 {
		obj.SetAnnotations(nil)
	}
	switch spec, _ := obj.Object["spec"].(map[string]any); obj.GetKind() {
	case serviceKind.name:
		if spec["clusterIP"] != "None" {
			delete(spec, "clusterIP")
		}
		for _, port := range entriesOf(spec["ports"]) {
			delete(fieldsOf(port), "nodePort")
		}
	case jobKind.name:
		delete(spec, "selector")
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			unstructured.RemoveNestedField(obj.Object, "metadata", "labels", label)
			unstructured.RemoveNestedField(spec, "template", "metadata", "labels", label)
		}
	}
	return obj
}

// rewrite copies a value, with a change to each of its strings.
func rewrite(value any, change func(string) string) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		entries := make([]any, len(value))
		for i, entry := range value {
			entries[i] = rewrite(entry, change)
		}
		return entries
	case map[string]any:
		fields := make(map[string]any, len(value))
		for name, field := range value {
			fields[name] = rewrite(field, change)
		}
		return fields
	}
	return value
}

const (
	randomPrefix = "random-"
	// An object's UID and its generated passwords are random, so all that can be compared is whether a step has changed them.
	kept, madeAnew = "(kept)", "(made anew)"
)

var (
	randomValue = regexp.MustCompile("^" + randomPrefix + "[A-Za-z]{8}$")
	uidPath     = []string{"metadata", "uid"}
)

// compared gives an object in the form that is compared. before is the same object before the step. Either may be nil.
func compared(live, before *unstructured.Unstructured) any {
	if live == nil {
		return nil
	}
	keptOrNew := func(path ...string) string {
		if before != nil && reflect.DeepEqual(at(live, path), at(before, path)) {
			return kept
		}
		return madeAnew
	}
	obj := portable(live, "NAMESPACE")
	fieldsOf(obj.Object["metadata"])["uid"] = keptOrNew(uidPath...)
	if address, _ := at(live, []string{"spec", "clusterIP"}).(string); address != "" && address != "None" {
		fieldsOf(obj.Object["spec"])["clusterIP"] = keptOrNew("spec", "clusterIP")
	}
	if data := fieldsOf(obj.Object["data"]); obj.GetKind() == secretKind.name {
		for name, value := range data {
			text, _ := base64.StdEncoding.DecodeString(fmt.Sprint(value))
			if data[name] = string(text); randomValue.Match(text) {
				data[name] = keptOrNew("data", name)
			}
		}
	}
	return obj.Object
}

// difference is a place at which the two sides' objects differ. With no path, only one side has the object.
type difference struct {
	key          key
	path         []string
	theirs, ours any
}

func (d difference) String() string {
	show := func(value any) string {
		if value == nil {
			return "nothing"
		}
		text, _ := json.Marshal(value) // It was read from JSON.
		return string(text)
	}
	return fmt.Sprintf("%s %s\n    helm:    %s\n    kubepkg: %s", d.key, strings.Join(d.path, "."), show(d.theirs), show(d.ours))
}

func (d difference) isAt(path ...string) bool { return slices.Equal(d.path, path) }

func (d difference) isBelow(path ...string) bool {
	return len(d.path) > len(path) && slices.Equal(d.path[:len(path)], path)
}

// onlyOurs reports whether kubepkg's side has an object that Helm's lacks.
func (d difference) onlyOurs() bool { return d.path == nil && d.theirs == nil }

// passage is a side before and after a step.
type passage struct{ before, after snapshot }

func (p passage) compared(k key) any { return compared(p.after.objects[k], p.before.objects[k]) }

func differences(theirs, ours passage) (found []difference) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(theirs.after.objects)), maps.Keys(ours.after.objects))
	slices.SortFunc(keys, func(a, b key) int { return cmp.Compare(a.String(), b.String()) })
	for _, k := range slices.Compact(keys) {
		found = append(found, difference{key: k, theirs: theirs.compared(k), ours: ours.compared(k)}.narrowed()...)
	}
	return found
}

// narrowed finds the deepest places at which two values differ. It goes into maps, and into lists whose entries have the same names.
func (d difference) narrowed() (found []difference) {
	if reflect.DeepEqual(d.theirs, d.ours) {
		return nil
	}
	var steps []string
	theirs, ours := fieldsOf(d.theirs), fieldsOf(d.ours)
	switch {
	case theirs != nil && ours != nil, d.path != nil && (theirs != nil && d.ours == nil || ours != nil && d.theirs == nil):
		steps = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(theirs)), maps.Keys(ours)))))
	case slices.Equal(namesOf(d.theirs), namesOf(d.ours)) && !isMergedByNumber(d.path):
		steps = namesOf(d.theirs)
	}
	for _, step := range steps {
		found = append(found, difference{d.key, append(slices.Clone(d.path), step), child(d.theirs, step), child(d.ours, step)}.narrowed()...)
	}
	if steps == nil {
		return []difference{d}
	}
	return found
}

func isMergedByNumber(path []string) bool { return len(path) > 0 && path[len(path)-1] == "ports" }

// namesOf lists the names of a list's entries, or returns nil unless each has its own.
func namesOf(list any) (names []string) {
	for _, entry := range entriesOf(list) {
		name, _ := fieldsOf(entry)["name"].(string)
		if name == "" || slices.Contains(names, name) {
			return nil
		}
		names = append(names, name)
	}
	return names
}

func fieldsOf(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

func entriesOf(value any) []any {
	entries, _ := value.([]any)
	return entries
}

// child is a map's field, or a list's first entry with that name.
func child(value any, step string) any {
	for _, entry := range entriesOf(value) {
		if fieldsOf(entry)["name"] == step {
			return entry
		}
	}
	return fieldsOf(value)[step]
}

// at returns nil if there is no such object or field.
func at(obj *unstructured.Unstructured, path []string) any {
	if obj == nil {
		return nil
	}
	var value any = obj.Object
	for _, step := range path {
		value = child(value, step)
	}
	return value
}
