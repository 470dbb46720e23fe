package prune_test

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

var (
	db    = release.Ref{Namespace: "shop", Name: "db"}
	other = release.Ref{Namespace: "shop", Name: "database"}
)

// given is an object of the release db, in its manifest until now. Its UID is its name.
func given(apiVersion, kind, name string, edits ...func(*prune.Candidate)) prune.Candidate {
	live := object.Named(schema.FromAPIVersionAndKind(apiVersion, kind), "shop", name)
	if kind == object.KindNamespace || kind == "CustomResourceDefinition" {
		live.SetNamespace("")
	}
	live.SetUID(types.UID(name))
	live.SetAnnotations(map[string]string{release.AnnotationReleaseName: db.Name, release.AnnotationReleaseNamespace: db.Namespace})
	c := prune.Candidate{Live: live, From: db, Manifests: []*unstructured.Unstructured{live}}
	for _, edit := range edits {
		edit(&c)
	}
	return c
}

func annotated(key, value string) func(*prune.Candidate) {
	return func(c *prune.Candidate) { object.SetAnnotation(c.Live, key, value) }
}

func leftover(c *prune.Candidate) { c.Leftover, c.Manifests = true, nil }
func spared(c *prune.Candidate)   { c.Spared = true }
func custom(c *prune.Candidate)   { c.Custom = true }
func unmarked(c *prune.Candidate) { c.Unmarked = true }

func describe(list prune.List) string {
	words := map[prune.Fate]string{prune.Keep: "keep", prune.Leave: "leave", prune.HandOver: "hand over", prune.Return: "return", prune.Delete: "delete"}
	var fates []string
	for _, entry := range list {
		fate := entry.Live.GetName() + ": " + words[entry.Fate]
		if entry.Deferred {
			fate += " last"
		}
		fates = append(fates, fate)
	}
	slices.Sort(fates)
	return strings.Join(fates, ", ")
}

func TestDecide(t *testing.T) {
	type all = []prune.Candidate
	claim, secret, config := given("v1", object.KindClaim, "data"), given("v1", "Secret", "password"), given("v1", "ConfigMap", "config")
	ownsClaim := func(c *prune.Candidate) { c.Takes = []object.Key{claim.Key()} }
	madeClaim := func(c *prune.Candidate) { c.Strands = []object.Key{claim.Key()} }
	inExtra := func(c *prune.Candidate) { c.Live.SetNamespace("extra") }
	kept := annotated(release.AnnotationResourcePolicy, release.PolicyKeep)
	always := func(types.UID) bool { return true }
	widgets := given("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets", func(c *prune.Candidate) {
		c.Live.Object["spec"] = map[string]any{"group": "x.test", "names": map[string]any{"kind": "Widget"}}
	})
	widget := given("x.test/v1", "Widget", "one", custom)
	for _, c := range []struct {
		name       string
		candidates all
		input      prune.Input
		want       string
	}{
		{"without data, all goes", all{secret, config, given("x.test/v1", "Widget", "one", custom)}, prune.Input{}, "config: delete, one: delete, password: delete"},
		{"data stays with its Secrets", all{claim, secret, config}, prune.Input{}, "config: delete, data: leave, password: leave"},
		{"so does data without its marks, which is no leftover", all{given("v1", object.KindClaim, "data", unmarked), secret}, prune.Input{}, "data: keep, password: leave"},
		{"data goes if it may", all{claim, secret, config}, prune.Input{DeletesData: always}, "config: delete, data: delete last, password: delete last"},
		{"which waits for nothing in a removal", all{claim, secret}, prune.Input{DeletesData: always, Removal: true}, "data: delete, password: delete"},
		{"a removal that keeps data keeps Secrets, though the data's release has gone", all{secret, config}, prune.Input{Removal: true}, "config: delete, password: leave"},
		{
			"what a workload still uses stays", all{claim, secret, config},
			prune.Input{DeletesData: always, Used: map[object.Key]bool{claim.Key(): true, secret.Key(): true}}, "config: delete, data: leave, password: leave",
		},
		{
			"consent is by UID", all{claim, given("v1", object.KindClaim, "logs")},
			prune.Input{DeletesData: func(uid types.UID) bool { return uid == "logs" }}, "data: leave, logs: delete last",
		},
		{"what owns data is data", all{given("x.test/v1", "Cluster", "pg", custom, ownsClaim), secret}, prune.Input{}, "password: leave, pg: leave"},
		{"claims that outlive their StatefulSet keep its Secrets", all{given("apps/v1", "StatefulSet", "pg", madeClaim), secret}, prune.Input{}, "password: leave, pg: delete"},
		{"so does a claim that the chart keeps", all{given("v1", object.KindClaim, "data", spared), secret}, prune.Input{}, "data: keep, password: leave"},
		{
			"old leftovers stay, and their password may be dropped only later",
			all{given("v1", object.KindClaim, "data", leftover), given("v1", "Secret", "old", leftover), given("v1", "ConfigMap", "config", leftover), secret},
			prune.Input{}, "config: delete, data: leave, old: leave, password: leave",
		},
		{"a resource policy outranks consent", all{given("v1", object.KindClaim, "data", kept)}, prune.Input{DeletesData: always}, "data: keep"},
		{
			"our own guard is no resource policy", all{given("v1", object.KindClaim, "data", kept, annotated(release.AnnotationGuarded, "true"))},
			prune.Input{DeletesData: always}, "data: delete last",
		},
		{"a CRD that a removal lists goes despite one", all{given("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets", kept)}, prune.Input{}, "widgets: delete"},
		{"it takes the objects that ask to be kept", all{widgets, given("x.test/v1", "Widget", "one", custom, kept)}, prune.Input{Removal: true}, "one: delete, widgets: delete"},
		{"it stays for a leftover", all{widgets, given("x.test/v1", "Widget", "one", custom, leftover)}, prune.Input{Removal: true}, "one: leave, widgets: keep"},
		{"but not for one of another kind", all{widgets, given("y.test/v1", "Widget", "one", custom, leftover)}, prune.Input{Removal: true}, "one: leave, widgets: delete"},
		{
			"it stays for an object that another release takes", all{widgets, widget},
			prune.Input{Removal: true, Heirs: map[object.Key]prune.Heir{widget.Key(): {Ref: other}}}, "one: hand over, widgets: keep",
		},
		{
			"what another release has is never deleted", all{claim, config},
			prune.Input{DeletesData: always, Heirs: map[object.Key]prune.Heir{claim.Key(): {Ref: other, Manifest: claim.Live}, config.Key(): {Ref: other}}},
			"config: hand over, data: return",
		},
		{
			"a namespace goes only if nothing stays in it",
			all{given("v1", object.KindNamespace, "shop"), given("v1", object.KindNamespace, "shared"), given("v1", object.KindNamespace, "empty"),
				given("v1", object.KindNamespace, "extra"), given("v1", object.KindClaim, "data", inExtra, spared)},
			prune.Input{DeletesData: always, Occupied: map[string]bool{"shared": true}}, "data: keep, empty: delete last, extra: keep, shared: keep, shop: keep",
		},
		{
			"a rollback spares what was adopted since",
			all{given("v1", "ConfigMap", "since", annotated(release.AnnotationTakenAt, "2")), given("v1", "ConfigMap", "before", annotated(release.AnnotationTakenAt, "1"))},
			prune.Input{RestoredRevision: func(release.Ref) int { return 1 }}, "before: delete, since: keep",
		},
		{"what may not go is left over", all{config}, prune.Input{MayDelete: func(*unstructured.Unstructured) bool { return false }}, "config: leave"},
	} {
		if c.input.Candidates = c.candidates; c.input.DeletesData == nil {
			c.input.DeletesData = func(types.UID) bool { return false }
		}
		if got := describe(prune.Decide(c.input)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestANamespaceGoesOnlyWithAllThatIsInIt(t *testing.T) {
	inExtra := func(c *prune.Candidate) { c.Live.SetNamespace("extra") }
	unowned := func(c *prune.Candidate) { c.Live.SetAnnotations(nil) }
	ofOther := annotated(release.AnnotationReleaseName, other.Name)
	kept := annotated(release.AnnotationResourcePolicy, release.PolicyKeep)
	recordOf := func(name string) func(*prune.Candidate) {
		return func(c *prune.Candidate) { c.Live.SetLabels(map[string]string{"owner": "helm", "name": name}) }
	}
	owned := func(c *prune.Candidate) { c.Live.SetOwnerReferences([]metav1.OwnerReference{{Name: "web"}}) }
	for _, c := range []struct {
		name      string
		content   prune.Candidate
		candidate bool
		goes      bool
	}{
		{"the chart's own", given("v1", "ConfigMap", "config"), true, true},
		{"one that the chart keeps", given("v1", "ConfigMap", "config", kept), true, false},
		{"what an earlier install kept", given("v1", object.KindClaim, "old"), false, false},
		{"a claim of the chart's StatefulSet", given("v1", object.KindClaim, "data-pg-0", unowned), false, true},
		{"what Kubernetes puts there", given("v1", "ServiceAccount", "default", unowned), false, true},
		{"what has an owner", given("v1", "Pod", "web-1", unowned, owned), false, true},
		{"what a hook has left", given("batch/v1", "Job", "setup", unowned, annotated(release.AnnotationHook, "pre-install")), false, true},
		{"someone's custom resource", given("x.test/v1", "Widget", "one", unowned), false, false},
		{"an object of a release that stays", given("v1", "ConfigMap", "blog", annotated(release.AnnotationReleaseName, "blog")), false, false},
		{"the record of one", given("v1", "Secret", "record", unowned, recordOf("blog")), false, false},
		{"an object of a release that goes too", given("v1", "ConfigMap", "config", ofOther), false, true},
		{"unless it is kept", given("v1", "ConfigMap", "config", ofOther, kept), false, false},
		{"the record of one that goes", given("v1", "Secret", "record", unowned, recordOf("agent")), false, true},
	} {
		inExtra(&c.content)
		namespace := given("v1", object.KindNamespace, "extra", func(n *prune.Candidate) { n.Contents = []*unstructured.Unstructured{c.content.Live} })
		statefulSet := given("apps/v1", "StatefulSet", "pg", inExtra, func(s *prune.Candidate) {
			s.Strands = []object.Key{{Kind: object.KindClaim, Namespace: "extra", Name: "data-pg-0"}}
		})
		input := prune.Input{
			Candidates: []prune.Candidate{namespace, statefulSet}, DeletesData: func(types.UID) bool { return true },
			Uninstalled: map[release.Ref]bool{db: true, other: true, {Namespace: "extra", Name: "agent"}: true},
		}
		if c.candidate {
			input.Candidates = append(input.Candidates, c.content)
		}
		if prune.Decide(input).Deletes("extra") != c.goes {
			t.Errorf("%s: the namespace goes is %t", c.name, !c.goes)
		}
	}
}

func TestWhichTransientObjectsMayGo(t *testing.T) {
	unowned := func(c *prune.Candidate) { c.Live.SetAnnotations(nil) }
	isHook := annotated(release.AnnotationHook, "pre-install")
	hook := given("v1", "Secret", "s", unowned, isHook).Live
	left := given("v1", "Secret", "left")
	list := prune.List{{Candidate: left, Fate: prune.Leave}}
	for _, c := range []struct {
		name      string
		transient prune.Transient
		may       bool
	}{
		{"an earlier run of a hook", prune.Transient{Live: hook, Hook: hook}, true},
		{"someone's object of that name", prune.Transient{Live: given("v1", "Secret", "s", unowned).Live, Hook: hook}, false},
		{"another release's", prune.Transient{Live: given("v1", "Secret", "s", annotated(release.AnnotationReleaseName, "blog")).Live, Hook: hook}, false},
		{"one that the plan leaves", prune.Transient{Live: left.Live, Hook: hook}, false},
		{"a claim that an earlier run made", prune.Transient{Live: given("v1", object.KindClaim, "data", unowned, isHook).Live, Hook: hook}, false},
		{"a claim that this run made", prune.Transient{Live: given("v1", object.KindClaim, "data", unowned, isHook).Live, Hook: hook, Own: true}, true},
		{"a CRD", prune.Transient{Live: given("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets").Live, Hook: hook, Own: true}, false},
		{"the release's namespace", prune.Transient{Live: given("v1", object.KindNamespace, "shop").Live, Hook: hook, Own: true}, false},
		{"the release's failed Job", prune.Transient{Live: given("batch/v1", "Job", "setup").Live}, true},
		{"a Job that is nobody's", prune.Transient{Live: given("batch/v1", "Job", "setup", unowned).Live}, false},
	} {
		if c.transient.Of = db; list.MayDelete(c.transient) != c.may {
			t.Errorf("%s: may delete is %t", c.name, !c.may)
		}
	}
}
