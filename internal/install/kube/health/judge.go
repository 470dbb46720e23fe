package health

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// AnnotationFluxRequest asks Flux to reconcile an object. Flux then copies the value to status.lastHandledReconcileAt.
const AnnotationFluxRequest = "reconcile.fluxcd.io/requestedAt"

type state int

const (
	waiting state = iota
	ready
	failed
	// unsure means that the object's own status does not tell. lookCloser decides.
	unsure
	// tolerated counts as ready, with a warning.
	tolerated
)

type readiness struct {
	state  state
	reason string
}

func (r readiness) hasEnded() bool { return r.state == ready || r.state == failed }

var (
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	serviceKind     = schema.GroupKind{Kind: "Service"}
	daemonSetKind   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	jobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	podKind         = schema.GroupKind{Kind: "Pod"}
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}

	unseen  = readiness{waiting, "its controller has not seen the latest change"}
	missing = readiness{waiting, "it does not exist"}
)

// judge decides whether a live object is ready, still in progress or failed.
func (r *Rules) judge(obj *unstructured.Unstructured) readiness {
	if obj.GetDeletionTimestamp() != nil && !IsTransient(obj) {
		return readiness{waiting, "it is being deleted"}
	}
	if expressions := r.expressionsFor(obj); expressions != nil {
		if statusIsStale(obj) {
			return unseen
		}
		return evaluate(expressions, obj)
	}
	kind := obj.GroupVersionKind().GroupKind()
	switch {
	case object.IsHelmRelease(obj) && !flag(obj, "spec", "suspend"):
		return judgeHelmRelease(obj)
	case kube.IsCustom(kind.Group):
		return judgeByConvention(obj)
	case rollouts[kind] != nil:
		// A workload can recover from a crash loop or a missed progress deadline, so only the timeout fails it.
		return judgeWorkload(obj, rollouts[kind](obj))
	case kind == jobKind && !flag(obj, "spec", "suspend"):
		return judgeRun(obj)
	case kind == podKind:
		return judgePod(obj)
	case kind == claimKind:
		return judgeClaim(as[corev1.PersistentVolumeClaim](obj))
	case kind == serviceKind:
		return judgeService(as[corev1.Service](obj))
	case object.IsCRD(obj):
		return judgeCRD(obj)
	}
	return readiness{state: ready}
}

func judgePod(obj *unstructured.Unstructured) readiness {
	if run := judgeRun(obj); run.hasEnded() {
		return run
	}
	if c, _ := kube.ConditionOf(obj, "Ready"); c.Status == "True" {
		return readiness{state: ready}
	}
	return readiness{waiting, "it is not ready"}
}

func judgeCRD(obj *unstructured.Unstructured) readiness {
	if c, _ := kube.ConditionOf(obj, "Established"); c.Status == "True" {
		return readiness{state: ready}
	}
	if c, _ := kube.ConditionOf(obj, "NamesAccepted"); c.Status == "False" {
		return readiness{tolerated, "its names are not accepted" + asSuffix(c.Why())}
	}
	return readiness{waiting, "it is not established"}
}

func judgeByConvention(obj *unstructured.Unstructured) readiness {
	if c, found := kube.ConditionOf(obj, "Ready"); statusIsStale(obj) || found && isStale(obj, c.ObservedGeneration) {
		return unseen
	}
	result, err := status.Compute(obj)
	switch {
	case err != nil:
		// A status that cannot be parsed gives nothing to wait for, so the object counts as ready.
		return readiness{state: ready}
	case result.Status == status.CurrentStatus:
		return readiness{state: ready}
	case result.Status == status.FailedStatus:
		return readiness{failed, cmp.Or(result.Message, "it is stalled")}
	case strings.Contains(result.Message, "latest observed generation"):
		return unseen
	}
	return readiness{waiting, cmp.Or(result.Message, "it is not ready"+readySuffix(obj))}
}

// judgeRun counts a Job or a Pod as ready once it has completed. Other kinds are ready at once.
func judgeRun(obj *unstructured.Unstructured) readiness {
	switch obj.GroupVersionKind().GroupKind() {
	case jobKind:
		for _, c := range kube.Conditions(obj) {
			if c.Status == "True" && c.Type == "Complete" {
				return readiness{state: ready}
			}
			if c.Status == "True" && c.Type == "Failed" {
				return readiness{failed, c.Why()}
			}
		}
	case podKind:
		switch text(obj, "status", "phase") {
		case "Succeeded":
			return readiness{state: ready}
		case "Failed":
			return readiness{failed, cmp.Or(text(obj, "status", "reason"), "it ended with an error")}
		}
	default:
		return readiness{state: ready}
	}
	return readiness{waiting, "it has not finished"}
}

// judgeHelmRelease reports a failure as soon as Flux has failed and will not retry.
func judgeHelmRelease(obj *unstructured.Unstructured) readiness {
	observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	c, found := kube.ConditionOf(obj, "Ready")
	if seen := cmp.Or(c.ObservedGeneration, observed); !found || isStale(obj, seen) {
		return readiness{waiting, "Flux has not seen the latest change"}
	}
	if c.Status == "True" {
		return readiness{state: ready}
	}
	if asked := obj.GetAnnotations()[AnnotationFluxRequest]; asked != "" && asked != text(obj, "status", "lastHandledReconcileAt") {
		return readiness{waiting, "Flux has yet to try again"}
	}
	stalled, _ := kube.ConditionOf(obj, "Stalled")
	action := map[string]string{"InstallFailed": "install", "UpgradeFailed": "upgrade"}[c.Reason]
	retries, _, _ := unstructured.NestedInt64(obj.Object, "spec", action, "remediation", "retries")
	gaveUp := action != "" && retries == 0 && text(obj, "spec", action, "strategy", "name") != "RetryOnFailure"
	if gaveUp || stalled.Status == "True" && !isStale(obj, stalled.ObservedGeneration) {
		return readiness{failed, c.Why()}
	}
	return readiness{waiting, cmp.Or(c.Why(), "it is not ready")}
}

func judgeCondition(obj *unstructured.Unstructured, want api.ReadyWhen) readiness {
	if obj == nil {
		return missing
	}
	wanted := cmp.Or(want.Status, "True")
	observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	c, found := kube.ConditionOf(obj, want.Condition)
	switch {
	case !found:
		return readiness{waiting, fmt.Sprintf("it has no condition %s yet", want.Condition)}
	case isStale(obj, cmp.Or(c.ObservedGeneration, observed)):
		return unseen
	case c.Status != wanted:
		return readiness{waiting, fmt.Sprintf("%s is %s, not %s%s", want.Condition, c.Status, wanted, asSuffix(c.Why()))}
	}
	return readiness{state: ready}
}

// IsTransient reports whether obj is a Job that the cluster deletes once it has finished.
func IsTransient(obj *unstructured.Unstructured) bool {
	ttl, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "ttlSecondsAfterFinished")
	return ttl != nil && obj.GroupVersionKind().GroupKind() == jobKind
}

// NeedsWatch reports whether waiting for obj takes the rights to list and watch it. Any other object can be polled.
func NeedsWatch(obj *unstructured.Unstructured) bool { return IsTransient(obj) }

// statusIsStale reports whether the whole status describes an older generation.
func statusIsStale(obj *unstructured.Unstructured) bool {
	newest, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	for _, c := range kube.Conditions(obj) {
		newest = max(newest, c.ObservedGeneration)
	}
	return isStale(obj, newest)
}

func isStale(obj *unstructured.Unstructured, observed int64) bool {
	return observed > 0 && observed < obj.GetGeneration()
}

// readySuffix returns the reason and message of the object's Ready condition, to append to a sentence.
func readySuffix(obj *unstructured.Unstructured) string {
	c, _ := kube.ConditionOf(obj, "Ready")
	return asSuffix(c.Why())
}

// asSuffix puts text in brackets, to append to a sentence.
func asSuffix(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func text(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}

func number(obj *unstructured.Unstructured, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(obj.Object, path...)
	return value
}

func flag(obj *unstructured.Unstructured, path ...string) bool {
	value, _, _ := unstructured.NestedBool(obj.Object, path...)
	return value
}
