package schedule_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	. "github.com/kubepkg/kubepkg/internal/install/state/statetest"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/operator/schedule"
)

var (
	db1   = Source("db", "1.0.0", Variant("small"))
	db2   = Source("db", "2.0.0", Variant("small"))
	shop1 = Source("shop", "1.0.0", Needs("db", ""))
	shop2 = Source("shop", "2.0.0", Needs("db", "^2"))

	// now is half a minute after every failure.
	now = FailedAt.Add(30 * time.Second)
)

func aMinuteEach(failures int) time.Duration { return time.Duration(failures) * time.Minute }

// pass is the input of one decision.
type pass struct{ schedule.Input }

func newPass(t *testing.T, offers Catalog, histories ...*History) pass {
	t.Helper()
	set, err := intent.FromStored(t.Context(), intent.Input{State: State(histories...), Catalog: offers})
	if err != nil {
		t.Fatal(err)
	}
	return pass{schedule.Input{
		Intents: set, Jobs: map[string]schedule.Job{}, Touched: map[string]bool{}, Attempts: schedule.Attempts{}, Backoff: aMinuteEach, Now: now,
	}}
}

// running gives a package a job that aims at its intent, and then edits that job.
func (p pass) running(name string, edits ...func(*schedule.Job)) pass {
	var job schedule.Job
	for _, next := range p.Intents.Intents {
		if next.Package == name {
			job.Goal = next.Goal()
		}
	}
	for _, edit := range edits {
		edit(&job)
	}
	p.Jobs[name] = job
	return p
}

// after records that the job which a package would get now has ended with a result.
func (p pass) after(name string, result status.Result) pass {
	for _, start := range schedule.Decide(p.Input).Start {
		if start.Intent.Package == name {
			p.Attempts.Record(name, start.Inputs, result, aMinuteEach, now)
		}
	}
	return p
}

func (p pass) touched(name string) pass {
	p.Touched[name] = true
	return p
}

func (p pass) later(by time.Duration) pass {
	p.Now = p.Now.Add(by)
	return p
}

func describe(d schedule.Decision) string {
	var lines []string
	for _, start := range d.Start {
		line := "start " + start.Intent.Package
		if start.Independent {
			line += " at once"
		}
		if len(start.Unready) > 0 {
			line += " without " + strings.Join(start.Unready, ",")
		}
		if start.Timeout > 0 {
			line += " for " + start.Timeout.String()
		}
		lines = append(lines, line)
	}
	for _, idle := range d.Idle {
		line := "idle " + idle.Intent.Package
		if idle.Status != nil {
			line += " (" + strings.ReplaceAll(idle.Status.Ready.Message, "\n", ", ") + ")"
		}
		lines = append(lines, line)
	}
	for _, blocked := range d.Blocked {
		lines = append(lines, fmt.Sprintf("blocked %s (%s %v)", blocked.Record.Name, blocked.Status.Ready.Reason, blocked.Status.Dependencies))
	}
	for i, names := range [][]string{d.Stop, d.Continue, d.StillTouched} {
		for _, name := range names {
			lines = append(lines, []string{"stop ", "continue ", "still touched "}[i]+name)
		}
	}
	if d.Waiting {
		lines = append(lines, "waiting")
	}
	if !d.Next.IsZero() {
		lines = append(lines, "again in "+d.Next.Sub(now).String())
	}
	return strings.Join(lines, "; ")
}

func TestDecide(t *testing.T) {
	old, all := Catalog{db1, shop1}, Catalog{db1, db2, shop1, shop2}
	requested := func(p *api.Package) {
		p.SetRequest(api.Request{ID: "r1", Timeout: metav1.Duration{Duration: time.Minute}})
	}
	failedInstall := func(edits ...PackageEdit) *History { return Declared("db", edits...).Try(db1, api.PhaseFailed) }
	failedUpgrade := func() *History { return Installed(db1).Try(db2, api.PhaseFailed).AutoRollback(api.PhaseApplied) }
	otherGoal := func(job *schedule.Job) { job.Goal = "other" }
	needsSmall := Source("app", "1.0.0", Requires(api.Requirement{Package: "db", Variant: "small"}))
	const (
		dbFailed     = "idle db (1.0.0 failed: it crashed)"
		dbRolledBack = "idle db (2.0.0 failed: it crashed, rolled back to 1.0.0)"
	)
	for _, c := range []struct {
		name string
		pass pass
		want string
	}{
		{"new packages start together", newPass(t, old, Declared("db"), Declared("shop")), "start db; start shop"},
		{"an installed package is looked at once", newPass(t, old, Installed(db1)), "start db"},
		{"and then left alone", newPass(t, old, Installed(db1)).after("db", status.Unchanged), "idle db (1.0.0 is ready)"},
		{"until its values change", newPass(t, old, Installed(db1)).after("db", status.Unchanged).touched("db"), "start db"},
		{"or a CLI asks", newPass(t, old, Installed(db1, requested)).after("db", status.Unchanged), "start db for 1m0s"},

		{"a refusal backs off", newPass(t, old, Declared("db")).after("db", status.Refused), "idle db; waiting; again in 1m0s"},
		{"and is tried again", newPass(t, old, Declared("db")).after("db", status.Refused).later(time.Minute), "start db"},
		{"a failed revision backs off from when it failed", newPass(t, old, failedInstall()), dbFailed + "; waiting; again in 30s"},
		{"and is tried again too", newPass(t, old, failedInstall()).later(time.Minute), "start db"},
		{"a request cuts the pause short", newPass(t, old, failedInstall(requested)), "start db for 1m0s"},
		{"an interrupted revision is resumed at once", newPass(t, old, failedInstall().Try(db1, api.PhaseApplying)), "start db"},
		{"an owed rollback waits for nothing", newPass(t, all, Installed(db1).Try(db2, api.PhaseFailed)), "start db at once"},
		{"suspended before it was ready", newPass(t, old, failedInstall(Suspended)), "idle db (suspended before it was ready); waiting"},

		{
			"a dependent waits for a failed install", newPass(t, old, failedInstall(), Declared("shop")),
			dbFailed + "; idle shop (waiting for db to be ready); waiting; again in 30s",
		},
		{"unless it is up to date", newPass(t, old, failedInstall(), Installed(shop1)), "start shop at once without db; " + dbFailed + "; waiting; again in 30s"},
		{
			"a rolled-back version serves if it will do", newPass(t, all, failedUpgrade(), Declared("shop", Constraint("^1"))),
			"start shop without db; " + dbRolledBack + "; waiting; again in 30s",
		},
		{
			"and not if it is too old", newPass(t, all, failedUpgrade(), Declared("shop")),
			dbRolledBack + "; idle shop (waiting for db to be ready); waiting; again in 30s",
		},
		{
			"or in another variant", newPass(t, Catalog{db1, needsSmall}, Installed(db1, Dependency), Declared("app")).after("db", status.Refused),
			"idle db; idle app (waiting for db to be ready); waiting; again in 1m0s",
		},
		{
			"a removal waits for its dependents' removal", newPass(t, old, Installed(db1, Deleted), Installed(shop1, Deleted)).after("shop", status.Failed),
			"idle shop; idle db (waiting for shop to be removed); waiting; again in 1m0s",
		},
		{"a package that cannot be solved", newPass(t, old, Declared("shop")), "blocked shop (RequirementsNotMet map[db:{false}]); waiting"},

		{"a job goes on, and a dependent starts behind it", newPass(t, old, Declared("db"), Declared("shop")).running("db"), "start shop; continue db"},
		{"a job with an old goal is stopped", newPass(t, old, Declared("db"), Declared("shop")).running("db", otherGoal), "idle shop; stop db; waiting"},
		{"so is one with old values", newPass(t, old, Declared("db")).running("db").touched("db"), "stop db; still touched db; waiting"},
		{"and one that a new request overtakes", newPass(t, old, Declared("db", requested)).running("db"), "stop db; waiting"},
		{"but not for its own request", newPass(t, old, Declared("db", requested)).running("db", func(j *schedule.Job) { j.Request = "r1" }), "continue db"},
		{"and one whose package is blocked", newPass(t, old, Declared("shop")).running("shop"), "stop shop; waiting"},
		{"one that has just ended is looked at again", newPass(t, old, Declared("db")).running("db", func(j *schedule.Job) { j.Ended = true }), "stop db; waiting"},
	} {
		if got := describe(schedule.Decide(c.pass.Input)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestANewVariantWaitsForWhatItNeeds(t *testing.T) {
	p := newPass(t, Catalog{db1, shop1}, Declared("db").Try(db1, api.PhaseFailed), Installed(shop1))
	p.Intents.Intents[1].Target.Variant = "large"
	if decision := schedule.Decide(p.Input); len(decision.Start) > 0 {
		t.Errorf("got %s", describe(decision))
	}
}

func TestAttempts(t *testing.T) {
	attempts := schedule.Attempts{}
	for _, c := range []struct {
		name, inputs string
		result       status.Result
		want         schedule.Attempts
	}{
		{"db", "a", status.Refused, schedule.Attempts{"db": {Inputs: "a", Failures: 1, RetryAt: now.Add(time.Minute)}}},
		{"db", "a", status.Failed, schedule.Attempts{"db": {Inputs: "a", Failures: 2, RetryAt: now.Add(2 * time.Minute)}}},
		{"db", "b", status.Refused, schedule.Attempts{"db": {Inputs: "b", Failures: 1, RetryAt: now.Add(time.Minute)}}},
		{"shop", "c", status.Removed, schedule.Attempts{"db": {Inputs: "b", Failures: 1}}},
		{"shop", "c", status.Unchanged, schedule.Attempts{"db": {Inputs: "b", Failures: 1}, "shop": {Inputs: "c"}}},
	} {
		attempts.Record(c.name, c.inputs, c.result, aMinuteEach, now)
		if !maps.Equal(attempts, c.want) {
			t.Fatalf("after %s %s: got %v, want %v", c.name, c.result, attempts, c.want)
		}
	}
	attempts.ForgetUpToDate()
	if want := (schedule.Attempts{"db": {Inputs: "b", Failures: 1}}); !maps.Equal(attempts, want) {
		t.Errorf("got %v, want %v", attempts, want)
	}
}

func TestReaders(t *testing.T) {
	refs := []api.ValuesReference{{Kind: "Secret", Name: "login"}, {Kind: "ConfigMap", Namespace: "shared", Name: "sizes"}}
	set := newPass(t, Catalog{db1, shop1},
		Declared("db", Overriding("db", api.ComponentOverride{Namespace: "data", ValuesFrom: refs})),
		Declared("shop", Overriding("shop", api.ComponentOverride{Enabled: new(false), ValuesFrom: refs})),
		Declared("gone", Deleted),
	).Intents.Set
	set.Settings.ValuesSecret = "platform/values"
	want := map[schedule.Reference][]string{
		{Kind: "Secret", Namespace: "platform", Name: "values"}: {"db", "shop"},
		{Kind: "Secret", Namespace: "data", Name: "login"}:      {"db"},
		{Kind: "ConfigMap", Namespace: "shared", Name: "sizes"}: {"db"},
	}
	if got := schedule.Readers(&set); !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestADependencyWhoseJobHasJustEndedIsReportedAsBefore(t *testing.T) {
	for _, before := range []bool{true, false} {
		reported := func(p *api.Package) { p.Status.Dependencies = map[string]api.DependencyStatus{"db": {Ready: before}} }
		p := newPass(t, Catalog{db1, shop1}, Installed(db1), Installed(shop1, reported)).
			after("shop", status.Unchanged).running("db", func(j *schedule.Job) { j.Ended = true })
		if got := schedule.Decide(p.Input).Idle[0].Status.Dependencies["db"]; got.Ready != before {
			t.Errorf("db was reported with ready=%t, and now with ready=%t", before, got.Ready)
		}
	}
}

func TestLaunch(t *testing.T) {
	asked := func(p *api.Package) { p.SetRequest(api.Request{ID: "r1"}) }
	other := Source("other", "1.0.0")
	all := Catalog{db1, shop1, other}
	for _, c := range []struct {
		name string
		pass pass
		// slow has not finished after that time.
		slow  string
		after time.Duration
		want  string
	}{
		{"first installs do not wait for each other", newPass(t, all, Declared("db"), Declared("other")), "db", 0, "other"},
		{"a dependent waits for its dependency", newPass(t, all, Declared("db"), Declared("shop")), "db", time.Hour, ""},
		{"what runs may give an object up, and waits a little", newPass(t, all, Installed(db1), Declared("other")), "other", time.Second, "again in 2s"},
		{"but not for long", newPass(t, all, Installed(db1), Declared("other")), "other", 2 * time.Second, "db"},
		{"one request is one plan", newPass(t, all, Declared("db", asked), Declared("other", asked)), "db", time.Hour, ""},
	} {
		starts, drafts := schedule.Decide(c.pass.Input).Start, map[string]schedule.Draft{}
		for _, start := range starts {
			drafts[start.Intent.Package] = schedule.Draft{Done: start.Intent.Package != c.slow, Began: now}
		}
		var got []string
		launched, next := schedule.Launch(starts, drafts, now.Add(c.after))
		for _, i := range launched {
			got = append(got, starts[i].Intent.Package)
		}
		if !next.IsZero() {
			got = append(got, "again in "+next.Sub(now).String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
