package oracle

import (
	"fmt"
	"slices"

	helmrelease "helm.sh/helm/v3/pkg/release"
)

// These exceptions are about hooks.

// staysInTheWay reports whether Helm would fail over what an earlier run of a hook has left.
func staysInTheWay(h *helmrelease.Hook) bool {
	return h != nil && len(h.DeletePolicies) > 0 && !slices.Contains(h.DeletePolicies, helmrelease.HookBeforeHookCreation)
}

func replacesFinishedHooks(t *turn) bool {
	return t.clearForHelm(func(k key, r record) bool { return staysInTheWay(r.hook(k)) })
}

// acceptsHookInPlace lets kubepkg go on past an object that Helm found in its way, if it has not changed that.
func acceptsHookInPlace(t *turn) bool {
	for _, r := range t.revisions(t.ours) {
		for _, h := range r.Hooks {
			k := key{h.Kind, h.Name}
			if !staysInTheWay(h) || !t.theirs.says(`"`+h.Name+`" already exists`) {
				continue
			}
			cleanedUp := t.ours.after.objects[k] == nil && slices.Contains(h.DeletePolicies, helmrelease.HookSucceeded)
			if t.ours.left(k) || t.ours.before.objects[k] == nil || cleanedUp {
				return t.wentOn()
			}
		}
	}
	return false
}

func leavesHookClaim(t *turn, d difference) bool {
	isHook := slices.ContainsFunc(t.revisions(t.ours), func(r record) bool { return r.hook(d.key) != nil })
	madeOnce := t.ours.before.objects[d.key] == nil && d.isAt(timesMade) && d.ours == 1
	// A claim that turns into a hook is given up by its release, and so goes afterwards if data may go.
	goesAfterwards := d.isAt(timesMade) && d.ours == 0 && t.has("--delete-data") && len(t.earlier().manifests(d.key)) > 0
	return d.key.kind == claimKind.name && isHook && (t.ours.left(d.key) || madeOnce || goesAfterwards)
}

func refusesForeignHook(t *turn) bool {
	for k, live := range t.ours.before.objects {
		marked := live.GetAnnotations()[helmrelease.HookAnnotation] != "" || live.GetAnnotations()[releaseName] != ""
		if !marked && t.ours.says("/"+k.name+" exists and is not managed by kubepkg, and a hook") {
			return !t.ours.succeeded() && t.ours.left(k)
		}
	}
	return false
}

// staysRemovable wants the same objects on both sides, and a release that a second removal can finish.
func staysRemovable(t *turn) bool {
	return t.verb == remove && !t.theirs.succeeded() && !t.ours.succeeded() && t.ours.says("-delete hook") && len(t.ours.after.records) > 0 && t.objectsAgree
}

// wasHook reports whether an object was left by a hook of the release, and a new revision has it as an ordinary one.
func (t *turn) wasHook(k key) bool {
	live := t.ours.before.objects[k]
	return live != nil && live.GetAnnotations()[helmrelease.HookAnnotation] != "" && t.verb != remove && len(t.revisions(t.ours).manifests(k)) > 0 &&
		slices.ContainsFunc(t.ours.before.records.inEffect(), func(r record) bool { return r.hook(k) != nil })
}

// takesOverHooks marks those objects as the release's for Helm, which would refuse them otherwise.
func takesOverHooks(t *turn) (marked bool) {
	for k := range t.ours.before.objects {
		if t.wasHook(k) && t.ours.before.objects[k].GetAnnotations()[releaseName] == "" {
			marks := fmt.Sprintf("metadata: {labels: {app.kubernetes.io/managed-by: Helm}, annotations: {%s: %s, meta.helm.sh/release-namespace: %s}}", releaseName, name, t.helmSide.namespace)
			marked = t.helmSide.edit(edit{k, change{patch: marks, manager: person}}) || marked
		}
	}
	return marked
}

// dropsFieldsOfHook wants such an object as the chart has it now. If the revision did not get so far, it must be as it was.
func dropsFieldsOfHook(t *turn, d difference) bool {
	if d.path == nil || !t.wasHook(d.key) {
		return false
	}
	return t.ours.left(d.key, uidPath...) && (covers(d.ours, at(t.wanted(d.key), d.path)) || !t.ours.succeeded() && t.ours.left(d.key))
}

// leavesWhatBecameAHook covers a hook's object that Helm deletes with what the release gives up, and a kept one that Helm makes anew.
func leavesWhatBecameAHook(t *turn, d difference) bool {
	isHook := slices.ContainsFunc(t.revisions(t.ours), func(r record) bool { return r.hook(d.key) != nil })
	if !isHook {
		return false
	}
	before := t.ours.before.objects[d.key]
	if before != nil && before.GetAnnotations()[releaseName] != "" && before.GetAnnotations()[resourcePolicy] == "keep" {
		return t.ours.left(d.key, uidPath...)
	}
	return d.onlyOurs() && t.ours.created(d.key) && len(t.earlier().manifests(d.key)) > 0
}
