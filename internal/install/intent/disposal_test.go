package intent_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	. "github.com/kubepkg/kubepkg/internal/install/state/statetest"
)

func TestWhoMayDeleteData(t *testing.T) {
	policy := func(policy api.DataPolicy) PackageEdit { return func(p *api.Package) { p.Spec.DataPolicy = policy } }
	asked := func(p *api.Package) { p.SetRequest(api.Request{ID: "1", DeleteData: []types.UID{"listed"}}) }
	begun := func(disposal api.Disposal) PackageEdit { return Annotated(api.AnnotationRemoval, string(disposal)) }
	for _, c := range []struct {
		name       string
		op         intent.Op
		edits      []PackageEdit
		disposal   api.Disposal
		unattended bool
		want       bool
	}{
		{"an upgrade", intent.Apply, nil, "", false, false},
		{"with the flag", intent.Apply, nil, api.DeleteData, false, true},
		{"with the policy", intent.Restore, []PackageEdit{policy(api.DataDelete)}, "", false, true},
		{"the operator, for what a CLI has listed", intent.Apply, []PackageEdit{asked}, "", true, true},
		{"another CLI, for the same", intent.Apply, []PackageEdit{asked}, "", false, false},
		{"a removal", intent.Remove, nil, "", false, true},
		{"with the flag to keep", intent.Remove, nil, api.KeepData, false, false},
		{"with the policy to keep", intent.Remove, []PackageEdit{policy(api.DataRetain)}, "", false, false},
		{"a flag beats the policy", intent.Remove, []PackageEdit{policy(api.DataRetain)}, api.DeleteData, false, true},
		{"one that was begun with a flag", intent.Remove, []PackageEdit{Deleted, begun(api.KeepData)}, "", true, false},
		{"and is now asked for otherwise", intent.Remove, []PackageEdit{Deleted, begun(api.KeepData)}, api.DeleteData, false, true},
		{"a flag whose removal never began", intent.Remove, []PackageEdit{policy(api.DataRetain), begun(api.DeleteData)}, "", false, false},
	} {
		record := State(Installed(db1, c.edits...)).Record("db")
		next := intent.Intent{Op: c.op, Record: record, Target: &intent.Target{Package: record.Package}, Disposal: c.disposal, Unattended: c.unattended}
		if next.DeletesData("listed") != c.want || next.DeletesAnyData() != c.want || c.unattended && next.DeletesData("another") {
			t.Errorf("%s: want %t", c.name, c.want)
		}
	}
}

func TestAMistypedRemovalIsRefused(t *testing.T) {
	record := State(Installed(db1, Deleted, Annotated(api.AnnotationRemoval, "keep-date"))).Record("db")
	if next := (intent.Intent{Op: intent.Remove, Record: record}); next.CheckDisposal() == nil {
		t.Error("it was accepted")
	}
}

func TestDeleteDataSparesWhatOnlyComesAlong(t *testing.T) {
	request := install("shop")
	request.Disposal = api.DeleteData
	set, err := intent.FromRequest(t.Context(), input(t, nil, offers), request)
	if err != nil || len(set.Intents) < 2 {
		t.Fatal(set, err)
	}
	for _, next := range set.Intents {
		if next.DeletesAnyData() != (next.Package == "shop") {
			t.Errorf("%s has the disposal %q", next.Package, next.Disposal)
		}
	}
}

func TestAFlagThatKeepsMoreCoversARemovalThatIsOnlyFinished(t *testing.T) {
	for _, c := range []struct{ begun, flag, want api.Disposal }{
		{"", api.KeepData, api.KeepData},
		{api.DeleteData, api.KeepData, api.KeepData},
		{api.KeepData, api.KeepReleases, api.KeepReleases},
		{api.KeepReleases, api.KeepData, api.KeepReleases},
		{api.KeepData, api.DeleteData, api.KeepData},
	} {
		in := input(t, cluster(Installed(db1), Installed(Source("blog", "1.0.0", Needs("db", "^1")), Deleted, Annotated(api.AnnotationRemoval, string(c.begun)))), offers)
		set, err := intent.FromRequest(t.Context(), in, intent.Request{Remove: []string{"db"}, Disposal: c.flag})
		if err != nil || len(set.Intents) != 2 {
			t.Fatal(set, err)
		}
		for _, next := range set.Intents {
			if next.Package == "blog" && next.Disposes() != c.want {
				t.Errorf("%+v: it goes on with %q", c, next.Disposes())
			}
		}
	}
}
