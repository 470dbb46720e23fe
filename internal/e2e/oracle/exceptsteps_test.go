package oracle

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
)

// These exceptions are about how a whole command goes.

func writesNothingAgain(t *turn) bool {
	if !t.unchanged || t.has("--rerender") || !t.ours.succeeded() || !t.ours.wroteNothing() {
		return false
	}
	t.helmArgs = nil
	return true
}

// refusesBeforeAnyWrite needs the server to have refused Helm too, unless Helm failed before it came to that.
func refusesBeforeAnyWrite(t *turn) bool {
	// The plan cannot check what a hook may still change, so that is checked once the hooks have run.
	wroteOnlyHooks := t.ours.says("before any object is written") && !slices.ContainsFunc(slices.Collect(maps.Keys(t.ours.after.records.newest().objects)), func(k key) bool {
		return t.ours.created(k) || t.ours.before.objects[k] != nil && !t.ours.left(k)
	})
	return !t.ours.succeeded() && (t.ours.wroteNothing() || wroteOnlyHooks) && t.ours.says("Invalid value", "Forbidden", "immutable", "Required value", "Duplicate value", "pass --replace") &&
		!t.theirs.succeeded() && t.theirs.says("is invalid", "is forbidden", "pre-install", "pre-upgrade", "cannot be imported")
}

func failsWhereHelmStaysPending(t *turn) bool {
	theirs, ours := t.theirs.after.records.newest(), t.ours.after.records.newest()
	return theirs.Info.Status == helmrelease.StatusPendingRollback && ours.Info.Status == helmrelease.StatusFailed &&
		theirs.Version == ours.Version && !t.ours.succeeded() && t.ours.says("-rollback hook")
}

// installs reports whether kubepkg takes the turn for an install: the release is its own, and has never worked.
func (t *turn) installs() bool {
	past := t.ours.before.records
	return t.verb == install && past.lastGood() < 0 && !slices.ContainsFunc(past, func(r record) bool { return r.secret.GetLabels()[api.LabelPackage] == "" })
}

// retriesAsInstall has Helm install over the failed release.
func retriesAsInstall(t *turn) bool {
	if !t.installs() || len(t.ours.before.records) == 0 {
		return false
	}
	t.helmArgs = append([]string{"install", "--replace"}, slices.DeleteFunc(t.helmArgs[2:], func(arg string) bool { return arg == "--reset-values" })...)
	return true
}

// countsRetries wants the true revision in a template, where `helm install --replace` renders 1 whatever it then records.
func countsRetries(t *turn, d difference) bool {
	theirs, _ := d.theirs.(string)
	rest, isFirst := strings.CutSuffix(theirs, " 1")
	return t.installs() && d.isAt("data", "release") && isFirst && d.ours == fmt.Sprint(rest, " ", t.ours.after.records.newest().Version)
}

// keepsPassword covers the whole step, since kubepkg may have rendered the chart as an upgrade to that end.
func keepsPassword(t *turn) bool {
	lost := func(d difference) bool { return d.isAt("data", "password") && d.theirs == madeAnew && d.ours == kept }
	return t.installs() && t.ours.succeeded() == t.theirs.succeeded() && (!t.ours.succeeded() || t.hasItsObjects()) &&
		slices.ContainsFunc(differences(t.theirs.passage, t.ours.passage), lost)
}

func takesBackInRollback(t *turn) bool {
	return t.theirs.says(`with the name "`) && t.theirs.after.records.newest().Info.Status == helmrelease.StatusFailed && t.wentOn()
}

func leavesWhatCannotGoBack(t *turn) bool {
	for k := range t.ours.after.records.newest().objects {
		if t.theirs.says(`cannot patch "`+k.name+`"`) && t.ours.says("/"+k.name+" stays as it is") && t.ours.left(k) {
			return t.wentOn()
		}
	}
	return false
}

// replacesFinishedJobs deletes for Helm each Job that kubepkg has replaced, if it had failed or was done and has a new template.
func replacesFinishedJobs(t *turn) bool {
	return t.clearForHelm(func(k key, r record) bool {
		template := []string{"spec", "template"}
		changed := func(was record) bool {
			return !reflect.DeepEqual(at(was.objects[k], template), at(r.objects[k], template))
		}
		past := t.ours.before.records.inEffect()
		return k.kind == jobKind.name && r.objects[k] != nil && (hasFailed(t.ours.before.objects[k]) || len(past) == 0 || slices.ContainsFunc(past, changed))
	})
}

// replacesJobItMade covers an automatic rollback, whose Job cannot be deleted for Helm beforehand.
func replacesJobItMade(t *turn) bool {
	for k := range t.ours.after.records.newest().objects {
		if t.theirs.says(`cannot patch "`+k.name+`" with kind Job`) && t.ours.deleted(k) && t.ours.created(k) && len(t.revisions(t.ours)) > 1 {
			return t.wentOn()
		}
	}
	return false
}

// clearForHelm deletes on Helm's side what had finished, was in the way of a revision, and has been made anew by kubepkg.
func (t *turn) clearForHelm(inTheWay func(key, record) bool) (cleared bool) {
	for k, live := range t.ours.before.objects {
		if hasFinished(live) && t.ours.deleted(k) && t.ours.created(k) && slices.ContainsFunc(t.revisions(t.ours), func(r record) bool { return inTheWay(k, r) }) {
			t.helmSide.delete(k)
			cleared = true
		}
	}
	return cleared
}

func failsOverCrashingPod(t *turn) bool {
	return t.theirs.succeeded() && !t.ours.succeeded() && t.ours.says("CrashLoopBackOff") && hadCrashingPod(t.ours.after.records, "")
}

// hadCrashingPod reports whether a revision has made the pods of a workload fail. With a pod's name, it must be that pod's workload.
func hadCrashingPod(past records, pod string) bool {
	return slices.ContainsFunc(past, func(r record) bool {
		for k, obj := range r.objects {
			fails := at(obj, []string{"spec", "template", "metadata", "annotations", "sim.test/fail"}) != nil
			if fails && kindNamed(k.kind).keepsPods() && (pod == "" || strings.HasPrefix(pod, k.name+"-")) {
				return true
			}
		}
		return false
	})
}

func isBrokenPod(t *turn, d difference) bool {
	return d.ours == deleted && d.key.kind == podKind.name && hadCrashingPod(t.ours.after.records, d.key.name) && t.ours.says(d.key.name+" of an outdated revision")
}

func replacesBrokenPod(t *turn) bool {
	return t.theirs.says("deadline") && t.wentOn() && slices.ContainsFunc(t.strayDeletions(), func(d difference) bool { return isBrokenPod(t, d) })
}

func keepsClaimSize(t *turn) bool {
	for k := range t.ours.after.records.newest().objects {
		if k.kind == claimKind.name && t.theirs.says(`"`+k.name+`" is invalid: spec.resources.requests.storage: Forbidden`) && t.ours.left(k, "spec") {
			return t.wentOn()
		}
	}
	return false
}

// leavesData lets a Secret stay only while a claim does.
func leavesData(t *turn, d difference) bool {
	givenUp := func(k key) bool { return t.wanted(k) == nil && len(t.earlier().manifests(k)) > 0 }
	if !d.onlyOurs() || t.verb == remove || !givenUp(d.key) || t.ours.deleted(d.key) {
		return false
	}
	if t.has("--delete-data") && t.ours.succeeded() {
		return false
	}
	for _, r := range t.earlier() {
		for k, obj := range r.objects {
			isData := k.kind == claimKind.name || at(obj, []string{"spec", "volumeClaimTemplates"}) != nil
			if isData && givenUp(k) && (d.key.kind == claimKind.name || d.key.kind == secretKind.name) {
				return true
			}
		}
	}
	return false
}

func notesTakeover(t *turn, d difference) bool {
	return d.isAt("metadata", "annotations", "kubepkg.dev/taken-at") && t.ours.left(d.key, uidPath...) && t.ours.before.objects[d.key].GetAnnotations()[releaseName] == ""
}

// keepsWhatEitherAsks covers an object that Helm deleted, since an uninstall reads only the manifest and an upgrade only the cluster.
func keepsWhatEitherAsks(t *turn, d difference) bool {
	asks := func(obj *unstructured.Unstructured) bool {
		return obj.GetAnnotations()[resourcePolicy] == "keep"
	}
	if !d.onlyOurs() || t.ours.deleted(d.key) || t.verb != remove && t.wanted(d.key) != nil {
		return false
	}
	return asks(t.ours.after.objects[d.key]) || slices.ContainsFunc(t.earlier().manifests(d.key), asks)
}

// leavesUnmarked wants the plan to have named the object.
func leavesUnmarked(t *turn, d difference) bool {
	before := t.ours.before.objects[d.key]
	if !d.onlyOurs() || before == nil || before.GetAnnotations()[releaseName] != "" || t.verb != remove && t.wanted(d.key) != nil {
		return false
	}
	return t.ours.left(d.key) && len(t.earlier().manifests(d.key)) > 0 && strings.Contains(t.ours.Stdout, "/"+d.key.name)
}

// keepsDataOfFailedUpgrade covers a claim that Helm's upgrade has deleted, and its automatic rollback has made anew.
func keepsDataOfFailedUpgrade(t *turn, d difference) bool {
	made := t.revisions(t.ours)
	return len(made) > 1 && d.key.kind == claimKind.name && made[0].objects[d.key] == nil && t.ours.left(d.key)
}

// takesAdoptedNumbersForFloats wants the way on to be named.
func takesAdoptedNumbersForFloats(t *turn) bool {
	past := t.ours.before.records
	wasAdopted := len(past) > 0 && past[0].secret.GetLabels()[api.LabelPackage] == ""
	return wasAdopted && t.theirs.succeeded() && t.ours.wroteNothing() && t.ours.says("is a float to a template, unless it is given with --set")
}
