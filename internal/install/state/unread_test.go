package state_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	. "github.com/kubepkg/kubepkg/internal/install/state/statetest"
)

func TestAReleaseThatCannotBeReadIsNotMissing(t *testing.T) {
	observed := State(Installed(Source("db", "1.0.0")).Unread(), Installed(Source("shop", "1.0.0")))
	db, shop := observed.Record("db"), observed.Record("shop")
	if diverged := db.Diverged(); len(diverged) > 0 {
		t.Errorf("db has diverged: %v", diverged)
	}
	if db.CheckRead() == nil || shop.CheckRead() != nil {
		t.Errorf("db gave %v, and shop %v", db.CheckRead(), shop.CheckRead())
	}
	if warnings := fmt.Sprint(state.UnreadWarnings(db, shop)); !strings.Contains(warnings, "of db (in db);") {
		t.Errorf("the warnings are %s", warnings)
	}
	if State(Installed(Source("db", "1.0.0")).Unread()).CheckBackend(state.Settings{Backend: "flux"}) == nil {
		t.Error("the backend may be changed")
	}
}

func TestANamespaceThatAPackageHasLeftDoesNotCount(t *testing.T) {
	moved := Source("db", "2.0.0", Components(Component("db", "new")))
	for phase, want := range map[api.Phase][]string{api.PhaseApplied: nil, api.PhaseFailed: {"db"}} {
		history := Installed(Source("db", "1.0.0")).Try(moved, phase)
		objects := state.Objects{Packages: []api.Package{*history.Package}, Unread: []string{"db"}}
		for _, revision := range history.Revisions {
			objects.Revisions = append(objects.Revisions, *revision)
		}
		if got := objects.Namespaces(); !slices.Equal(got, []string{"db", "new"}) {
			t.Errorf("%s: the namespaces to read are %v", phase, got)
		}
		if got := state.New(objects).Record("db").Unread; !slices.Equal(got, want) {
			t.Errorf("%s: unread are %v, want %v", phase, got, want)
		}
	}
}

func TestASecondPlanAssumesTheSameReleases(t *testing.T) {
	observed := State(Installed(Source("db", "1.0.0")).Unread())
	for range 2 {
		if assumed := observed.AssumeRecorded(); len(assumed) != 1 || len(observed.Record("db").Releases) != 1 {
			t.Errorf("got %v, want the release of db once", assumed)
		}
	}
}
