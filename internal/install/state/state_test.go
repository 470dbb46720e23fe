package state_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	. "github.com/kubepkg/kubepkg/internal/install/state/statetest"
)

var (
	v1 = Source("shop", "1.0.0")
	v2 = Source("shop", "2.0.0")
	v3 = Source("shop", "3.0.0")
)

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		name    string
		history *History
		want    state.Standing
		good    bool
	}{
		{"no revision", Declared("shop"), state.NeverApplied, false},
		{"a revision without a status", Declared("shop").Try(v1, ""), state.Applying, false},
		{"an upgrade under way", Installed(v1).Try(v2, api.PhaseApplying), state.Applying, false},
		{"an install", Installed(v1), state.Applied, true},
		{"a failed upgrade", Installed(v1).Try(v2, api.PhaseFailed), state.Failed, false},
		{"its rollback under way", Installed(v1).Try(v2, api.PhaseFailed).AutoRollback(api.PhaseApplying), state.RollingBack, false},
		{"its rollback", Installed(v1).Try(v2, api.PhaseFailed).AutoRollback(api.PhaseApplied), state.RolledBackAfterFailure, true},
		{"its failed rollback", Installed(v1).Try(v2, api.PhaseFailed).AutoRollback(api.PhaseFailed), state.RollbackFailed, false},
		{"a requested rollback", Installed(v1).Try(v2, api.PhaseApplied).RollBack(1, api.PhaseApplied), state.RolledBackOnRequest, true},
	} {
		if got := c.history.Classify(); got != c.want || got.Good() != c.good {
			t.Errorf("%s: the standing is %d and good is %t, want %d and %t", c.name, got, got.Good(), c.want, c.good)
		}
	}
}

func TestUpToDateAndResumes(t *testing.T) {
	desired := state.Desired(Installed(v1).Latest())
	for _, c := range []struct {
		name              string
		history           *History
		variant           string
		upToDate, resumes bool
	}{
		{"never applied", Declared("shop"), api.DefaultVariant, false, false},
		{"applied", Installed(v1), api.DefaultVariant, true, false},
		{"applied in another variant", Installed(v1), "small", false, false},
		{"another version applied", Installed(v2), api.DefaultVariant, false, false},
		{"interrupted", Declared("shop").Try(v1, api.PhaseApplying), api.DefaultVariant, false, true},
		{"interrupted in another variant", Declared("shop").Try(v1, api.PhaseApplying), "small", false, false},
		{"a rollback that answers the digest", Installed(v2).Try(v1, api.PhaseFailed).AutoRollback(api.PhaseApplied), api.DefaultVariant, false, false},
	} {
		upToDate, resumes := c.history.UpToDate(desired, c.variant), c.history.Resumes(desired, c.variant)
		if upToDate != c.upToDate || resumes != c.resumes {
			t.Errorf("%s: up to date is %t and resumes is %t, want %t and %t", c.name, upToDate, resumes, c.upToDate, c.resumes)
		}
	}
}

func TestShouldRollBack(t *testing.T) {
	for whyNot, history := range map[string]*History{
		"":                             Installed(v1).Try(v2, api.PhaseFailed),
		"there is no earlier revision": Declared("shop").Try(v1, api.PhaseFailed),
		"its Package sets upgrade.atomic to false":                               Installed(v1, NotAtomic).Try(v2, api.PhaseFailed),
		"2.0.0 is not marked rollback-safe (rollback.safe in its PackageSource)": Installed(v1).Try(Source("shop", "2.0.0", Unsafe), api.PhaseFailed),
	} {
		if should, got := history.ShouldRollBack(); got != whyNot || should != (whyNot == "") {
			t.Errorf("got %t and %q, want the reason %q", should, got, whyNot)
		}
	}
}

func TestPrevious(t *testing.T) {
	three := func() *History { return Installed(v1).Try(v2, api.PhaseApplied).Try(v3, api.PhaseApplied) }
	for _, c := range []struct {
		name    string
		history *History
		// want is 0 if there is no revision to go back to.
		want int64
	}{
		{"never applied", Declared("shop"), 0},
		{"one revision", Installed(v1), 0},
		{"a failed install", Declared("shop").Try(v1, api.PhaseFailed), 0},
		{"three revisions", three(), 2},
		{"a failure in between", Installed(v1).Try(v2, api.PhaseFailed).Try(v3, api.PhaseApplied), 1},
		{"a failed upgrade", three().Try(v1, api.PhaseFailed), 3},
		{"a second rollback goes further back", three().RollBack(2, api.PhaseApplied), 1},
		{"a third has nowhere to go", three().RollBack(2, api.PhaseApplied).RollBack(1, api.PhaseApplied), 0},
		{"a failed rollback is tried again", three().RollBack(1, api.PhaseFailed), 1},
	} {
		var got int64
		previous, err := c.history.Previous()
		if err == nil {
			got = previous.Spec.Revision
		}
		if got != c.want {
			t.Errorf("%s: got revision %d (%v), want %d", c.name, got, err, c.want)
		}
	}
}

func TestFailuresInARow(t *testing.T) {
	desired := state.Desired(Installed(v2).Latest())
	failedOnce := func() *History { return Installed(v1).Try(v2, api.PhaseFailed).AutoRollback(api.PhaseApplied) }
	for _, c := range []struct {
		name    string
		history *History
		want    int
	}{
		{"never applied", Declared("shop"), 0},
		{"one failure", failedOnce(), 1},
		{"a second try under way", failedOnce().Try(v2, api.PhaseApplying), 1},
		{"two failures", failedOnce().Try(v2, api.PhaseFailed), 2},
		{"a success since", failedOnce().Try(v2, api.PhaseApplied), 0},
		{"another goal since", failedOnce().Try(v3, api.PhaseFailed), 0},
		{"a requested rollback since", failedOnce().RollBack(1, api.PhaseApplied), 0},
	} {
		got, last := c.history.Failures(desired)
		if got != c.want || (last != nil) != (c.want > 0) || last != nil && !state.FailedAt(last).Equal(FailedAt) {
			t.Errorf("%s: got %d failures, the last %v, want %d", c.name, got, last, c.want)
		}
	}
}

func TestWhatRuns(t *testing.T) {
	intended := func(source *api.PackageSource) *History {
		h := Declared("shop", func(p *api.Package) { p.Spec.Variant = "small" })
		h.Source = source
		return h
	}
	ahead := Installed(v1).Legacy()
	ahead.Source = v2
	for _, c := range []struct {
		name     string
		history  *History
		want     string
		recorded bool
	}{
		{"no Package", SourceOnly(v1), "nothing default", true},
		{"a source that a plan stored", intended(v1), "1.0.0 small", true},
		{"a source that a person stored", intended(Source("shop", "1.0.0", HandWritten)), "nothing small", true},
		{"a failed upgrade", Installed(v1).Try(v2, api.PhaseFailed), "2.0.0 default", true},
		{"a rollback", Installed(v1).Try(v2, api.PhaseApplied).RollBack(1, api.PhaseApplied), "1.0.0 default", true},
		{"a revision of kubepkg 1.3", Installed(v1).Legacy(), "1.0.0 default", true},
		{"one whose source was replaced", ahead, "1.0.0 default", false},
	} {
		version := "nothing"
		if source := c.history.Running(); source != nil {
			version = source.Spec.Version
		}
		if got, recorded := version+" "+c.history.RunningVariant(), c.history.Recorded(c.history.Latest()); got != c.want || recorded != c.recorded {
			t.Errorf("%s: %s runs and recorded is %t, want %s and %t", c.name, got, recorded, c.want, c.recorded)
		}
	}
}

func TestAHoldEndsWhenTheSpecChanges(t *testing.T) {
	history := Installed(v1).Hold(api.HoldLock)
	if got := history.Held(); got != api.HoldLock {
		t.Errorf("it is held by %q", got)
	}
	if got := history.Edit(Constraint("2")).Held(); got != "" {
		t.Errorf("it is still held by %q", got)
	}
}

func TestARevisionKeepsItsOwnOverrides(t *testing.T) {
	secret := []api.ValuesReference{{Kind: "Secret", Name: "login"}}
	history := Installed(v1, Overriding("shop", api.ComponentOverride{Namespace: "front", ValuesFrom: secret}))
	history.Edit(Overriding("shop", api.ComponentOverride{})).Try(v2, api.PhaseApplied).Try(v3, api.PhaseFailed)
	if got := history.Components(history.Revision(1))["shop"].Install.Namespace; got != "front" {
		t.Errorf("the first revision is in the namespace %s", got)
	}
	if !history.UsesSecrets() || Installed(v1).UsesSecrets() || Installed(v1).Legacy().UsesSecrets() {
		t.Error("only a package with a revision that refers to a Secret uses one")
	}
	if got := history.Restorable(release.Ref{Namespace: "shop", Name: "shop"}); !slices.Equal(got, []int{1}) {
		t.Errorf("the release can be restored to %v", got)
	}
}

func TestFind(t *testing.T) {
	observed := State(Installed(v1), SourceOnly(Source("draft", "1.0.0", HandWritten)))
	if record, err := observed.Find("shop"); err != nil || record.Latest().Spec.Version != "1.0.0" {
		t.Errorf("got %v, %v", record, err)
	}
	for name, next := range map[string]string{"shpo": "shop", "draft": "kubepkg list"} {
		if _, err := observed.Find(name); err == nil || !strings.Contains(strings.Join(hint.Of(err), " "), next) {
			t.Errorf("%s: got %v with the hints %q, want one with %q", name, err, hint.Of(err), next)
		}
	}
}

func TestBasis(t *testing.T) {
	db := Installed(Source("db", "1.0.0"))
	withMirror := State(Installed(v1), db)
	withMirror.Settings.Mirror = "oci://mirror.example"
	var many []*History
	for _, name := range strings.Fields("a b c d e f g h i j") {
		many = append(many, Declared(name))
	}
	for _, c := range []struct {
		name string
		now  *state.State
		want []string
	}{
		{"the same", State(Installed(v1), db), nil},
		{"a label", State(Installed(v1, Owned("team")), db), nil},
		{"a revision outside the plan", State(Installed(v1), Installed(db.Source).Try(db.Source, api.PhaseApplied)), nil},
		{"a revision in the plan", State(Installed(v1).Try(v1, api.PhaseApplied), db), []string{"the newest revision of shop changed", "the release shop/shop changed"}},
		{"a spec", State(Installed(v1, Constraint("1")), db), []string{"the Package shop changed"}},
		{"a package less", State(Installed(v1)), []string{"the Package db is gone", "the PackageSource db is gone"}},
		{"a setting", withMirror, []string{"the platform settings changed"}},
		{"many more", State(append(many, Installed(v1), db)...), []string{
			"the Package a is new", "the Package b is new", "the Package c is new", "the Package d is new",
			"the Package e is new", "the Package f is new", "the Package g is new", "the Package h is new", "and 2 more",
		}},
	} {
		var got []string
		var stale *state.StaleError
		if err := State(Installed(v1), db).Basis([]string{"shop"}).Compare(c.now.Basis([]string{"shop"})); errors.As(err, &stale) {
			got = stale.Changed
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestSettings(t *testing.T) {
	stored := state.Settings{Mirror: "oci://mirror.example", NamespaceLabels: map[string]string{"team": "a"}}
	for _, c := range []struct {
		name   string
		change state.SettingsChange
		want   state.Settings
	}{
		{"no flag keeps all", state.SettingsChange{}, stored},
		{"an empty flag clears", state.SettingsChange{Mirror: new(""), NamespaceLabels: map[string]string{}}, state.Settings{}},
		{"a flag sets", state.SettingsChange{Backend: new("flux"), Mirror: new("")}, state.Settings{Backend: "flux", NamespaceLabels: stored.NamespaceLabels}},
	} {
		if got := stored.With(c.change); !got.Equal(c.want) {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestTheBackendChangesOnlyWithoutReleases(t *testing.T) {
	for _, c := range []struct {
		observed *state.State
		backend  string
		refused  bool
	}{
		{State(Installed(v1)), release.BackendFlux, true},
		{State(Installed(v1)), release.BackendHelm, false},
		{State(Declared("shop")), release.BackendFlux, false},
	} {
		if err := c.observed.CheckBackend(state.Settings{Backend: c.backend}); (err != nil) != c.refused {
			t.Errorf("%d releases, to %s: got %v", len(c.observed.Releases), c.backend, err)
		}
	}
}
