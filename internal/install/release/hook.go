package release

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// AnnotationHook lists the events at which Helm runs an object as a hook.
const AnnotationHook = "helm.sh/hook"

// Hook is one object of a chart's hook.
type Hook struct {
	Object *unstructured.Unstructured
	// Events are Helm's, such as pre-delete.
	Events []string
}

// HookRun is a hook at one event.
type HookRun struct {
	Object *unstructured.Unstructured
	Event  string
}

// The operations that have hooks, as their events spell them.
const (
	OnInstall  = "install"
	OnUpgrade  = "upgrade"
	OnRollback = "rollback"
	OnDelete   = "delete"
)

// RunsOn reports whether the hook runs before or after an operation.
func (h Hook) RunsOn(operation string) bool { return len(HooksOn(operation, []Hook{h})) > 0 }

// HooksOn lists the hooks that run before an operation, and then those that run after it.
func HooksOn(operation string, hooks []Hook) []HookRun {
	var runs []HookRun
	for _, event := range []string{"pre-" + operation, "post-" + operation} {
		for _, hook := range hooks {
			if slices.Contains(hook.Events, event) {
				runs = append(runs, HookRun{Object: hook.Object, Event: event})
			}
		}
	}
	return runs
}

// IsForeignToHook reports whether live, which has the name of a hook's object, is someone else's. Helm
// puts no owner on a hook, so an object counts as an earlier run of it if it carries a hook's annotation.
// The items of a List have none, and cannot be told apart.
func IsForeignToHook(hook, live *unstructured.Unstructured) bool {
	return HolderOf(live) == Ref{} && IsHook(hook) && !IsHook(live)
}

// IsHook reports whether obj carries a hook's annotation.
func IsHook(obj *unstructured.Unstructured) bool { return obj.GetAnnotations()[AnnotationHook] != "" }

// HookLeaves reports whether a hook leaves live, which has the name of its object, as it is. Helm would
// make data anew. The release's own namespace only gets the hook's labels.
func HookLeaves(of Ref, live *unstructured.Unstructured) bool {
	return object.IsData(live) && object.KeyOf(live) != object.NamespaceKey(of.Namespace)
}

// CheckHook refuses a hook of a release that would overwrite or delete live, if that is someone else's.
func CheckHook(of Ref, hook, live *unstructured.Unstructured) error {
	const switchOff = "rename the hook or switch it off through the chart's values"
	switch holder := HolderOf(live); {
	case object.IsData(live), holder == of:
		return nil
	case holder != Ref{}:
		return hint.With(fmt.Errorf("%s belongs to the Helm release %s, and a hook of the chart would replace it", object.KeyOf(live), holder), switchOff)
	case IsForeignToHook(hook, live):
		return hint.With(fmt.Errorf("%s exists and is not managed by kubepkg, and a hook of the chart would replace it", object.KeyOf(live)),
			"%s; if the object is the hook's own and may be lost, annotate it with %s=%s", switchOff, AnnotationHook, hook.GetAnnotations()[AnnotationHook])
	}
	return nil
}

// LeftHook is an object that an earlier run of a hook has left, when the hook is about to run again.
type LeftHook struct {
	Live *unstructured.Unstructured
	// Afresh says that the hook's delete policy asks for a new object.
	Afresh bool
	// Same says that it is what the hook would make now.
	Same bool
	// Overwritable says that a killed run may have left it, or that replacing was asked for.
	Overwritable bool
}

// Goes reports whether the object is deleted first. If not, the hook is written over it. Without a policy
// Helm fails here, so only what has ended is deleted unasked, and nothing is changed.
func (h LeftHook) Goes() (bool, error) {
	switch {
	case h.Afresh, object.HasEnded(h.Live):
		return true, nil
	case h.Overwritable:
		return object.RunsOnce(h.Live), nil
	case h.Same:
		return false, nil
	}
	return false, &LeftHookError{Object: object.KeyOf(h.Live)}
}

// LeftHookError refuses to overwrite what an earlier run of a hook has left.
type LeftHookError struct{ Object object.Key }

func (e *LeftHookError) Error() string {
	return e.Object.String() + " is left from an earlier run and differs, and the hook's delete policy lacks before-hook-creation"
}

// Hint names the way on.
func (e *LeftHookError) Hint() string {
	return "delete it, or let an install, an upgrade or a rollback overwrite it with --replace"
}

// ObjectsOf lists the objects of hooks.
func ObjectsOf(lists ...[]Hook) (objects []*unstructured.Unstructured) {
	for _, hook := range slices.Concat(lists...) {
		objects = append(objects, hook.Object)
	}
	return objects
}
