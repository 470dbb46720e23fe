package oracle

import (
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
	return d.key.kind == claimKind.name && isHook && (t.ours.left(d.key) || madeOnce)
}

func refusesForeignHook(t *turn) bool {
	for k, live := range t.ours.before.objects {
		marked := live.GetAnnotations()[helmrelease.HookAnnotation] != "" || live.GetAnnotations()["meta.helm.sh/release-name"] != ""
		if !marked && t.ours.says("/"+k.name+" exists and is not kubepkg's, and a hook") {
			return !t.ours.succeeded() && t.ours.left(k)
		}
	}
	return false
}

// staysRemovable wants the same objects on both sides, and a release that a second removal can finish.
func staysRemovable(t *turn) bool {
	return t.verb == remove && !t.theirs.succeeded() && !t.ours.succeeded() && t.ours.says("-delete hook") && len(t.ours.after.records) > 0 && t.objectsAgree
}
