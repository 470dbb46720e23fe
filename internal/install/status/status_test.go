package status_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	. "github.com/kubepkg/kubepkg/internal/install/state/statetest"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

var (
	v1 = Source("shop", "1.0.0")
	v2 = Source("shop", "2.0.0")
)

func failedUpgrade() *History { return Installed(v1).Try(v2, api.PhaseFailed) }

func describe(c metav1.Condition) string {
	return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
}

// The result is what a CLI that follows the operator makes of the condition.
func TestReadyCondition(t *testing.T) {
	for _, c := range []struct {
		history *History
		want    string
		result  status.Result
	}{
		{Declared("shop"), "False Progressing: not applied yet", status.Failed},
		{Installed(v1).Try(v2, api.PhaseApplying), "False Progressing: applying 2.0.0", status.Failed},
		{Installed(v1), "True ReconciliationSucceeded: 1.0.0 is ready", status.Applied},
		{Declared("shop").Try(v1, api.PhaseFailed), "False UpgradeFailed: 1.0.0 failed: it crashed", status.Failed},
		{failedUpgrade(), "False UpgradeFailed: 2.0.0 failed: it crashed", status.Failed},
		{
			failedUpgrade().Edit(NotAtomic),
			"False UpgradeFailed: 2.0.0 failed: it crashed\nnot rolled back: its Package sets upgrade.atomic to false", status.Failed,
		},
		{failedUpgrade().AutoRollback(api.PhaseApplying), "False Progressing: rolling back to 1.0.0", status.Failed},
		{failedUpgrade().AutoRollback(api.PhaseApplied), "False UpgradeRolledBack: 2.0.0 failed: it crashed\nrolled back to 1.0.0", status.RolledBack},
		{
			failedUpgrade().AutoRollback(api.PhaseFailed),
			"False RollbackFailed: 2.0.0 failed: it crashed\nthe rollback to 1.0.0 failed: it crashed", status.Failed,
		},
		{failedUpgrade().RollBack(1, api.PhaseApplied), "True RolledBack: rolled back to 1.0.0, as in revision 1", status.Restored},
	} {
		ready := status.ReadyCondition(&c.history.Record)
		if got := describe(ready); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		result, err := status.ResultOf(&ready, c.history.Held() == api.HoldRollback)
		if result != c.result || (err == nil) != (ready.Status == metav1.ConditionTrue) {
			t.Errorf("%s: got %s and %v, want %s", c.want, result, err, c.result)
		}
	}
}

func TestBlocked(t *testing.T) {
	cause := hint.With(errors.New("it clashes"), "rename it")
	for _, c := range []struct {
		got    metav1.Condition
		want   string
		result status.Result
	}{
		{status.Blocked(cause, false), "False InvalidConfiguration: it clashes\nhint: rename it", status.Failed},
		{status.Blocked(status.WithReason(api.ReasonConflict, cause), false), "False Conflict: it clashes\nhint: rename it", status.Failed},
		{status.Blocked(status.WaitsFor("db", false), false), "False RequirementsNotMet: waiting for db to be ready", status.Skipped},
		{status.Blocked(status.WaitsFor("shop", true), true), "False Terminating: waiting for shop to be removed", status.Failed},
		{status.SuspendedUnready(), "False Progressing: suspended before it was ready", status.Failed},
	} {
		if got := describe(c.got); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		if result, _ := status.ResultOf(&c.got, false); result != c.result {
			t.Errorf("%s: got %s, want %s", c.want, result, c.result)
		}
	}
	if result, err := status.ResultOf(nil, false); result != status.Failed || err == nil {
		t.Errorf("no condition gives %s and %v", result, err)
	}
}

func TestAnErrorSurvivesACondition(t *testing.T) {
	words := rapid.StringMatching(`[a-z%]{1,8}(\n?[a-z %]{1,8}){0,3}`)
	rapid.Check(t, func(t *rapid.T) {
		sent := errors.New(words.Draw(t, "message"))
		for _, next := range rapid.SliceOfNDistinct(words, 0, 3, rapid.ID).Draw(t, "hints") {
			sent = hint.With(sent, "%s", next)
		}
		_, received := status.ResultOf(new(status.Blocked(sent, false)), false)
		if received.Error() != sent.Error() || !slices.Equal(hint.Of(received), hint.Of(sent)) {
			t.Fatalf("sent %q with %q, and received %q with %q", sent, hint.Of(sent), received, hint.Of(received))
		}
	})
}

func TestALongMessageIsClippedBetweenCharacters(t *testing.T) {
	clipped := status.Clip("x" + strings.Repeat("é", 4096))
	if !utf8.ValidString(clipped) || len(clipped) > 4100 || !strings.HasSuffix(clipped, "é…") {
		t.Errorf("got %d bytes that end in %q", len(clipped), clipped[len(clipped)-8:])
	}
}

func TestSourceCondition(t *testing.T) {
	for reason, source := range map[string]*api.PackageSource{api.ReasonValid: v1, api.ReasonInvalidConfiguration: Source("shop", "one")} {
		if got := status.SourceCondition(source); got.Reason != reason {
			t.Errorf("got %s, want %s", describe(got), reason)
		}
	}
}

func TestList(t *testing.T) {
	notReady, notRemoved := status.WaitsFor("db", false), status.WaitsFor("old", true)
	for want, errs := range map[string][]error{
		"<nil>":                          nil,
		"skipped, since db is not ready": {notReady},
		"title\n  skipped, since old was not removed\n  two\n    lines": {notRemoved, errors.New("two\nlines\n")},
	} {
		list := status.List("title", errs)
		if got := fmt.Sprint(list); got != want || len(errs) > 0 && !errors.Is(list, errs[0]) {
			t.Errorf("got %q, want %q around its first error", got, want)
		}
	}
}

func TestUpdate(t *testing.T) {
	minutes := status.Backoff(func(failures int) time.Duration { return time.Duration(failures)*time.Minute - time.Millisecond })
	history := failedUpgrade().AutoRollback(api.PhaseApplied).Try(v2, api.PhaseFailed)
	got := api.PackageStatus{HandledRequest: "earlier", Progress: &api.Progress{Request: "earlier"}}
	update := status.Update{
		Ready: status.ReadyCondition(&history.Record), Dependencies: status.Dependencies([]string{"db", "cache"}, []string{"cache"}),
		HeldBack: new("blog needs <2"), Backoff: minutes,
	}
	update.ApplyTo(&got, &history.Record)
	want := api.PackageStatus{
		Conditions: got.Conditions, Version: "1.0.0", Build: new(int32(0)), CurrentRevision: 3, HandledRequest: "earlier", Progress: &api.Progress{Request: "earlier"},
		Dependencies: map[string]api.DependencyStatus{"db": {Ready: true}, "cache": {}},
		Retry:        &api.RetryStatus{Attempts: 2, NextAttempt: new(metav1.NewTime(FailedAt.Add(2 * time.Minute)))},
		History: []api.HistoryEntry{
			{Revision: 4, Version: "2.0.0", Phase: api.PhaseFailed, RollbackSafe: true}, {Revision: 3, Version: "1.0.0", Phase: api.PhaseApplied, RollbackSafe: true},
			{Revision: 2, Version: "2.0.0", Phase: api.PhaseFailed, RollbackSafe: true}, {Revision: 1, Version: "1.0.0", Phase: api.PhaseApplied, RollbackSafe: true},
		},
	}
	if !api.EqualJSON(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}

	history.Try(v2, api.PhaseApplying)
	status.Update{Ready: status.ReadyCondition(&history.Record), Request: "new", Backoff: minutes}.ApplyTo(&got, &history.Record)
	if got.Retry != nil || got.Progress != nil || got.HandledRequest != "new" || !meta.IsStatusConditionTrue(got.Conditions, api.ConditionHeldBack) {
		t.Errorf("a new attempt must clear the retry and the progress, and leave HeldBack alone: %+v", got)
	}

	history.Try(v2, api.PhaseApplied)
	status.Update{Ready: status.ReadyCondition(&history.Record), HeldBack: new(""), Backoff: minutes}.ApplyTo(&got, &history.Record)
	if len(got.Conditions) != 1 || got.Conditions[0].ObservedGeneration != 1 || got.Retry != nil {
		t.Errorf("a success must leave Ready alone, at the Package's generation: %+v", got)
	}
}

func TestAFollowerSeesEachEndOnce(t *testing.T) {
	var entries []api.ComponentProgress
	shown := 0
	for _, c := range []struct {
		label string
		phase status.Phase
		want  string
	}{
		{"a", status.PhaseWorking, "a Working"},
		{"b", status.PhaseWorking, "a Working, b Working"},
		{"a", status.PhaseSucceeded, "b Working, a Succeeded"},
		{"b", status.PhaseFailed, "b Failed"},
		{"a", status.PhaseWorking, "a Working"},
	} {
		entries = status.WithEvent(entries, status.Event{Label: c.label, Phase: c.phase})
		var events []status.Event
		var seen []string
		events, shown = status.EventsOf("shop", entries, shown)
		for _, event := range events {
			seen = append(seen, event.Label+" "+string(event.Phase))
		}
		if got := strings.Join(seen, ", "); got != c.want {
			t.Errorf("after %s %s the follower sees %q, want %q", c.label, c.phase, got, c.want)
		}
	}
}
