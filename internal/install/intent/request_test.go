package intent_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	. "github.com/kubepkg/kubepkg/internal/install/state/statetest"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// setReplicas is the edit of `--set replicas=3`.
type setReplicas struct{}

func (setReplicas) Apply(spec *api.PackageSpec, variant *api.Variant) ([]string, error) {
	spec.Components = map[string]api.ComponentOverride{variant.Components[0].Name: {Values: &apiextensionsv1.JSON{Raw: []byte(`{"replicas":3}`)}}}
	return []string{"replicas are set"}, nil
}

func asks(wants ...intent.Want) intent.Request { return intent.Request{Wants: wants} }

func install(name string) intent.Request { return asks(intent.Want{Name: name}) }

func upgrade(name string) intent.Request { return asks(intent.Want{Name: name, Mode: resolve.Newest}) }

type requestCase struct {
	name    string
	cluster []*History
	request intent.Request
	want    []string
}

func runRequests(t *testing.T, cases []requestCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			set, err := intent.FromRequest(t.Context(), input(t, c.cluster, offers), c.request)
			check(t, set, err, c.want)
		})
	}
}

func TestInstallAndUpgrade(t *testing.T) {
	shop := func() []*History { return cluster(Installed(db1, Dependency, Constraint("^1")), Installed(shop1)) }
	elsewhere := Source("blog", "1.0.0", Origin("./sources"))
	takeOver := func(context.Context, *intent.Target) ([]string, error) { return nil, nil }
	runRequests(t, []requestCase{
		{"an install brings what it needs", nil, install("shop"), lines("apply db 2.0.0 constraint=~2.0 +dependency", "apply shop 2.0.0 constraint=~2.0 after=db")},
		{"a bare name keeps the version", shop(), install("shop"), lines("apply db 1.0.0 constraint=^1 +dependency", "apply shop 1.0.0 after=db")},
		{"other packages are left out", shop(), install("blog"), lines("apply blog 2.0.0 constraint=~2.0")},
		{"an upgrade moves a dependency's constraint", shop(), upgrade("shop"), lines("apply db 2.0.0 constraint=~2.0 +dependency", "apply shop 2.0.0 after=db")},
		{"installing a dependency makes it wanted", shop(), install("db"), lines("apply db 1.0.0 constraint=~1.0")},
		{"an upgrade stays inside the constraint", cluster(Installed(db1, Constraint("^1"))), upgrade("db"), lines("apply db 1.1.0 constraint=^1")},
		{
			"latest moves the constraint", cluster(Installed(db1, Constraint("^1"))),
			asks(intent.Want{Name: "db", Mode: resolve.Latest}), lines("apply db 2.0.0 constraint=~2.0"),
		},
		{
			"a constraint, a variant and a repository are recorded", cluster(Installed(db2)),
			asks(intent.Want{Name: "db", Constraint: "^1", Variant: "small", Repository: Repository}),
			lines("apply db 1.1.0 constraint=^1 variant=small repository=main"),
		},
		{
			"an adoption takes the version that runs", nil,
			asks(intent.Want{Name: "db", Exact: &resolve.Exact{Version: "1.0.0"}, TakeOver: takeOver}), lines("apply db 1.0.0 constraint=~1.0 +adopt"),
		},
		{
			"values are passed on", cluster(Installed(db1)), install("tuned"),
			lines(`apply db 1.0.0 passed={"cache":true}`, "apply tuned 1.0.0 constraint=~1.0 after=db"),
		},
		{
			"upgrading all leaves out what is deleted", cluster(Installed(blog1), Installed(db1, Deleted)),
			intent.Request{UpgradeAll: resolve.Newest}, lines("apply blog 2.0.0"),
		},
		{
			"upgrading all mends what is broken", cluster(Installed(shop1)),
			intent.Request{UpgradeAll: resolve.Newest}, lines("apply db 2.0.0 constraint=~2.0 +dependency", "apply shop 2.0.0 after=db"),
		},
		{
			"upgrading all leaves out what cannot be mended", cluster(Installed(blog1), Installed(Source("lost", "1.0.0", Needs("gone", "")))),
			intent.Request{UpgradeAll: resolve.Newest}, lines("apply blog 2.0.0"),
		},
		{
			"new labels for namespaces reach every package", cluster(Installed(blog1), Installed(db1)),
			intent.Request{Wants: install("db").Wants, Settings: state.SettingsChange{NamespaceLabels: map[string]string{"team": "a"}}},
			lines("apply blog 1.0.0", "apply db 1.0.0"),
		},
		{"a suspended package stays", cluster(Installed(blog1, Suspended)), upgrade("blog"), lines("leave blog 1.0.0")},
		{"a hand-written source hides the repository", cluster(Installed(Source("blog", "0.1.0", HandWritten))), upgrade("blog"), lines("apply blog 0.1.0")},
		{"a package from a --repo stays", cluster(Installed(elsewhere)), upgrade("blog"), lines("apply blog 1.0.0")},
		{
			"until it is bound to a repository", cluster(Installed(elsewhere)),
			asks(intent.Want{Name: "blog", Mode: resolve.Newest, Repository: Repository}), lines("apply blog 2.0.0 repository=main"),
		},
		{"a name twice", nil, asks(intent.Want{Name: "db"}, intent.Want{Name: "db"}), lines("error: db is asked for twice")},
		{"an upgrade of nothing", nil, upgrade("db"), lines("error: db is not installed")},
		{"a package that is being removed", cluster(Installed(blog1, Deleted)), install("blog"), lines("error: blog is being removed")},
		{"an invalid source", cluster(SourceOnly(Source("blog", "one", HandWritten))), install("blog"), lines("error: the PackageSource blog is invalid")},
		{"a conflict", cluster(Installed(blog1)), install("rival"), lines("error: conflicts")},
	})
}

func TestARequestAfterARollback(t *testing.T) {
	reader := Installed(Source("reader", "1.0.0", Needs("blog", "")))
	withValues := asks(intent.Want{Name: "blog", Values: setReplicas{}})
	unrecorded := Installed(blog1).Legacy()
	unrecorded.Source = blog2
	runRequests(t, []requestCase{
		{"a bare install keeps the hold", cluster(rolledBack()), install("blog"), lines("leave blog 1.0.0 hold=rollback")},
		{"setting a value keeps the hold", cluster(rolledBack()), withValues, lines("apply blog 1.0.0 hold=rollback")},
		{
			"setting a value renews a hold outside the constraint",
			cluster(Installed(blog1).Edit(Constraint("^2")).Try(blog2, api.PhaseApplied).RollBack(1, api.PhaseApplied)),
			withValues, lines("apply blog 1.0.0 constraint=^2 hold=rollback"),
		},
		{"an upgrade lifts the hold and tries again", cluster(rolledBack()), upgrade("blog"), lines("apply blog 2.0.0 +retry")},
		{"a dependent leaves it rolled back", cluster(rolledBack(), reader), install("reader"), lines("leave blog 1.0.0 hold=rollback", "apply reader 1.0.0 after=blog")},
		{"also after a failure", cluster(undone(), reader), install("reader"), lines("leave blog 1.0.0", "apply reader 1.0.0 after=blog")},
		{
			"and after an edit of its Package", cluster(undone().Edit(NotAtomic), reader),
			install("reader"), lines("leave blog 1.0.0", "apply reader 1.0.0 after=blog"),
		},
		{"naming it after a failure applies it", cluster(undone()), install("blog"), lines("apply blog 1.0.0")},
		{"a revision without its source is left", cluster(unrecorded, reader), install("reader"), lines("leave blog 1.0.0", "apply reader 1.0.0 after=blog")},
	})
}

func TestAFailedVersionThatItsPackageNoLongerAllows(t *testing.T) {
	reader := Installed(Source("reader", "1.0.0", Needs("blog", "")))
	reverted := func(phase api.Phase) *History { return Installed(blog1).Try(blog2, phase).Edit(Constraint("^1")) }
	refusal := lines("error: blog was last tried at 2.0.0, and its Package now asks for ^1")
	runRequests(t, []requestCase{
		{"a dependent does not try it again", cluster(reverted(api.PhaseFailed), reader), install("reader"), refusal},
		{"nor resume it", cluster(reverted(api.PhasePending), reader), install("reader"), refusal},
		{"naming it follows the constraint", cluster(reverted(api.PhaseFailed), reader), install("blog"), lines("apply blog 1.0.0 constraint=^1")},
		{"an unrelated package is not held up", cluster(reverted(api.PhaseFailed)), install("db"), lines("apply db 2.0.0 constraint=~2.0")},
		{
			"a version that it allows is tried again", cluster(reverted(api.PhaseFailed).Edit(Constraint("^2")), reader),
			install("reader"), lines("apply blog 2.0.0 constraint=^2", "apply reader 1.0.0 after=blog"),
		},
	})
}

func TestRemove(t *testing.T) {
	remove := func(names ...string) intent.Request { return intent.Request{Remove: names} }
	db := func() *History { return Installed(db1, Dependency) }
	runRequests(t, []requestCase{
		{"a dependency stays", cluster(db(), Installed(shop1)), remove("shop"), lines("remove shop")},
		{"dependents go first", cluster(db(), Installed(shop1)), remove("db", "shop"), lines("remove shop", "remove db after=shop")},
		{"autoremove", cluster(db(), Installed(shop1)), intent.Request{Remove: []string{"shop"}, Autoremove: true}, lines("remove shop", "remove db after=shop")},
		{"what is needed is refused", cluster(db(), Installed(shop1)), remove("db"), lines("error: shop")},
		{"a package that never ran", cluster(Declared("blog")), remove("blog"), lines("remove blog")},
		{"a misspelt name stops all", cluster(Installed(blog1)), remove("blog", "shpo"), lines("error: shpo is not installed")},
		{"an interrupted removal is finished", cluster(db().Edit(Deleted)), remove("shop", "db"), lines("remove db")},
		{"an earlier removal stays as it is", cluster(db().Edit(Deleted), Installed(blog1)), remove("blog"), lines("remove blog")},
		{"also if it is needed", cluster(db().Edit(Deleted), Installed(shop1), Installed(blog1)), remove("blog"), lines("remove blog")},
		{
			"passed values are taken back", cluster(Declared("db").Passed(`{"cache":true}`).Try(db1, api.PhaseApplied), Installed(tuned)),
			remove("tuned"), lines("remove tuned", "apply db 1.0.0 +incidental"),
		},
	})
}

func TestAMissingNameIsAnErrorOnlyIfNothingIsLeft(t *testing.T) {
	set, err := intent.FromRequest(t.Context(), input(t, cluster(Installed(db1, Dependency)), nil), intent.Request{Remove: []string{"shpo"}, Autoremove: true})
	check(t, set, err, nil)
	if set.NotInstalled == nil {
		t.Error("the missing name is not reported")
	}
}

func manifest(name string, edits ...PackageEdit) *api.Package {
	return Declared(name, edits...).Package
}

func TestManifests(t *testing.T) {
	matches := func(packages ...*api.Package) intent.Request {
		return intent.Request{Manifests: &intent.Manifests{Packages: packages, Owner: "team", Prune: true}}
	}
	ours := Owned("team")
	shopWithoutDB := matches(manifest("shop"))
	shopWithoutDB.Manifests.Sources = []*api.PackageSource{Source("shop", "3.0.0")}
	runRequests(t, []requestCase{
		{
			"dependencies get the owner too", nil, matches(manifest("shop", Constraint("^1"))),
			lines("apply db 1.1.0 constraint=~1.1 owner=team +dependency", "apply shop 1.0.0 constraint=^1 owner=team after=db"),
		},
		{"a version stays while it is admitted", cluster(Installed(blog1)), matches(manifest("blog")), lines("apply blog 1.0.0 owner=team")},
		{"another owner's package", cluster(Installed(blog1, Owned("other"))), matches(manifest("blog")), lines("error: belongs to the owner other")},
		{
			"only the owner's packages are pruned", cluster(Installed(blog1, ours), Installed(db1), Declared("draft", ours)),
			matches(), lines("remove draft", "remove blog"),
		},
		{
			"what is still needed becomes a dependency", cluster(Installed(db1, ours), Installed(shop1, ours)), matches(manifest("shop")),
			lines("apply db 1.0.0 owner=team +dependency", "apply shop 1.0.0 owner=team after=db"),
		},
		{
			"a replacement waits for what it conflicts with", cluster(Installed(blog1, ours)),
			matches(manifest("rival")), lines("remove blog", "apply rival 1.0.0 owner=team after=blog"),
		},
		{
			"what an upgrade lets go of is removed after it", cluster(Installed(db1, ours), Installed(shop1, ours)),
			shopWithoutDB, lines("apply shop 3.0.0 owner=team", "remove db after=shop"),
		},
		{"an unchanged manifest keeps a hold", cluster(rolledBack()), matches(manifest("blog")), lines("leave blog 1.0.0 owner=team hold=rollback")},
		{"a changed one lifts it", cluster(rolledBack()), matches(manifest("blog", Constraint("^2"))), lines("apply blog 2.0.0 constraint=^2 owner=team")},
	})
}

func TestManifestsBesideThePackages(t *testing.T) {
	repository := func(name, url, owner string) api.Repository {
		return api.Repository{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{api.LabelOwner: owner}}, Spec: api.RepositorySpec{URL: url}}
	}
	owned := func(s *api.PackageSource) { s.Labels = map[string]string{api.LabelOwner: "team"} }
	in := input(t, cluster(SourceOnly(Source("same", "1.0.0", owned)), SourceOnly(Source("old", "1.0.0", owned))), nil)
	in.Repositories = []api.Repository{
		repository("same", "a", "team"), repository("moved", "a", "team"), repository("old", "a", "team"), repository("theirs", "a", "other"),
	}
	set, err := intent.FromRequest(t.Context(), in, intent.Request{Manifests: &intent.Manifests{
		Owner: "team", Prune: true,
		Sources:      []*api.PackageSource{Source("same", "1.0.0"), Source("new", "1.0.0")},
		Repositories: []*api.Repository{new(repository("same", "a", "")), new(repository("moved", "b", "")), new(repository("new", "a", ""))},
	}})
	check(t, set, err, nil)
	others := set.Others
	got := fmt.Sprint(names(others.Repositories), names(others.PrunedRepositories), names(others.Sources), names(others.PrunedSources))
	if want := "[moved new] [old] [new] [old]"; got != want || others.Empty() {
		t.Errorf("written and pruned are %s, want %s", got, want)
	}
}

func names[T metav1.Object](objects []T) []string {
	var all []string
	for _, obj := range objects {
		all = append(all, obj.GetName())
	}
	return all
}

func TestALockRepeatsASolution(t *testing.T) {
	manifests := &intent.Manifests{Packages: []*api.Package{manifest("shop")}}
	tried, err := intent.FromRequest(t.Context(), input(t, nil, Catalog{db1, shop1}), intent.Request{Manifests: manifests})
	if err != nil {
		t.Fatal(err)
	}
	locked := func(edit func(*intent.Lock)) *intent.Lock {
		lock, err := intent.LockOf(tried.Intents, nil)
		if err != nil {
			t.Fatal(err)
		}
		edit(lock)
		return lock
	}
	under := func(edit func(*intent.Lock)) intent.Request {
		return intent.Request{Manifests: manifests, Lock: locked(edit)}
	}
	runRequests(t, []requestCase{
		{
			"newer versions are not taken", nil, under(func(*intent.Lock) {}),
			lines("apply db 1.0.0 constraint=~1.0 hold=lock +dependency", "apply shop 1.0.0 hold=lock after=db"),
		},
		{"other content", nil, under(func(l *intent.Lock) { l.Packages[0].Digest = "sha256:0" }), lines("error: db 1.0.0 is not what was locked")},
		{"a package less", nil, under(func(l *intent.Lock) { l.Packages = l.Packages[1:] }), lines("error: does not list db")},
	})
	for want, edit := range map[string]func(*intent.Lock){
		"<nil>":                        func(*intent.Lock) {},
		"a.lock is not a Lock file":    func(l *intent.Lock) { l.Kind = "Plan" },
		`has the format "v9"`:          func(l *intent.Lock) { l.APIVersion = "v9" },
		"packages[1] needs a digest a": func(l *intent.Lock) { l.Packages[1].Name = "db" },
	} {
		if got := fmt.Sprint(locked(edit).Check("a.lock")); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestReasonsAndWarnings(t *testing.T) {
	queue := Source("queue", "1.0.0", func(s *api.PackageSource) { s.Spec.Provides = []string{"amqp"} })
	app := Source("app", "1.0.0", Requires(api.Requirement{Capability: "amqp"}), Needs("db", "^1"), Needs("shop", ""))
	request := asks(intent.Want{Name: "app", Values: setReplicas{}})
	set, err := intent.FromRequest(t.Context(), input(t, nil, Catalog{app, queue, shop1, db1}), request)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, next := range set.Intents {
		got[next.Package] = next.Reason
	}
	want := map[string]string{"app": "requested", "db": "required by app (^1) and 1 more", "queue": "provides amqp for app", "shop": "required by app"}
	if !maps.Equal(got, want) || !slices.Equal(set.Warnings, []string{"replicas are set"}) {
		t.Errorf("got %q with the warnings %q, want %q", got, set.Warnings, want)
	}
}

func TestOutdated(t *testing.T) {
	installed := cluster(Installed(db1, Constraint("^1")), Installed(blog2), Installed(Source("shop", "0.1.0", HandWritten)))
	updates, err := intent.Outdated(t.Context(), input(t, installed, offers))
	if db := updates["db"]; err != nil || len(updates) != 2 || updates["shop"].Unknown == "" || db.Wanted.Version != "1.1.0" || db.Latest.Version != "2.0.0" {
		t.Errorf("got %+v (%v), want db with 1.1.0 wanted and 2.0.0 the latest, and shop as unknown", updates, err)
	}
}
