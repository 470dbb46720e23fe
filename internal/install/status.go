package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

const (
	statusHistory = 10
	// maxMessage keeps a message well inside what the API takes.
	maxMessage = 4096
)

// Status is what a Package's status says beyond what its revisions do.
type Status struct {
	Ready metav1.Condition
	// Dependencies says of each awaited package whether it is ready.
	Dependencies map[string]api.DependencyStatus
	// HeldBack says why the package stays below its newest version. If it is nil, the condition is left alone.
	HeldBack *string
	// Request is the one that is answered, if any is.
	Request string
	// Backoff is as in RunOptions.
	Backoff func(failures int) time.Duration
}

// Report writes a Package's status, unless it says so already.
func Report(ctx context.Context, to *store.Store, record *state.Record, status Status) (*api.Package, error) {
	return store.UpdateStatus(ctx, to, record.Package, func(p *api.Package) {
		s := &p.Status
		status.Ready.ObservedGeneration = cmp.Or(status.Ready.ObservedGeneration, record.Package.Generation)
		meta.SetStatusCondition(&s.Conditions, status.Ready)
		if status.HeldBack != nil && *status.HeldBack == "" {
			meta.RemoveStatusCondition(&s.Conditions, api.ConditionHeldBack)
		} else if status.HeldBack != nil {
			meta.SetStatusCondition(&s.Conditions, metav1.Condition{
				Type: api.ConditionHeldBack, Status: metav1.ConditionTrue, Reason: api.ReasonConflictingRequirements,
				Message: clip(*status.HeldBack), ObservedGeneration: record.Package.Generation,
			})
		}
		s.Dependencies, s.HandledRequest = status.Dependencies, cmp.Or(status.Request, s.HandledRequest)
		s.History, s.Retry = nil, nil
		if s.Progress != nil && status.Ready.Reason == api.ReasonProgressing {
			s.Progress = nil
		}
		for _, revision := range slices.Backward(record.Revisions[max(0, len(record.Revisions)-statusHistory):]) {
			s.History = append(s.History, api.HistoryEntry{Revision: revision.Spec.Revision, Version: revision.Spec.Version, Phase: revision.Status.Phase})
		}
		if good := record.LastGood(); good != nil {
			s.Version, s.CurrentRevision = good.Spec.Version, good.Spec.Revision
		}
		if latest := record.Latest(); latest != nil && !latest.Unfinished() && status.Backoff != nil {
			if failures, failed := record.Failures(state.Desired(latest)); failures > 0 {
				s.Retry = &api.RetryStatus{Attempts: int32(failures), NextAttempt: new(metav1.NewTime(nextAttempt(failed, failures, status.Backoff)))}
			}
		}
	})
}

// nextAttempt is in whole seconds, as the API stores it.
func nextAttempt(failed *api.PackageRevision, failures int, backoff func(int) time.Duration) time.Time {
	return state.FailedAt(failed).Add(backoff(failures) + time.Second - 1).Truncate(time.Second)
}

func dependencyStatuses(after, unready []string) map[string]api.DependencyStatus {
	dependencies := map[string]api.DependencyStatus{}
	for _, name := range after {
		dependencies[name] = api.DependencyStatus{Ready: !slices.Contains(unready, name)}
	}
	return dependencies
}

func condition(ready bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if ready {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: api.ConditionReady, Status: status, Reason: reason, Message: clip(message)}
}

var suspendedEarly = condition(false, api.ReasonProgressing, "suspended before it was ready")

// blockedBy reports an error together with its next step.
func blockedBy(err error, terminating bool) metav1.Condition {
	reason := reasonOf(err)
	if terminating {
		reason = api.ReasonTerminating
	}
	var notReady *NotReadyError
	if errors.As(err, &notReady) {
		return condition(false, reason, notReady.waiting())
	}
	return condition(false, reason, strings.Join(append([]string{err.Error()}, hint.Of(err)...), "\nhint: "))
}

func (e *NotReadyError) waiting() string {
	if e.Removing {
		return "waiting for " + e.Package + " to be removed"
	}
	return "waiting for " + e.Package + " to be ready"
}

// standing is the Ready condition that a package's revisions amount to.
func standing(record *state.Record) metav1.Condition {
	latest := record.Latest()
	version, restores := latest.Spec.Version, latest.Spec.RestoredFrom != 0
	var cause string
	if _, failed := record.Failures(state.Desired(latest)); failed != nil {
		cause = fmt.Sprintf("%s failed: %s", failed.Spec.Version, failed.Status.Message)
	}
	switch {
	case latest.Unfinished() && restores:
		return condition(false, api.ReasonProgressing, "rolling back to "+version)
	case latest.Unfinished():
		return condition(false, api.ReasonProgressing, "applying "+version)
	case latest.Good() && !restores:
		return condition(true, api.ReasonSucceeded, version+" is ready")
	case latest.Good() && state.Requested(latest):
		return condition(true, api.ReasonRolledBack, fmt.Sprintf("rolled back to %s, as in revision %d", version, latest.Spec.RestoredFrom))
	case latest.Good():
		return condition(false, api.ReasonUpgradeRolledBack, strings.TrimSpace(cause+"\nrolled back to "+version))
	case restores:
		return condition(false, api.ReasonRollbackFailed, strings.TrimSpace(fmt.Sprintf("%s\nthe rollback to %s failed: %s", cause, version, latest.Status.Message)))
	case record.LastGood() != nil && notUndone(record, latest) != "":
		cause += "\nnot rolled back: " + notUndone(record, latest)
	}
	return condition(false, api.ReasonUpgradeFailed, cause)
}

func clip(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "…"
}
