package drift

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// ignoredIn lists the JSON Pointers that may drift in an object, or reports that all of it may.
func ignoredIn(applied *unstructured.Unstructured, exceptions []api.DriftException) (pointers []string, whole bool) {
	for _, exception := range exceptions {
		if exception.Target.Matches(applied.GroupVersionKind(), applied) {
			pointers, whole = append(pointers, exception.Paths...), whole || len(exception.Paths) == 0
		}
	}
	return pointers, whole
}

// ignore changes a manifest so that writing it leaves the fields at the pointers as they are in the live object.
func ignore(desired, live *unstructured.Unstructured, pointers []string) {
	for _, pointer := range pointers {
		concede(desired.Object, live.Object, values.Steps(pointer), false)
	}
}

// concede drops a field from a manifest. Inside a list it takes the live value instead, since the list may be written whole.
func concede(desired, live any, steps []string, inList bool) {
	switch desired := desired.(type) {
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		value, exists := liveFields[steps[0]]
		switch {
		case len(steps) > 1:
			concede(desired[steps[0]], value, steps[1:], inList)
		case inList && exists:
			desired[steps[0]] = runtime.DeepCopyJSONValue(value)
		default:
			delete(desired, steps[0])
		}
	case []any:
		i, err := strconv.Atoi(steps[0])
		if err != nil || i < 0 || i >= len(desired) {
			return
		}
		switch entry := counterpart(desired, i, live); {
		case entry == nil:
		case len(steps) > 1:
			concede(desired[i], entry, steps[1:], true)
		default:
			desired[i] = runtime.DeepCopyJSONValue(entry)
		}
	}
}

// counterpart finds the live form of a list's entry: by its name if it has one, since a webhook may have put others before it.
func counterpart(desired []any, i int, live any) any {
	entries, _ := live.([]any)
	if named := byName(entries); named != nil && byName(desired) != nil {
		return named[desired[i].(map[string]any)["name"].(string)]
	}
	if i < len(entries) {
		return entries[i]
	}
	return nil
}
