package status

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// historyShown is how many revisions a Package's status lists.
const historyShown = 10

// Backoff is the pause after a number of failures.
type Backoff func(failures int) time.Duration

// NextAttempt says how often in a row a desired digest has failed, and when it is tried again.
// The time is in whole seconds, as the API stores it, and is zero if there was no failure.
func (b Backoff) NextAttempt(record *state.Record, desired string) (failures int, at time.Time) {
	failures, failed := record.Failures(desired)
	if failures == 0 {
		return 0, time.Time{}
	}
	return failures, state.FailedAt(failed).Add(b(failures) + time.Second - 1).Truncate(time.Second)
}

// Update is what a Package's status says beyond what its revisions do.
type Update struct {
	Ready metav1.Condition
	// Dependencies says of each awaited package whether it is ready.
	Dependencies map[string]api.DependencyStatus
	// HeldBack says why the package stays below its newest version. An empty text removes that
	// condition, and nil leaves it alone.
	HeldBack *string
	// Waiting is the upgrade that the operator does not take now. Its zero value says that there is none, and nil
	// leaves the status alone.
	Waiting *Waiting
	// Diagnosis has the logs and events of the failure that Ready reports. It stays until the next attempt.
	Diagnosis string
	// Request is the CLI's request that this status answers, if any.
	Request string
	// Backoff is nil for a writer that does not try again.
	Backoff Backoff
}

// Waiting is a newer version or build that the operator could take, and why it does not.
type Waiting struct {
	Version         string
	Build           int32
	Reason, Message string
}

// ApplyTo changes a Package's status to say what the update and the record's revisions do.
func (u Update) ApplyTo(status *api.PackageStatus, record *state.Record) {
	generation := record.Package.Generation
	u.Ready.ObservedGeneration = cmp.Or(u.Ready.ObservedGeneration, generation)
	meta.SetStatusCondition(&status.Conditions, u.Ready)
	u.applyHeldBack(status, record)
	meta.RemoveStatusCondition(&status.Conditions, api.ConditionDelayed)
	switch {
	case u.Ready.Status == metav1.ConditionTrue, u.Ready.Reason == api.ReasonProgressing:
		meta.RemoveStatusCondition(&status.Conditions, api.ConditionDiagnosed)
	case u.Diagnosis != "":
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: api.ConditionDiagnosed, Status: metav1.ConditionTrue, Reason: u.Ready.Reason,
			Message: Clip(u.Diagnosis), ObservedGeneration: u.Ready.ObservedGeneration,
		})
	}
	status.Dependencies = u.Dependencies
	status.HandledRequest = cmp.Or(u.Request, status.HandledRequest)
	status.History = history(record)
	status.Retry = u.retry(record)
	if u.Ready.Reason == api.ReasonProgressing {
		// The objects are about to change, so what was known of their health no longer holds.
		status.Progress = nil
		meta.RemoveStatusCondition(&status.Conditions, api.ConditionHealthy)
	}
	if good := record.LastGood(); good != nil {
		if status.Version != good.Spec.Version {
			meta.RemoveStatusCondition(&status.Conditions, api.ConditionAdvisory)
		}
		status.Version, status.CurrentRevision = good.Spec.Version, good.Spec.Revision
		status.Build = new(record.SourceOf(good).Spec.Build)
	}
	// A CLI knows of no waiting upgrade, but may just have taken it.
	runs := resolve.Candidate{Version: status.Version, Build: *cmp.Or(status.Build, new(int32))}
	if resolve.Compare(resolve.Candidate{Version: status.AvailableVersion, Build: status.AvailableBuild}, runs) <= 0 {
		if status.AvailableVersion != "" && u.HeldBack == nil {
			meta.RemoveStatusCondition(&status.Conditions, api.ConditionHeldBack)
		}
		status.AvailableVersion, status.AvailableBuild = "", 0
	}
}

func (u Update) applyHeldBack(status *api.PackageStatus, record *state.Record) {
	reason, message := api.ReasonConflictingRequirements, u.HeldBack
	// The newer version of an own chart is looked for apart from the passes.
	if waiting := u.Waiting; waiting != nil && record.Running().OwnChart() == nil {
		if status.AvailableVersion, status.AvailableBuild = waiting.Version, waiting.Build; waiting.Message != "" {
			reason, message = waiting.Reason, &waiting.Message
		}
	}
	switch {
	case message == nil:
	case *message == "":
		meta.RemoveStatusCondition(&status.Conditions, api.ConditionHeldBack)
	default:
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: api.ConditionHeldBack, Status: metav1.ConditionTrue, Reason: reason, Message: Clip(*message), ObservedGeneration: record.Package.Generation,
		})
	}
}

func (u Update) retry(record *state.Record) *api.RetryStatus {
	latest := record.Latest()
	if latest == nil || latest.Unfinished() || u.Backoff == nil {
		return nil
	}
	failures, at := u.Backoff.NextAttempt(record, state.Desired(latest))
	if failures == 0 {
		return nil
	}
	return &api.RetryStatus{Attempts: int32(failures), NextAttempt: new(metav1.NewTime(at))}
}

// DiagnosisOf returns the logs and events that explain a Package's Ready condition, or "".
func DiagnosisOf(status *api.PackageStatus) string {
	ready, diagnosed := meta.FindStatusCondition(status.Conditions, api.ConditionReady), meta.FindStatusCondition(status.Conditions, api.ConditionDiagnosed)
	if ready == nil || diagnosed == nil || diagnosed.Reason != ready.Reason {
		return ""
	}
	return diagnosed.Message
}

// history lists the newest revisions, newest first.
func history(record *state.Record) []api.HistoryEntry {
	var entries []api.HistoryEntry
	for _, revision := range slices.Backward(record.Revisions[max(0, len(record.Revisions)-historyShown):]) {
		entries = append(entries, api.HistoryEntry{
			Revision: revision.Spec.Revision, Version: revision.Spec.Version, Phase: revision.Status.Phase, RollbackSafe: revision.Spec.RollbackSafe,
		})
	}
	return entries
}

// Dependencies says of each awaited package whether it is ready.
func Dependencies(awaited, unready []string) map[string]api.DependencyStatus {
	dependencies := map[string]api.DependencyStatus{}
	for _, name := range awaited {
		dependencies[name] = api.DependencyStatus{Ready: !slices.Contains(unready, name)}
	}
	return dependencies
}
