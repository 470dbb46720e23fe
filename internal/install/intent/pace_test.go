package intent_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	. "github.com/kubepkg/kubepkg/internal/install/state/statetest"
)

func TestWhenTheOperatorUpgradesByItself(t *testing.T) {
	v1, v2, v3 := Source("db", "1.0.0"), Source("db", "1.0.1"), Source("db", "1.0.2")
	app1, app2 := Source("app", "1.0.0", Needs("db", "")), Source("app", "1.1.0", Needs("db", ">=1.0.1"))
	policy := func(upgrade api.UpgradePolicy) PackageEdit { return func(p *api.Package) { p.Spec.Upgrade = &upgrade } }
	manual := policy(api.UpgradePolicy{Mode: api.UpgradeManual})
	window := func(start, end string) PackageEdit {
		return policy(api.UpgradePolicy{Window: &api.WindowGate{Start: start, End: end}})
	}
	tried := func(failures int) PackageEdit {
		return func(p *api.Package) {
			p.SetAutoUpgrade(api.AutoUpgrade{Version: "1.0.1", Failures: failures, Spec: state.Fingerprint(&p.Spec)})
		}
	}
	rolledBack := func(edits ...PackageEdit) *History {
		return Installed(v1).Try(v2, api.PhaseFailed).AutoRollback(api.PhaseApplied).Edit(edits...)
	}
	inSet := func(pins ...api.Pin) PackageEdit {
		return func(p *api.Package) {
			p.Labels, p.Spec.InstallRequirements = map[string]string{api.LabelPackageSet: "base"}, true
			Annotated(api.AnnotationPackageSetPins, api.AnnotationText(api.Pins{Gated: true, Packages: pins}))(p)
		}
	}
	both, all := Catalog{v1, v2}, Catalog{v1, v2, v3, app1, app2}
	for _, c := range []struct {
		name      string
		offers    Catalog
		histories []*History
		want      string
	}{
		{"by default at once", both, []*History{Installed(v1)}, "db 1.0.1 automatic"},
		{"Manual waits", both, []*History{Installed(v1, manual)}, "db 1.0.0 (1.0.1 AwaitingApproval)"},
		{"for the version that is approved", all, []*History{Installed(v1, manual, Annotated(api.AnnotationApproved, "1.0.1"))}, "db 1.0.1 automatic (1.0.2 AwaitingApproval)"},
		{"and not for an edit of the constraint", both, []*History{Installed(v1, manual).Edit(Constraint("1.0.1"))}, "db 1.0.1"},
		{"it holds a requirer back", all, []*History{Installed(v1, manual), Installed(app1)}, "db 1.0.0 (1.0.2 AwaitingApproval); app 1.0.0"},
		{"and its dependencies", all, []*History{Installed(v1, Dependency), Installed(app1, manual)}, "db 1.0.0 (1.0.2 AwaitingApproval); app 1.0.0 (1.1.0 AwaitingApproval)"},
		{"a closed window", both, []*History{Installed(v1, window("22:00", "23:00"))}, "db 1.0.0 (1.0.1 OutsideWindow); again at 22:00"},
		{"an open window", both, []*History{Installed(v1, window("11:00", "13:00"))}, "db 1.0.1 automatic"},
		{"a failure is tried again", both, []*History{rolledBack(tried(2))}, "db 1.0.1 automatic"},
		{"until the attempts are used up", both, []*History{rolledBack(tried(3))}, "db 1.0.0 (1.0.1 AttemptsExhausted)"},
		{"or the version is withdrawn", Catalog{v1}, []*History{rolledBack(tried(1))}, "db 1.0.0"},
		{"the retry annotation starts the count again", both, []*History{rolledBack(tried(3), Annotated(api.AnnotationRetry, "now"))}, "db 1.0.1 automatic"},
		{"a newer version is taken", all, []*History{rolledBack(tried(3))}, "db 1.0.2 automatic"},
		{"no requirer's upgrade brings the failed one", Catalog{v1, v2, app1, app2}, []*History{rolledBack(tried(3)), Installed(app1)}, "db 1.0.0 (1.0.1 AttemptsExhausted); app 1.0.0"},
		{"what a person asks for has no limit", both, []*History{rolledBack(tried(3), Constraint("1.0.1"))}, "db 1.0.1"},
		{"the old version can be pinned after it has left the index", Catalog{v2}, []*History{rolledBack(Constraint("1.0.0"))}, "db 1.0.0"},
		{"a set's packages wait for it", all, []*History{Installed(v1, Dependency), Installed(app1, inSet())}, "db 1.0.0 (1.0.2 AwaitingRollout); app 1.0.0 (1.1.0 AwaitingRollout)"},
		{"its pins cover what is still to come", Catalog{v1, v2, v3, app1}, []*History{Declared("app", inSet(api.Pin{Name: "db", Version: "1.0.1"}))}, "db 1.0.1; app 1.0.0"},
		{"and not the member's own packages", Catalog{v1, v2, app1}, []*History{Installed(v2), Installed(app1, inSet(api.Pin{Name: "db", Version: "1.0.0"}))}, "db 1.0.1; app 1.0.0"},
	} {
		set, err := intent.FromStored(t.Context(), intent.Input{State: State(c.histories...), Catalog: c.offers, Now: time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)})
		if err != nil || len(set.Blocked) > 0 {
			t.Fatal(c.name, err, set.Blocked)
		}
		var got []string
		for _, next := range set.Intents {
			line := next.Package + " " + next.Target.Source.Spec.Version
			if next.Automatic {
				line += " automatic"
			}
			if next.Waiting.Reason != "" {
				line += fmt.Sprintf(" (%s %s)", next.Waiting.Version, next.Waiting.Reason)
			}
			got = append(got, line)
		}
		if !set.Next.IsZero() {
			got = append(got, set.Next.Format("again at 15:04"))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, strings.Join(got, "; "), c.want)
		}
	}
}
