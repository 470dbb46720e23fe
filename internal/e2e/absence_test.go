//go:build unix

package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// quoted gives the words of the first text in backquotes that starts with prefix.
func quoted(w *world.World, text, prefix string) []string {
	w.T.Helper()
	match := regexp.MustCompile("`(" + regexp.QuoteMeta(prefix) + "[^`]*)`").FindStringSubmatch(text)
	if match == nil {
		w.T.Fatalf("want a hint at %q in\n%s", prefix, text)
	}
	return strings.Fields(match[1])
}

// releasesKept returns a check that no release has been written.
func releasesKept(w *world.World) func() {
	before := w.Releases()
	return func() {
		w.T.Helper()
		if now := w.Releases(); !maps.Equal(before, now) {
			w.T.Errorf("the releases were %v, and are %v", before, now)
		}
	}
}

// restoreFromBackup replaces kubepkg's objects with copies that have no UID, status or owner. Those named in lost are left out.
func restoreFromBackup(w *world.World, lost ...string) {
	ctx, saved := w.T.Context(), map[string][]unstructured.Unstructured{}
	plurals := []string{store.Repositories, store.Revisions, store.Sources, store.Packages}
	for _, plural := range plurals {
		list, err := w.Store.Resource(plural).List(ctx, metav1.ListOptions{})
		w.Must(err)
		saved[plural] = list.Items
		for _, obj := range list.Items {
			w.Object(obj.GetKind(), obj.GetName()).Patch(`{"metadata":{"finalizers":null}}`)
			w.Object(obj.GetKind(), obj.GetName()).Delete()
		}
	}
	for _, plural := range plurals {
		for _, obj := range saved[plural] {
			restored := &unstructured.Unstructured{Object: map[string]any{"apiVersion": obj.GetAPIVersion(), "kind": obj.GetKind(), "spec": obj.Object["spec"]}}
			restored.SetName(obj.GetName())
			restored.SetLabels(obj.GetLabels())
			restored.SetAnnotations(obj.GetAnnotations())
			restored.SetFinalizers(obj.GetFinalizers())
			if !slices.Contains(lost, obj.GetKind()+" "+obj.GetName()) {
				_, err := w.Store.Resource(plural).Create(ctx, restored, metav1.CreateOptions{})
				w.Must(err)
			}
		}
	}
}

func safeVersions(name string, versions ...string) (packages []fixture.Package) {
	for _, version := range versions {
		packages = append(packages, fixture.Package{Name: name, Version: version, RollbackSafe: true})
	}
	return packages
}

func TestARestoredClusterGoesOnAsBefore(t *testing.T) {
	w := world.New(t)
	w.Offer(append(safeVersions("held", "1.0.0", "2.0.0"), withMigration("1.0.0", fixture.Component{}), withMigration("2.0.0", fixture.Component{}),
		withMigration("3.0.0", fixture.Component{}), fixture.Package{Name: "orphan"})...)
	typeIn(w, "install db@1 held@1 orphan --yes", "install held@2 --yes", "rollback held")
	before := w.OK("list").Stdout
	w.Publish(fixture.Package{Name: "orphan", Version: "1.0.1"})

	// The garbage collector takes what is restored with its old owner, as it has here for orphan.
	restoreFromBackup(w, "PackageRevision orphan-1", "PackageSource orphan")
	runs(w, "db 1.0.0", "held 1.0.0", "orphan 1.0.0 "+api.ReasonSourceNotFound)
	hasHistory(w, "held", "1.0.0 Applied", "2.0.0 Superseded", "1.0.0 Superseded")
	unwritten := releasesKept(w)
	w.OK(append(quoted(w, w.OK("status", "orphan").Stdout, "kubepkg install")[1:], "--yes")...)
	unwritten()
	runs(w, "db 1.0.0", "held 1.0.0", "orphan 1.0.0")
	if after := w.OK("list").Stdout; strings.Split(after, "orphan")[0] != strings.Split(before, "orphan")[0] {
		t.Errorf("the list was\n%s\nand is\n%s", before, after)
	}
	w.OK("install", "db@2", "--yes").StdoutHas("1.0.0 → 2.0.0", "runs first  migrate")
	w.Object("PackageRevision", "db-1").Has(w.Object("Package", "db").UID(), "metadata", "ownerReferences", "0", "uid")

	restoreFromBackup(w, "PackageRevision orphan-1", "PackageRevision orphan-2", "PackageSource orphan")
	unwritten = releasesKept(w)
	runOperator(w)
	reaches(w, "db", "2.0.0")
	reaches(w, "orphan", "1.0.0")
	held := becomes(w, "held", api.ReasonRolledBack)
	w.Object("PackageSource", "held").Await(held.UID(), "metadata", "ownerReferences", "0", "uid")
	w.Object("PackageRevision", "held-2").Await(held.UID(), "metadata", "ownerReferences", "0", "uid")
	w.Object("PackageRevision", "held-2").Has(string(api.PhaseSuperseded), "status", "phase")
	unwritten()
	w.Object("Package", "db").Patch(`{"spec":{"version":"3","components":{"migrate":{"values":{"fail":true}}}}}`)
	becomes(w, "db", api.ReasonUpgradeRolledBack)
	w.Object("batch/v1 Job", "migrate").Has("2.0.0 to 3.0.0", "metadata", "annotations", "versions")
	w.OK("rollback", "held", "--to", "2")
	w.ConfigMap("held").Has("2.0.0", "data", "version")
}

func TestDeletedRevisionsChangeNothingThatRuns(t *testing.T) {
	w := world.New(t)
	w.Offer(append(safeVersions("held", "1.0.0", "2.0.0"),
		withMigration("1.0.0", fixture.Component{}), withMigration("2.0.0", fixture.Component{}), withMigration("3.0.0", failing("db")))...)
	typeIn(w, "install db@1 held@1 --yes", "install db@2 held@2 --yes", "rollback held")
	for _, name := range []string{"db-2", "held-1", "held-2", "held-3"} {
		w.Object("PackageRevision", name).Delete()
	}
	unwritten := releasesKept(w)
	runs(w, "db 2.0.0", "held 1.0.0")
	w.OK("install", "held").StdoutHas("a rollback holds it")
	unwritten()
	w.Fails("install", "db@3", "--yes").StdoutHas("2.0.0 → 3.0.0", "runs first  migrate").StderrHas("rolled back to 2.0.0")
	w.ConfigMap("db").Has("2.0.0", "data", "version")
	w.OK("upgrade", "held", "--yes").StdoutHas("1.0.0 → 2.0.0", "not rolled back")
	refusal := w.Fails("rollback", "held").StderrHas("only its version is known")
	w.OK(append(quoted(w, refusal.Stderr, "kubepkg install")[1:], "--yes")...)
	w.ConfigMap("held").Has("1.0.0", "data", "version")
}

func TestLostSettingsAreNotTakenForAChange(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"}, fixture.Package{Name: "late"})
	storeValues(w, "Secret", "platform", "persistence: true")
	w.OK("install", "app", "--values-secret", "%ID%/platform", "--namespace-label", "team=a", "--yes")
	settings, unwritten := w.ConfigMap(api.SystemNamespace+"/settings.%GROUP%"), releasesKept(w)

	settings.Delete()
	var refusal world.Result
	writesNothing(w, func() {
		refusal = isRefused(w, "install app --yes", "settings.%GROUP%", "--values-secret %ID%/platform", "team=a")
	})
	w.OK(append([]string{"install", "app", "--yes"}, quoted(w, refusal.Stderr, "--")...)...)
	settings.Has("%ID%/platform", "data", "valuesSecret")

	settings.Delete()
	operator := runOperator(w)
	settings.Await("%ID%/platform", "data", "valuesSecret")
	w.Apply(packageManifest("late", "suspend: true"))
	becomes(w, "late", api.ReasonProgressing)
	settings.Delete()
	settings.Await(`{"team":"a"}`, "data", "namespaceLabels")
	stopOperator(operator)
	unwritten()

	settings.Delete()
	w.OK("remove", "late", "--yes").StderrHas("is written again")
	settings.Delete()
	w.OK("install", "app", "--values-secret=", "--namespace-label=", "--yes")
	w.ConfigMap("app").Has("{}", "data", "values")
}

func TestAnInstallWaitsUntilOurDeletedCRDHasGone(t *testing.T) {
	w := world.Pristine(t)
	w.Offer(withData())
	w.OK("install", "db", "--yes")
	intact := dataKept(w)
	w.CRD(store.Packages + ".%GROUP%").Delete()
	w.Object("Package", "db").AwaitField("metadata", "deletionTimestamp")
	w.OK("remove", "db", "--keep-releases", "--yes")
	w.OK("adopt", "db", "--yes")
	runs(w, "db 1.0.0")
	intact()
}

func TestAReleaseThatIsTakenBackGetsItsMissingObjects(t *testing.T) {
	w := world.New(t)
	w.Offer(withData())
	w.OK("install", "db", "--yes")
	intact := dataKept(w)
	for _, stored := range [][2]string{{"PackageRevision", "db-1"}, {"Package", "db"}} {
		w.Object(stored[0], stored[1]).Patch(`{"metadata":{"finalizers":null}}`)
		w.Object(stored[0], stored[1]).Delete()
	}
	w.ConfigMap("db").Delete()
	follow(w, w.Fails("install", "db", "--yes").StderrHas("missing objects"), "kubepkg", "--yes")
	w.ConfigMap("db").Has("1.0.0", "data", "version")
	intact()
}

// The hub is its own member here.
func TestDeletingOurOtherCRDsRemovesAndReconfiguresNothing(t *testing.T) {
	w := world.Pristine(t)
	w.Offer(append(safeVersions("held", "1.0.0", "2.0.0"), fixture.Package{Name: "member"}, fixture.Package{Name: "mine", Version: "9.0.0"})...)
	typeIn(w, "install held@1 --yes", "install held@2 --set bad=true --yes", "rollback held")
	w.OK("apply", "--yes", "-f", w.Write("mine.yaml", sourceManifest(w, fixture.Package{Name: "mine"})+packageManifest("mine", "")))
	w.OK("cluster", "add", "self", "--kubeconfig", w.Kubeconfig)
	runOperator(w, "--retry-backoff", "200ms")
	w.Apply(setManifest(w, "base", "packages: [{name: member}]"))
	awaitPhases(w, "base", "Done")
	unwritten, kept := releasesKept(w), uidsKept(w.Object("Package", "member"), w.ConfigMap("member"))

	for _, plural := range []string{store.Sources, store.PackageSets, store.Clusters, store.Revisions, store.Repositories} {
		crd := w.CRD(plural + ".%GROUP%")
		uid := crd.UID()
		crd.Delete()
		w.Eventually(crd.String()+" to go", func() bool { now, _ := crd.Lookup("metadata", "uid"); return now != uid })
		w.Eventually(crd.String()+" to be served again", func() bool {
			_, err := w.Store.Resource(plural).List(t.Context(), metav1.ListOptions{})
			return err == nil
		})
		// A change that the operator has made shows that it has been through another pass.
		w.Apply(metaSource("probe", "1.0.0", "") + packageManifest("probe", "ignoreDependencies: ["+plural+"]"))
		becomes(w, "probe", api.ReasonSucceeded)
	}
	runs(w, "held 1.0.0", "member 1.0.0", "mine 1.0.0 "+api.ReasonSourceNotFound, "probe 1.0.0")
	unwritten()
	kept()
}
