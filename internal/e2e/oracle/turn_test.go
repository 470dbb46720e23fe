package oracle

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// turn is one command as both tools carried it out. kubepkg goes first.
type turn struct {
	step
	// values are all that an install or an adoption has, and target is the Helm revision that a rollback returns to.
	values values
	target int
	// unchanged says that the release has that very chart and those values already.
	unchanged bool
	// helmArgs is the command that corresponds to kubepkg's, or nil if none does.
	helmArgs     []string
	theirs, ours run
	// objectsAgree says that no difference between the objects or the hooks is left unexcused.
	objectsAgree bool
	// helmSide is for the exceptions that prepare it.
	helmSide *side
}

// run is what one tool did in a step.
type run struct {
	passage
	world.Result
	// writes are its requests that wrote to its namespace, but for those to the release's records.
	writes []proxy.Request
}

func (r run) succeeded() bool { return r.Status == 0 }

func (r run) verdict() string {
	if r.succeeded() {
		return "success"
	}
	return "failure"
}

func (r run) says(anyOf ...string) bool {
	return slices.ContainsFunc(anyOf, func(text string) bool { return strings.Contains(r.Stderr, text) })
}

// revised reports whether the run has added a revision to the release.
func (r run) revised() bool {
	return r.after.records.newest().Version > r.before.records.newest().Version
}

// wroteNothing reports whether the run has left both the objects and the release alone.
func (r run) wroteNothing() bool { return !r.revised() && len(r.writes) == 0 }

func (r run) deleted(k key) bool {
	return slices.ContainsFunc(r.writes, func(w proxy.Request) bool {
		return w.Method == http.MethodDelete && strings.HasSuffix(w.Path, "/"+kindNamed(k.kind).plural+"/"+k.name)
	})
}

func (r run) created(k key) bool {
	return slices.ContainsFunc(r.writes, func(w proxy.Request) bool { return w.Created == k.String() })
}

// left reports whether an object is still the one that it was, with the same value at a path. No path stands for all of it.
func (r run) left(k key, path ...string) bool {
	before, after := r.before.objects[k], r.after.objects[k]
	return before != nil && after != nil && before.GetUID() == after.GetUID() && reflect.DeepEqual(at(portable(before, ""), path), at(portable(after, ""), path))
}

// revisions are those that a run made, or the one that it removed.
func (t *turn) revisions(r run) records {
	if t.verb == remove {
		return records{r.before.records.newest()}
	}
	return r.after.records[min(len(r.before.records), len(r.after.records)):]
}

// earlier are the revisions that were in effect when kubepkg began the last revision of this turn.
func (t *turn) earlier() records {
	if after := t.ours.after.records; t.ours.revised() {
		return slices.Concat(t.ours.before.records.inEffect(), after[len(t.ours.before.records):len(after)-1])
	}
	return t.ours.before.records.inEffect()
}

// wanted is an object of the revision that kubepkg ended with, in the form that is compared. It is nil if that has none.
func (t *turn) wanted(k key) *unstructured.Unstructured {
	return asCompared(t.ours.after.records.newest().objects[k])
}

// asCompared gives a manifest the form that its object would be compared in.
func asCompared(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	if manifest == nil || manifest.GetKind() != secretKind.name {
		return manifest
	}
	data := map[string]any{}
	for name, value := range fieldsOf(manifest.Object["data"]) {
		text, _ := base64.StdEncoding.DecodeString(fmt.Sprint(value))
		data[name] = string(text)
	}
	for name, text := range fieldsOf(manifest.Object["stringData"]) {
		data[name] = text
	}
	return &unstructured.Unstructured{Object: map[string]any{"kind": secretKind.name, "metadata": manifest.Object["metadata"], "data": data}}
}

// wentOn reports whether kubepkg made its revision where Helm failed. A failure must have a cause of its own,
// and the objects of a revision that succeeded must be the chart's.
func (t *turn) wentOn() bool {
	if t.theirs.succeeded() || !t.ours.revised() && t.verb != remove {
		return false
	}
	if !t.ours.succeeded() && !t.ours.says(" hook: ", "/flawed", "CrashLoopBackOff") {
		return false
	}
	return t.ours.after.records.newest().Info.Status != helmrelease.StatusDeployed || t.hasItsObjects()
}

// hasItsObjects reports whether kubepkg's side holds what its newest revision says, but for what may stay as it was.
func (t *turn) hasItsObjects() bool {
	for k := range t.ours.after.records.newest().objects {
		live := t.ours.after.objects[k]
		if live == nil {
			return false
		}
		for _, d := range (difference{key: k, theirs: t.wanted(k).Object, ours: asCompared(live).Object}).narrowed() {
			mayStay := k.kind == widgetKind.name || k.kind == claimKind.name || d.isAt("spec", "replicas") || d.theirs == "" || t.ours.says("/"+k.name+" stays as it is")
			if !covers(d.ours, d.theirs) && !(mayStay && t.ours.left(k, d.path...)) {
				return false
			}
		}
	}
	return true
}

// covers reports whether a live value has all that a manifest's value sets.
func covers(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case nil:
		return true
	case map[string]any:
		for name, field := range wanted {
			if !covers(fieldsOf(live)[name], field) {
				return false
			}
		}
		return true
	case []any:
		return !slices.ContainsFunc(wanted, func(entry any) bool {
			return !slices.ContainsFunc(entriesOf(live), func(has any) bool { return covers(has, entry) })
		})
	}
	x, xErr := quantity.ParseQuantity(fmt.Sprint(live))
	y, yErr := quantity.ParseQuantity(fmt.Sprint(wanted))
	return live == wanted || xErr == nil && yErr == nil && x.Equal(y)
}
