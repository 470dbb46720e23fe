package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/kubepkg/kubepkg/internal/api"
)

func (f *fleet) expect(t *testing.T, running, reason string) {
	t.Helper()
	if paused := meta.FindStatusCondition(f.set.Status.Conditions, api.ConditionRolloutPaused); f.running() != running || paused.Reason != reason {
		t.Fatalf("the members run %s and the rollout is %s, want %s and %s\n%+v", f.running(), paused.Reason, running, reason, f.set.Status)
	}
}

func paced() *fleet {
	f := newFleet(5, api.Rollout{Canary: selector("ring", "canary"), MaxInProgress: 1})
	f.settle()
	return f
}

func TestAFailedCanaryStopsTheChangeUntilTheNext(t *testing.T) {
	f := paced()
	f.change("2")
	f.step()
	f.report(0, api.ReasonUpgradeRolledBack)
	f.step()
	f.report(0, api.ReasonProgressing)
	f.step()
	if f.expect(t, "21111", api.ReasonClusterFailed); !f.set.Status.Clusters[0].Failed {
		t.Error("the status forgot the failure")
	}
	f.change("3")
	f.settle()
	f.expect(t, "33333", api.ReasonRolling)
}

func TestSelectorsTakeExpressions(t *testing.T) {
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	f := newFleet(4, api.Rollout{Canary: expression("ring", metav1.LabelSelectorOpDoesNotExist)})
	f.set.Spec.ClusterSelector = expression("env", metav1.LabelSelectorOpNotIn, "test", "lab")
	f.clusters[2].Labels["env"] = "lab"
	f.step()
	f.expect(t, "-1-1", api.ReasonRolling)
	f.settle()
	f.expect(t, "11-1", api.ReasonRolling)
}

func TestWithoutPauseOnFailureTheRestGoOn(t *testing.T) {
	f := newFleet(3, api.Rollout{MaxInProgress: 1, PauseOnFailure: new(false)})
	f.step()
	f.report(0, api.ReasonUpgradeFailed)
	f.step()
	f.expect(t, "11-", api.ReasonRolling)
}

func TestAnUnreachableClusterHoldsNoSlotAndCatchesUp(t *testing.T) {
	f := paced()
	f.change("2")
	f.step()
	f.report(0, api.ReasonSucceeded)
	f.step()
	f.views[1].Link, f.views[2].Link = Down, Down
	f.settle()
	f.expect(t, "22122", api.ReasonRolling)
	f.views[1].Link, f.views[2].Link = Up, Up
	f.settle()
	if f.expect(t, "22222", api.ReasonRolling); !meta.IsStatusConditionTrue(f.set.Status.Conditions, api.ConditionReady) {
		t.Error("the set is not ready")
	}
}

func TestNoChangeGoesPastAMissingCanary(t *testing.T) {
	f := paced()
	f.views[0].Link = Down
	f.change("2")
	f.settle()
	f.expect(t, "11111", api.ReasonCanaryUnreachable)
	f.views[0].Link = Up
	delete(f.clusters[0].Labels, "ring")
	f.settle()
	f.expect(t, "11111", api.ReasonNoCanary)
}

func TestARestartedHubKeepsItsSlots(t *testing.T) {
	f := newFleet(3, api.Rollout{MaxInProgress: 1})
	f.step()
	f.views[0].Link = Connecting
	f.step()
	f.expect(t, "1--", api.ReasonRolling)
}

func TestARestoredHubStartsNoClusterBeforeItHasSeenTheFailedOne(t *testing.T) {
	f := newFleet(2, api.Rollout{MaxInProgress: 1})
	f.settle()
	f.change("2")
	f.step()
	f.report(0, api.ReasonUpgradeFailed)
	f.set.Status, f.views[0].Link = api.PackageSetStatus{}, Connecting
	f.step()
	f.step()
	f.expect(t, "21", api.ReasonRolling)
	f.views[0].Link = Up
	f.step()
	f.expect(t, "21", api.ReasonClusterFailed)
}

func TestAnApprovalOutlivesARestart(t *testing.T) {
	f := newFleet(2, api.Rollout{Canary: selector("ring", "canary"), Gates: []api.Gate{{Approval: &api.ApprovalGate{}}}})
	f.settle()
	f.views[0].Link = Connecting
	f.step()
	f.approve()
	f.step()
	f.expect(t, "1-", api.ReasonRolling)
	f.views[0].Link = Up
	f.step()
	f.expect(t, "11", api.ReasonRolling)
}

func TestDroppingEveryClusterNeedsApproval(t *testing.T) {
	f := paced()
	f.clusters[4].Labels["env"] = "test"
	f.settle()
	f.expect(t, "1111-", api.ReasonRolling)
	f.set.Spec.ClusterSelector, f.set.Spec.Rollout = selector("env", "test"), nil
	f.settle()
	f.expect(t, "11111", api.ReasonAwaitingApproval)
	f.views[3].Link = Down
	f.approve()
	f.settle()
	if f.expect(t, "---11", api.ReasonRolling); !f.set.Status.DropApproved {
		t.Error("the status forgot the approval while a cluster has yet to leave")
	}
	f.views[3].Link = Up
	f.settle()
	f.expect(t, "----1", api.ReasonRolling)
	f.set.Spec.ClusterSelector = selector("env", "none")
	f.settle()
	f.expect(t, "----1", api.ReasonAwaitingApproval)
}

func TestSoakStartsAgainAfterTrouble(t *testing.T) {
	f := newFleet(2, api.Rollout{Canary: selector("ring", "canary"), Soak: &metav1.Duration{Duration: time.Hour}})
	f.settle()
	f.now = f.now.Add(50 * time.Minute)
	f.report(0, api.ReasonProgressing)
	f.settle()
	f.now = f.now.Add(50 * time.Minute)
	f.settle()
	f.expect(t, "1-", api.ReasonRolling)
	if soaked := f.now.Sub(f.set.Status.Clusters[0].HealthySince.Time).Round(time.Minute); soaked != 50*time.Minute {
		t.Errorf("the canary has soaked for %s", soaked)
	}
	f.now = f.now.Add(f.last.Wake)
	f.step()
	f.expect(t, "11", api.ReasonRolling)
}

func TestGatesOpenInOrderAndForOneChange(t *testing.T) {
	f := newFleet(2, api.Rollout{Canary: selector("ring", "canary"), Gates: []api.Gate{
		{Job: &api.JobGate{Namespace: "checks", Spec: apiextensionsv1.JSON{Raw: []byte("{}")}}},
		{Window: &api.WindowGate{Start: "22:00", End: "02:00"}},
		{Approval: &api.ApprovalGate{}},
	}})
	stale := ""
	for _, c := range [][3]string{{"1", "1-", "11"}, {"2", "21", "22"}, {"1", "12", "11"}} {
		f.change(c[0])
		f.settle()
		if f.expect(t, c[1], api.ReasonGateClosed); f.set.Status.ChangeGeneration != f.set.Generation {
			t.Errorf("the change is of generation %d, not %d", f.set.Status.ChangeGeneration, f.set.Generation)
		}
		f.jobs[f.last.Job.Name] = Job{Succeeded: true}
		f.set.Annotations = map[string]string{api.AnnotationApproved: stale}
		f.step()
		f.expect(t, c[1], api.ReasonAwaitingApproval)
		if stale == "" {
			stale = f.set.Status.PendingApproval
		}
		f.approve()
		f.settle()
		f.expect(t, c[1], api.ReasonGateClosed)
		f.now = f.now.Add(f.last.Wake)
		f.settle()
		f.expect(t, c[2], api.ReasonRolling)
		f.now = f.now.Add(12 * time.Hour)
	}
}

func TestWindows(t *testing.T) {
	// Berlin's clocks go forward on Sunday, 31 March 2030.
	window := &api.WindowGate{Days: []string{"Sun"}, Start: "22:00", End: "02:00", TimeZone: "Europe/Berlin"}
	for now, want := range map[string]time.Duration{
		"2030-03-24T20:59:00Z": time.Minute,
		"2030-03-25T00:59:00Z": 0,
		"2030-03-25T01:00:00Z": 163 * time.Hour,
	} {
		at, _ := time.Parse(time.RFC3339, now)
		if got, err := window.UntilOpen(at); got != want || err != nil {
			t.Errorf("at %s: %s (%v), want %s", now, got, err, want)
		}
	}
}

func TestWhatIsNotTheSetsIsLeftAlone(t *testing.T) {
	f := newFleet(2, api.Rollout{MaxInProgress: 1})
	f.views[0].Packages["app"] = &api.Package{ObjectMeta: metav1.ObjectMeta{Name: "app"}, Spec: api.PackageSpec{Version: "0"}}
	f.settle()
	if f.expect(t, "01", api.ReasonRolling); f.set.Status.Clusters[0].Phase != api.ClusterBlocked {
		t.Errorf("got %+v", f.set.Status.Clusters[0])
	}
}

func TestMistakesInASet(t *testing.T) {
	f := newFleet(1, api.Rollout{Gates: []api.Gate{
		{Window: &api.WindowGate{Start: "01:00", End: "02:00", TimeZone: "Berlin"}},
		{Job: &api.JobGate{Spec: apiextensionsv1.JSON{Raw: []byte(`{"templat":{}}`)}}},
	}})
	f.set.Spec.Packages = []api.SetPackage{{Name: "a"}, {Name: "a", Spec: api.PackageSpec{Version: "new"}}}
	_, err := Desire(f.set)
	for _, want := range []string{`"Berlin" is not a time zone`, `unknown field "templat"`, "package a: is listed twice", `"new" is not a version constraint`} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %s in: %v", want, err)
		}
	}
}

func TestWhateverHappens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rollout := api.Rollout{MaxInProgress: rapid.Int32Range(0, 2).Draw(t, "maxInProgress")}
		if rapid.Bool().Draw(t, "canary") {
			rollout.Canary = selector("ring", "canary")
		}
		if rapid.Bool().Draw(t, "gate") {
			rollout.Gates = []api.Gate{{Approval: &api.ApprovalGate{}}}
		}
		f := newFleet(5, rollout)
		some := func(t *rapid.T) int { return rapid.IntRange(0, 4).Draw(t, "cluster") }
		version, approved := 1, false
		t.Repeat(map[string]func(*rapid.T){
			"change": func(*rapid.T) {
				version, approved = min(version+1, 9), approved && version == 9
				f.change(fmt.Sprint(version))
			},
			"link": func(t *rapid.T) {
				f.views[some(t)].Link = rapid.SampledFrom([]Link{Up, Up, Down, Connecting}).Draw(t, "link")
			},
			"succeed": func(t *rapid.T) { f.report(some(t), api.ReasonSucceeded) },
			"canary":  func(*rapid.T) { f.report(0, api.ReasonSucceeded) },
			"fail":    func(t *rapid.T) { f.report(some(t), api.ReasonUpgradeFailed) },
			"approve": func(*rapid.T) { approved = approved || f.set.Status.PendingApproval != ""; f.approve() },
			"": func(t *rapid.T) {
				before := f.running()
				f.step()
				checkStep(t, f, before, fmt.Sprint(version)[0], approved)
			},
		})
		for i := range f.views {
			f.views[i].Link = Up
		}
		f.settle()
		f.approve()
		f.settle()
		if f.running() != strings.Repeat(fmt.Sprint(version), 5) || f.set.Status.ReadyClusters != 5 {
			t.Fatalf("a healthy fleet ends at %s", f.running())
		}
	})
}

// checkStep judges by the members' objects, not by what the status says of them.
func checkStep(t *rapid.T, f *fleet, before string, version byte, approved bool) {
	rollout, after := f.set.Spec.Rollout, f.running()
	reason := func(i int) string {
		if app := f.views[i].Packages["app"]; after[i] == version && len(app.Status.Conditions) > 0 && app.Status.Conditions[0].ObservedGeneration == app.Generation {
			return app.Status.Conditions[0].Reason
		}
		return ""
	}
	busy, failed := 0, false
	for i, view := range f.views {
		if view.Link == Up && after[i] == version && reason(i) == "" {
			busy++
		}
		failed = failed || view.Link == Up && reason(i) == api.ReasonUpgradeFailed
	}
	for i := range after {
		isCanary := rollout.Canary != nil && i == 0
		switch {
		case after[i] == before[i]:
		case after[i] != version || f.views[i].Link != Up:
			t.Fatalf("%s became %s", before, after)
		case failed:
			t.Fatalf("c%d started after a failure", i)
		case rollout.MaxInProgress > 0 && busy > int(rollout.MaxInProgress):
			t.Fatalf("c%d made it %d at once", i, busy)
		case !isCanary && rollout.Canary != nil && (reason(0) != api.ReasonSucceeded || f.views[0].Link != Up):
			t.Fatalf("c%d went ahead of the canary", i)
		case !isCanary && rollout.Gates != nil && !approved:
			t.Fatalf("c%d passed the gate", i)
		}
	}
}

func BenchmarkTenThousandClusters(b *testing.B) {
	f := newFleet(10_000, api.Rollout{Canary: selector("ring", "canary"), MaxInProgress: 100})
	f.step()
	f.report(0, api.ReasonSucceeded)
	f.step()
	b.Run("decide", func(b *testing.B) {
		in := f.input()
		for b.Loop() {
			Decide(in)
		}
	})
	b.Run("observe and decide", func(b *testing.B) {
		for b.Loop() {
			Decide(f.input())
		}
	})
}
