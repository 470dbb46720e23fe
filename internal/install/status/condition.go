// Package status says how a package stands and what became of a change, for people and for programs.
//
// A record or an error goes in, and a Ready condition or a whole Package status comes out. ResultOf
// goes the other way, for a CLI that follows the operator: an error that Blocked wrote comes back
// with the same text and hints. Nothing here writes to a cluster.
package status

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

const (
	// maxMessage keeps a message well inside what the API server accepts.
	maxMessage = 4096
	// hintSeparator comes before each next step in a condition's message.
	hintSeparator = "\nhint: "
)

// describeHint matches the advice to look at the failed object, which a rollback has since restored or deleted.
var describeHint = regexp.MustCompile(hintSeparator + "see `kubectl describe .*")

// ReadyCondition is the Ready condition that a package's revisions amount to.
func ReadyCondition(record *state.Record) metav1.Condition {
	latest := record.Latest()
	if latest == nil {
		return notReady(api.ReasonProgressing, "not applied yet")
	}
	version := latest.Spec.Version
	var cause, hints string
	if _, failed := record.Failures(state.Desired(latest)); failed != nil {
		// The hints go last, where ResultOf finds them.
		text, _, _ := strings.Cut(failed.Status.Message, hintSeparator)
		cause, hints = fmt.Sprintf("%s failed: %s", failed.Spec.Version, text), failed.Status.Message[len(text):]
	}
	switch record.Classify() {
	case state.Applying:
		return notReady(api.ReasonProgressing, "applying "+version)
	case state.Applied:
		return ready(api.ReasonSucceeded, version+" is ready")
	case state.RollingBack:
		return notReady(api.ReasonProgressing, "rolling back to "+version)
	case state.RolledBackOnRequest:
		return ready(api.ReasonRolledBack, fmt.Sprintf("rolled back to %s, as in revision %d", version, latest.Spec.RestoredFrom))
	case state.RolledBackAfterFailure:
		return notReady(api.ReasonUpgradeRolledBack, strings.TrimSpace(cause+"\nrolled back to "+version)+describeHint.ReplaceAllString(hints, ""))
	case state.RollbackFailed:
		message := fmt.Sprintf("%s\nthe rollback to %s failed: %s", cause, version, latest.Status.Message)
		return notReady(api.ReasonRollbackFailed, strings.TrimSpace(message))
	}
	if should, whyNot := record.ShouldRollBack(); !should && record.LastGood() != nil {
		cause += "\nnot rolled back: " + whyNot
	}
	return notReady(api.ReasonUpgradeFailed, cause+hints)
}

// SuspendedUnready is the Ready condition of a package that was suspended before it had a good revision.
func SuspendedUnready() metav1.Condition {
	return notReady(api.ReasonProgressing, "suspended before it was ready")
}

// Blocked is the Ready condition of a package that an error keeps from being changed or removed.
func Blocked(err error, removing bool) metav1.Condition {
	reason := ReasonOf(err)
	if removing {
		reason = api.ReasonTerminating
	}
	var dependency *NotReadyError
	if errors.As(err, &dependency) {
		return notReady(reason, dependency.waiting())
	}
	return notReady(reason, Message(err))
}

// Message is an error with its hints, as a status holds it.
func Message(err error) string {
	return strings.Join(append([]string{err.Error()}, hint.Of(err)...), hintSeparator)
}

// InOneLine joins a condition's message and its hints.
func InOneLine(message string) string { return strings.ReplaceAll(message, hintSeparator, "; ") }

// errorOf reads back the error and the hints that Blocked put in a message.
func errorOf(message string) error {
	parts := strings.Split(message, hintSeparator)
	err := errors.New(parts[0])
	// The hint that is added last is shown first.
	for _, next := range slices.Backward(parts[1:]) {
		err = hint.With(err, "%s", next)
	}
	return err
}

// SourceCondition is the Ready condition of a PackageSource, which says whether it is valid.
func SourceCondition(source *api.PackageSource) metav1.Condition {
	condition := ready(api.ReasonValid, "the source is valid")
	if err := source.Spec.Validate(); err != nil {
		condition = notReady(api.ReasonInvalidConfiguration, err.Error())
	}
	condition.ObservedGeneration = source.Generation
	return condition
}

func ready(reason, message string) metav1.Condition {
	return metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: reason, Message: Clip(message)}
}

func notReady(reason, message string) metav1.Condition {
	return metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: Clip(message)}
}

// Clip shortens a message to what a status can hold.
func Clip(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "…"
}
