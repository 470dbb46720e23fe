//go:build unix

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// sourceManifest is a package as a hand-written PackageSource.
func sourceManifest(w *world.World, p fixture.Package) string {
	source, err := w.Repo.Source(w.T.Context(), p)
	w.Must(err)
	spec, err := json.Marshal(source.Spec)
	w.Must(err)
	return "---\n{apiVersion: %GROUP%/v1, kind: PackageSource, metadata: {name: " + p.Name + "}, spec: " + string(spec) + "}\n"
}

func TestNoRollbackPassesAnUnsafeVersionUnasked(t *testing.T) {
	w := world.New(t)
	parts := []fixture.Component{{Name: "db"}, failing("app", "db")}
	w.Offer(fixture.Package{Name: "db", RollbackSafe: true}, fixture.Package{Name: "db", Version: "2.0.0", Components: parts},
		fixture.Package{Name: "db", Version: "2.0.1", RollbackSafe: true, Components: parts})
	w.OK("apply", "--yes", "-f", w.Write("db.yaml", packageManifest("db", "version: '1', revisionHistoryLimit: 1")))
	isRefused(w, "install db@2.0.0 --yes", "not rolled back")
	var failure world.Result
	// The second try comes after the history has been pruned.
	for range 2 {
		failure = isRefused(w, "install db@2.0.1 --yes", "not rolled back: 2.0.0").StdoutHas("not rolled back")
	}
	w.ConfigMap("db").Has("2.0.1", "data", "version")
	isRefused(w, "rollback db", "db 2.0.0 is not rollback-safe")
	w.OK(quoted(w, failure.Stderr, "kubepkg rollback")[1:]...)
	runs(w, "db 1.0.0")
}

// The hub is its own member here.
func TestTheOperatorDowngradesAnUnsafeMemberOnlyByForce(t *testing.T) {
	w := world.New(t)
	stack := func(major string) fixture.Package {
		return fixture.Package{Name: "stack", Version: major + ".0.0", Meta: true, RollbackSafe: true, Requires: []string{"db ^" + major, "web ^" + major}}
	}
	w.Offer(append(safeVersions("web", "1.0.0", "2.0.0"), fixture.Package{Name: "db"}, fixture.Package{Name: "db", Version: "2.0.0"}, stack("1"), stack("2"))...)
	w.OK("cluster", "add", "self", "--kubeconfig", w.Kubeconfig)
	runOperator(w)
	edit := func(version string) {
		w.Apply(setManifest(w, "base", "packages: [{name: stack, spec: {installRequirements: true, version: "+version+"}}]"))
	}
	for _, version := range []string{"1.0.0", "2.0.0"} {
		edit(version)
		reaches(w, "stack", version)
	}
	isRefused(w, "rollback stack", "db 2.0.0 is not rollback-safe").Omits("would break")
	w.OK("rollback", "stack", "--force").StdoutHas("3 to downgrade", "downgrade  db", "downgrade  web").StderrHas("may lose data")
	runs(w, "db 1.0.0", "stack 1.0.0", "web 1.0.0")
	w.OK("upgrade", "stack", "--yes")
	runs(w, "db 2.0.0", "stack 2.0.0", "web 2.0.0")

	edit("1.0.0")
	db := becomes(w, "db", api.ReasonDowngradeHeldBack)
	explains(w, becomes(w, "stack", api.ReasonRequirementsNotMet), "Ready", "waiting for db")
	w.ConfigMap("db").Has("2.0.0", "data", "version")
	force := quoted(w, db.Field("status", "conditions", "Ready", "message"), "kubectl")[1:]
	force[slices.Index(force, "package")] = "packages.%GROUP%"
	w.Tool("kubectl", force...)
	reaches(w, "stack", "1.0.0")
	w.ConfigMap("db").Has("1.0.0", "data", "version")
	w.Eventually("the consent to be used up", func() bool {
		return !strings.Contains(db.Field("metadata", "annotations"), api.AnnotationAllowDowngrade)
	})
}

func TestAHoldLastsUntilSomethingNewIsAsked(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "other"})
	mine := safeVersions("mine", "1.0.0", "2.0.0", "2.0.1", "2.0.2")
	apply := func(p fixture.Package, flags ...string) world.Result {
		file := w.Write("mine.yaml", sourceManifest(w, p)+packageManifest("mine", ""))
		return w.OK(append([]string{"apply", "--yes", "-f", file}, flags...)...)
	}
	apply(mine[0])
	apply(mine[1], "--write-lock", "mine.lock")
	w.OK("rollback", "mine")
	writesNothing(w, func() { apply(mine[1], "--lock", "mine.lock").StdoutHas("a rollback holds it") })
	apply(mine[2]).StdoutHas("1.0.0 → 2.0.1")

	runOperator(w)
	typeIn(w, "install mine --set good=1 --yes", "install mine --set bad=1 --yes", "rollback mine", "install mine --set other=1 --yes")
	w.ConfigMap("mine").Has(`{"good":1,"other":1}`, "data", "values")
	w.OK("rollback", "mine", "--to", "1")
	w.OK("install", "mine", "--set", "other=2", "--yes")
	runs(w, "mine 1.0.0")
	w.ConfigMap("mine").Has(`{"other":2}`, "data", "values")
	w.Apply(sourceManifest(w, mine[3]))
	reaches(w, "mine", "2.0.2")
}

func TestAPackageIsReadyOnlyWithItsReleases(t *testing.T) {
	w := world.New(t)
	w.Offer(slices.Concat(safeVersions("held", "1.0.0", "2.0.0"), safeVersions("plain", "1.0.0", "2.0.0"), safeVersions("tuned", "1.0.0"))...)
	typeIn(w, "install held@1 plain@1 tuned --yes", "install held@2 plain@2 --yes", "install tuned --set bad=1 --yes", "rollback held", "rollback tuned")
	w.Tool("helm", "uninstall", "held", "tuned", "-n", w.ID)
	w.Tool("helm", "rollback", "plain", "1", "-n", w.ID)
	runs(w, "held 1.0.0 "+api.ReasonReleaseMissing, "plain 2.0.0 "+api.ReasonReleaseChanged, "tuned 1.0.0 "+api.ReasonReleaseMissing)
	mend := func(name string) {
		w.OK(append(quoted(w, w.OK("status", name).Stdout, "kubepkg install")[1:], "--yes")...)
	}
	mend("held")
	mend("plain")

	// The operator can only render the Package, which still has the value that was rolled back.
	runOperator(w)
	becomes(w, "tuned", api.ReasonReleaseMissing)
	mend("tuned")
	runs(w, "held 1.0.0", "plain 2.0.0", "tuned 1.0.0")
	w.ConfigMap("tuned").Has("{}", "data", "values")
	w.ConfigMap("held").Has("1.0.0", "data", "version")
	if held := list(w)["held"].Held; held != api.HoldRollback {
		t.Errorf("mending has left the hold %q", held)
	}
}
