//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// withdraw takes a version out of the World's index.
func withdraw(w *world.World, name, version string) {
	w.Must(os.Remove(w.Path(fmt.Sprintf("sources/%s-%s-0.json", name, version))))
	w.Publish()
}

// crash makes the pods of a fixture's Deployment fail from now on, or mends them.
func crash(w *world.World, name string, fails bool) {
	w.Object("apps/v1 Deployment", name).Patch(fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{"sim.test/fail":"%t"}}}}}`, fails))
}

func TestHealthFollowsTheLiveObjects(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app", Components: []fixture.Component{{Workload: true}}})
	w.OK("install", "app", "--yes")
	operator, app := runOperator(w), w.Object("Package", "app")
	app.Await("True", "status", "conditions", "Healthy", "status")
	w.Tool("kubectl", "get", "packages.%GROUP%").StdoutHas("HEALTHY", "True    True")

	crash(w, "app", true)
	explains(w, app, "Healthy", "Deployment %ID%/app", "CrashLoopBackOff")
	app.Has("True", "status", "conditions", "Ready", "status")
	w.Eventually("the metric moves", func() bool {
		return strings.Contains(served(w, operator, "metrics", "/metrics"), `kubepkg_package_healthy{package="app"} 0`)
	})
	crash(w, "app", false)
	app.Await("True", "status", "conditions", "Healthy", "status")
	w.Object("apps/v1 Deployment", "app").Delete()
	explains(w, app, "Healthy", "Deployment %ID%/app: it does not exist")
}

func TestUpgradesWaitForApprovalAndForTheirWindow(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "shop", Requires: []string{"db"}}, fixture.Package{Name: "blog"})
	refreshOften(w)
	operator := runOperator(w)
	closed := time.Now().UTC().AddDate(0, 0, 3).Format("Mon")
	w.Apply(packageManifest("shop", "version: ^1, installRequirements: true, upgrade: {mode: Manual}") +
		packageManifest("blog", "version: ^1, upgrade: {window: {days: ["+closed+"], start: '02:00', end: '03:00'}}"))
	reaches(w, "shop", "1.0.0")
	reaches(w, "blog", "1.0.0")
	w.Fails("approve", "shop").StderrHas("no upgrade of shop waits")
	w.Publish(fixture.Package{Name: "db", Version: "1.0.1"}, fixture.Package{Name: "blog", Version: "1.1.0"},
		fixture.Package{Name: "shop", Version: "1.1.0", Requires: []string{"db"}}, fixture.Package{Name: "shop", Version: "1.2.0", Requires: []string{"db"}})
	shop, blog := w.Object("Package", "shop"), w.Object("Package", "blog")
	shop.Await("1.2.0", "status", "availableVersion")
	explains(w, w.Object("Package", "db"), "HeldBack", "1.0.1 waits for `kubepkg approve db`", "of shop")
	explains(w, blog, "HeldBack", "1.1.0 waits for the upgrade window")
	w.Eventually("the metric moves", func() bool {
		return strings.Contains(served(w, operator, "metrics", "/metrics"), `kubepkg_package_upgrade_available{package="shop",reason="AwaitingApproval",version="1.2.0"} 1`)
	})

	shop.Patch(`{"spec":{"components":{"shop":{"values":{"a":1}}}}}`)
	w.ConfigMap("shop").Await(`{"a":1}`, "data", "values")
	w.OK("install", "blog", "--set", "a=1", "--yes")
	runs(w, "blog 1.0.0", "db 1.0.0", "shop 1.0.0")

	w.Fails("approve", "blog").StderrHas("needs no approval")
	w.Fails("approve", "shop@1.5.0").StderrHas("is not available")
	w.OK("approve", "shop@1.1.0").StdoutHas("Approved shop 1.1.0")
	reaches(w, "shop", "1.1.0")
	shop.AwaitLacks("metadata", "annotations", api.AnnotationApproved)
	shop.Await("1.2.0", "status", "availableVersion")
	w.OK("approve", "db").StdoutHas("Approved db 1.0.1")
	blog.Patch(`{"spec":{"upgrade":{"window":{"days":null,"end":"02:00"}}}}`)
	reaches(w, "blog", "1.1.0")
	reaches(w, "db", "1.0.1")
	blog.AwaitLacks("status", "availableVersion")
	runs(w, "blog 1.1.0", "db 1.0.1", "shop 1.1.0")
}

func TestABrokenPatchIsGivenUp(t *testing.T) {
	w := world.New(t)
	never := api.Install{HealthCheckExprs: []api.HealthCheckExpr{{APIVersion: "v1", Kind: "ConfigMap", Current: "false", Failed: "true"}}}
	broken := func(name, version string, safe bool) fixture.Package {
		return fixture.Package{Name: name, Version: version, RollbackSafe: safe, Components: []fixture.Component{{Install: never}}}
	}
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "risky"})
	w.OK("apply", "--yes", "-f", w.Write("all.yaml", packageManifest("db", "version: ^1, revisionHistoryLimit: 4")+packageManifest("risky", "version: ^1, upgrade: {maxAttempts: 2}")))
	refreshOften(w)
	runOperator(w, "--retry-backoff", "100ms")
	w.Publish(broken("db", "1.0.1", true), broken("risky", "1.0.1", false))
	db, risky := w.Object("Package", "db"), w.Object("Package", "risky")
	explains(w, db, "HeldBack", "1.0.1 is not tried again", "failed 3 times")
	reaches(w, "db", "1.0.0")
	db.Has("1.0.1", "status", "availableVersion")
	w.Object("PackageRevision", "db-1").UID()
	w.OK("install", "db", "--set", "a=1", "--yes")
	w.ConfigMap("db").Has("1.0.0", "data", "version")
	w.ConfigMap("db").Has(`{"a":1}`, "data", "values")

	// What is not rollback-safe stays as it failed, and its old version can be pinned although it has left the index.
	explains(w, risky, "HeldBack", "1.0.1 is not tried again")
	risky.AwaitLacks("status", "retry")
	hasHistory(w, "risky", "1.0.1 Failed", "1.0.1 Failed", "1.0.0 Applied")
	withdraw(w, "risky", "1.0.0")
	w.Publish(fixture.Package{Name: "db", Version: "1.0.2"})
	reaches(w, "db", "1.0.2")
	risky.Patch(`{"spec":{"version":"1.0.0"}}`)
	becomes(w, "risky", api.ReasonSucceeded)
	w.ConfigMap("risky").Has("1.0.0", "data", "version")
}

func TestAWithdrawnPatchIsNotTriedAgainAndValuesDoNotWaitForIt(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"})
	w.OK("apply", "--yes", "-f", w.Write("db.yaml", packageManifest("db", "version: ^1, upgrade: {maxAttempts: 100}")))
	refreshOften(w)
	runOperator(w, "--retry-backoff", "1h", "--retry-backoff-max", "1h")
	w.Publish(fixture.Package{Name: "db", Version: "1.0.1", RollbackSafe: true, Components: []fixture.Component{failing("db")}})
	db := becomes(w, "db", api.ReasonUpgradeRolledBack)
	db.Patch(`{"spec":{"components":{"db":{"values":{"a":1}}}}}`)
	w.Eventually("the values reach the version that runs, and the upgrade fails again", func() bool {
		failures, _ := db.Lookup("metadata", "annotations", api.AnnotationAutoUpgrade)
		return strings.Contains(failures, `"failures":2`)
	})
	w.ConfigMap("db").Has(`{"a":1}`, "data", "values")
	withdraw(w, "db", "1.0.1")
	reaches(w, "db", "1.0.0")
	db.AwaitLacks("status", "retry")
}

func TestABuildCanBePinnedAndSettingAValueLeavesADependencyOne(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "db", Build: 1}, fixture.Package{Name: "db", Build: 2}, fixture.Package{Name: "web"},
		fixture.Package{Name: "stack", Meta: true, Requires: []string{"web ~1.0"}})
	w.Fails("apply", "--yes", "-f", w.Write("db.yaml", packageManifest("db", "version: ^1, build: 1"))).StderrHas("spec.build", "exact version")
	w.Fails("apply", "--yes", "-f", w.Write("db.yaml", packageManifest("db", "version: 1.0.0, build: 7"))).StderrHas("db 1.0.0 build 7")
	w.OK("apply", "--yes", "-f", w.Write("db.yaml", packageManifest("db", "version: 1.0.0, build: 1")))
	w.OK("install", "stack", "--yes")
	w.OK("install", "web", "--set", "a=1", "--yes")
	w.Publish(fixture.Package{Name: "web", Version: "2.0.0"}, fixture.Package{Name: "stack", Version: "1.0.1", Meta: true, Requires: []string{"web ~2.0"}})
	w.OK("upgrade", "--yes")
	runs(w, "db 1.0.0", "stack 1.0.1", "web 2.0.0")
	w.Object("Package", "db").Has("1", "status", "build")
	w.OK("install", "db@1.0.0", "--yes")
	w.Object("Package", "db").Has("2", "status", "build")
}

func TestStrictPermissionsHoldForTheOperator(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "plain"}, templated("greedy", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %ID%}, rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %ID%}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %ID%},
  subjects: [{kind: ServiceAccount, name: default, namespace: %ID%}]}`))
	w.OK("install", "plain", "--strict-permissions", "--yes")
	w.OK("plan", "greedy")
	runOperator(w, "--strict-permissions")
	w.Apply(packageManifest("greedy", ""))
	explains(w, becomes(w, "greedy", api.ReasonInvalidConfiguration), "Ready", "grants more than it declares", "--strict-permissions=never")
	w.Fails("plan", "greedy").StderrHas("grants more than it declares")
	kubetest.Says(t, w.OK("install", "greedy", "--strict-permissions=never", "--yes").Stdout, "strict-permissions to false")
}
