package health

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// target is one object that is waited for.
type target struct {
	// live is its latest state, or nil if it does not exist. object is the last state that it had, or just its name.
	live, object *unstructured.Unstructured
	// judge is given nil for an object that does not exist.
	judge     func(live *unstructured.Unstructured) readiness
	readiness readiness
	// alone means that it has a watch of its own, and not one of its kind and namespace.
	alone bool
	// fleeting means that it may be deleted as soon as it has ended, so no state of it may be missed.
	fleeting bool
	// unreadable is the error that hides it at present, or nil.
	unreadable error

	// cause is why it was unready when its pods were last read, and pod is the one at fault, or nil.
	cause string
	pod   *corev1.Pod
	// crash is what a Job's last failed container has left.
	crash Evidence
	// deletions counts, by name, how often its stuck pods were deleted.
	deletions map[string]int
	// advice replaces the usual next step.
	advice string
}

// newTarget starts from live, which is nil for an object that is known only by its name.
func newTarget(name, live *unstructured.Unstructured, judge func(*unstructured.Unstructured) readiness) *target {
	return &target{live: live, object: cmp.Or(live, name), judge: judge, readiness: judge(live), deletions: map[string]int{}}
}

func (t *target) place() object.Key {
	key := object.KeyOf(t.object)
	key.Name = ""
	return key
}

func (w *Watcher) describe(t *target) string {
	return object.KeyOf(t.object).String() + ": " + w.reasonOf(t)
}

func (w *Watcher) reasonOf(t *target) string {
	if w.options.Blank == nil {
		return t.reason()
	}
	return w.options.Blank(t.reason())
}

// reason leads with the cause.
func (t *target) reason() string {
	switch {
	case t.unreadable != nil:
		return "it cannot be read" + asSuffix(t.unreadable.Error())
	case t.cause == "":
		return t.readiness.reason
	}
	return t.cause + "; " + t.readiness.reason
}

// deletesFailedPods is true of a Job that takes its pods, and so their logs, along when it gives up.
func (t *target) deletesFailedPods() bool {
	isJob := t.object.GroupVersionKind().GroupKind() == jobKind
	return isJob && (IsTransient(t.object) || text(t.object, "spec", "template", "spec", "restartPolicy") == string(corev1.RestartPolicyOnFailure))
}
