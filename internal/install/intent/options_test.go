package intent_test

import (
	"slices"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	. "github.com/kubepkg/kubepkg/internal/install/state/statetest"
)

func TestWhichOptionsAreInForce(t *testing.T) {
	noHooks := api.RunOptions{NoHooks: true}
	asked := func(p *api.Package) { p.SetRequest(api.Request{ID: "1", RunOptions: noHooks}) }
	replaces := func(p *api.Package) { p.Spec.Upgrade = &api.UpgradePolicy{Replace: true} }
	begunWithout := Annotated(api.AnnotationNoHooks, "true")
	for _, c := range []struct {
		name        string
		op          intent.Op
		edits       []PackageEdit
		unattended  bool
		flags, want api.RunOptions
	}{
		{"a flag", intent.Apply, nil, false, noHooks, noHooks},
		{"the operator, for a CLI", intent.Apply, []PackageEdit{asked}, true, api.RunOptions{}, noHooks},
		{"another CLI", intent.Apply, []PackageEdit{asked}, false, api.RunOptions{}, api.RunOptions{}},
		{"the field", intent.Restore, []PackageEdit{replaces}, true, api.RunOptions{}, api.RunOptions{Replace: true}},
		{"a removal that was begun without hooks", intent.Remove, []PackageEdit{Deleted, begunWithout}, true, api.RunOptions{}, noHooks},
		{"one that never began", intent.Remove, []PackageEdit{begunWithout}, false, api.RunOptions{}, api.RunOptions{}},
		{"an upgrade beside that annotation", intent.Apply, []PackageEdit{begunWithout}, true, api.RunOptions{}, api.RunOptions{}},
	} {
		record := State(Installed(db1, c.edits...)).Record("db")
		next := intent.Intent{Op: c.op, Record: record, Target: &intent.Target{Package: record.Package}, Options: c.flags, Unattended: c.unattended}
		if got := next.RunsWith(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestADependencyKeepsItsHooksAndItsWait(t *testing.T) {
	request := install("shop")
	request.Options, request.Wait = api.RunOptions{NoHooks: true, Rerender: true, Replace: true, SkipDryRun: true}, api.WaitNever
	set, err := intent.FromRequest(t.Context(), input(t, nil, offers), request)
	if err != nil || len(set.Intents) != 2 {
		t.Fatal(set, err)
	}
	db, shop := set.Intents[0], set.Intents[1]
	if db.RunsWith() != (api.RunOptions{Replace: true, SkipDryRun: true}) || db.WaitOf("db") != api.WaitBeforeHooks {
		t.Errorf("db runs with %+v, and waits %s", db.RunsWith(), db.WaitOf("db"))
	}
	if shop.RunsWith() != request.Options || shop.WaitOf("shop") != api.WaitNever {
		t.Errorf("shop runs with %+v, and waits %s", shop.RunsWith(), shop.WaitOf("shop"))
	}
}

func TestTheDefaultWaitIsStoredAsNone(t *testing.T) {
	never := func(p *api.Package) {
		p.Spec.Components = map[string]api.ComponentOverride{"db": {Wait: api.WaitNever}}
	}
	request := install("db")
	request.Wait = api.WaitBeforeHooks
	set, err := intent.FromRequest(t.Context(), input(t, cluster(Installed(db1, never)), offers), request)
	if err != nil || set.Intents[0].Target.Package.Spec.Components != nil {
		t.Fatal(set, err)
	}
}

func TestARemovalFinishesOnlyThoseThatBelongToIt(t *testing.T) {
	dependency := Annotated(api.AnnotationDependency, "true")
	for name, c := range map[string]struct {
		cluster []*History
		request intent.Request
		want    []string
	}{
		"a stuck one that is unrelated": {cluster(Installed(db1), Installed(blog1, Deleted)), intent.Request{Remove: []string{"db"}}, lines("db")},
		"one that needs it":             {cluster(Installed(db1), Installed(shop1, Deleted)), intent.Request{Remove: []string{"db"}}, lines("shop", "db")},
		"one that has waited for it":    {cluster(Installed(db1, Deleted), Installed(shop1, Deleted)), intent.Request{Remove: []string{"shop"}}, lines("shop", "db")},
		"a dependency":                  {cluster(Installed(db1, Deleted, dependency), Installed(blog1, Deleted)), intent.Request{Autoremove: true}, lines("db")},
	} {
		set, err := intent.FromRequest(t.Context(), input(t, c.cluster, offers), c.request)
		if err != nil {
			t.Fatal(name, err)
		}
		var got []string
		for _, next := range set.Intents {
			got = append(got, next.Package)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
