//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestTheOperatorFollowsConstraintsButBreaksNoDependent(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "shop", Requires: []string{"db <1.2"}})
	refreshOften(w)
	operator := runOperator(w)
	w.Apply(packageManifest("shop", ""))
	shop := becomes(w, "shop", api.ReasonRequirementsNotMet)
	shop.Has(`{"db":{"ready":false}}`, "status", "dependencies")
	w.Apply(packageManifest("db", "version: ^1"))
	reaches(w, "shop", "1.0.0")
	shop.Has(`{"db":{"ready":true}}`, "status", "dependencies")

	w.Publish(fixture.Package{Name: "db", Version: "1.1.0"}, fixture.Package{Name: "db", Version: "1.2.0"})
	reaches(w, "db", "1.1.0")
	explains(w, w.Object("Package", "db"), "HeldBack", "1.2.0", "shop")
	metrics := served(w, operator, "metrics", "/metrics")
	for _, line := range []string{
		`kubepkg_package_ready{package="shop"} 1`, `kubepkg_revisions_total{outcome="applied",package="shop"} 1`,
		`kubepkg_package_info{package="shop",revision="1",version="1.0.0"} 1`, `kubepkg_repository_ready{repository="main"} 1`,
		`kubepkg_repository_index_generated_timestamp_seconds{repository="main"}`,
	} {
		if !strings.Contains(metrics, line) {
			t.Errorf("the metrics lack %s", line)
		}
	}

	repository := w.Object("Repository", "main")
	accepted := repository.Field("status", "indexDigest")
	w.Write("site/index.yaml", w.Read("site/index.yaml")+"# changed\n")
	repository.Await(api.ReasonIndexRefused, "status", "conditions", "Ready", "reason")
	repository.Has(accepted, "status", "indexDigest")
	w.Object("Package", "db").Patch(`{"metadata":{"annotations":{"kubepkg.dev/allow-downgrade":"1.0.0"}},"spec":{"version":"1.0.0"}}`)
	reaches(w, "db", "1.0.0")

	w.Object("Package", "db").Delete()
	explains(w, w.Object("Package", "db"), "Ready", "shop 1.0.0 requires db")
	shop.Delete()
	w.Object("Package", "db").AwaitAbsent()
	w.Eventually("both releases are gone", func() bool { return len(w.Releases()) == 0 })
	stopOperator(operator)
}

func TestTheOperatorSaysWhyAPackageIsBlockedAndGoesOn(t *testing.T) {
	w := world.New(t)
	passing := func(name, values string) fixture.Package {
		return fixture.Package{Name: name, Edit: func(spec *api.PackageSourceSpec) {
			spec.Variants[0].Requires = []api.Requirement{{Package: "z", Components: passes("z", values)}}
		}}
	}
	w.Offer(
		fixture.Package{Name: "a", Requires: []string{"c >=2"}}, fixture.Package{Name: "b", Requires: []string{"c <2"}},
		fixture.Package{Name: "c"}, fixture.Package{Name: "c", Version: "2.0.0"}, fixture.Package{Name: "z"},
		fixture.Package{Name: "old"}, fixture.Package{Name: "plain"}, fixture.Package{Name: "rival", Conflicts: []string{"z"}},
		fixture.Package{Name: "bad", Components: []fixture.Component{{Files: map[string]string{"templates/x.yaml": `{{ fail "needs a licence" }}`}}}},
		passing("p", `{"size":1}`), passing("q", `{"size":2}`),
	)
	runOperator(w)
	w.Apply(packageManifest("c", "") + packageManifest("z", "") + packageManifest("a", "") + packageManifest("p", ""))
	reaches(w, "a", "1.0.0")
	reaches(w, "p", "1.0.0")
	w.Apply(packageManifest("b", "") + packageManifest("nope", "") + packageManifest("old", "version: '>=9'") + packageManifest("plain", "variant: ha") +
		packageManifest("rival", "") + packageManifest("bad", "") + packageManifest("q", "") +
		"---\n{apiVersion: %GROUP%/v1, kind: PackageSource, metadata: {name: mine}, spec: {version: 1.0.0, variants: [{name: default}]}}\n" + packageManifest("mine", "version: '2'") +
		"---\n{apiVersion: %GROUP%/v1, kind: PackageSource, metadata: {name: invalid}, spec: {version: one}}\n")
	explains(w, becomes(w, "b", api.ReasonConflictingRequirements), "Ready", "c >=2", "c <2")
	explains(w, becomes(w, "q", api.ReasonConflictingRequirements), "Ready", "p", "size")
	explains(w, becomes(w, "bad", api.ReasonInvalidConfiguration), "Ready", "needs a licence")
	for name, reason := range map[string]string{
		"nope": api.ReasonSourceNotFound, "old": api.ReasonVersionNotAvailable, "plain": api.ReasonVariantNotFound,
		"rival": api.ReasonConflict, "mine": api.ReasonVersionMismatch,
	} {
		becomes(w, name, reason)
	}
	w.Object("PackageSource", "invalid").Await("False", "status", "conditions", "Ready", "status")
	w.Object("Package", "z").Patch(`{"spec":{"components":{"z":{"values":{"own":true}}}}}`)
	w.ConfigMap("z").Await(`{"own":true,"size":1}`, "data", "values")
	w.Eventually("an Event names the cause", func() bool {
		return strings.Contains(w.Tool("kubectl", "get", "events", "-n", "default", "--field-selector", "involvedObject.apiVersion=%GROUP%/v1").Stdout, "needs a licence")
	})
}

func TestTheOperatorRetriesWithBackoffAndObeysAnnotations(t *testing.T) {
	w := world.New(t)
	w.Offer(
		fixture.Package{Name: "db"}, fixture.Package{Name: "app", Requires: []string{"db"}},
		fixture.Package{Name: "db", Version: "2.0.0", RollbackSafe: true, Components: []fixture.Component{failing("db")}},
		fixture.Package{Name: "app", Version: "2.0.0", Requires: []string{"db >=2"}}, fixture.Package{Name: "late", Requires: []string{"db"}},
	)
	operator := runOperator(w, "--retry-backoff", "1h", "--retry-backoff-max", "1h")
	w.Apply(packageManifest("db", "version: '1'") + packageManifest("app", "version: '1'"))
	reaches(w, "app", "1.0.0")
	w.Apply(packageManifest("db", "version: '2'") + packageManifest("app", "version: '2'"))
	db := becomes(w, "db", api.ReasonUpgradeRolledBack)
	db.Await("1", "status", "retry", "attempts")
	explains(w, becomes(w, "app", api.ReasonRequirementsNotMet), "Ready", "waiting for db")
	w.ConfigMap("app").Has("1.0.0", "data", "version")
	w.Apply(packageManifest("late", ""))
	reaches(w, "late", "1.0.0")

	db.Patch(`{"metadata":{"annotations":{"kubepkg.dev/retry":"now"}}}`)
	db.Await("5", "status", "currentRevision")
	stopOperator(operator)
	runOperator(w, "--retry-backoff", "200ms")
	// The count goes on rising, so any one value of it may be missed.
	w.Eventually("the new operator tries db again", func() bool {
		text, _ := db.Lookup("status", "retry", "attempts")
		attempts, _ := strconv.Atoi(text)
		return attempts >= 2
	})

	db.Patch(`{"spec":{"components":{"db":{"values":{"fail":false}}}}}`)
	reaches(w, "app", "2.0.0")
	db.AwaitLacks("status", "retry")

	app := w.Object("Package", "app")
	app.Patch(`{"metadata":{"annotations":{"kubepkg.dev/rollback-to":"7"}}}`)
	app.AwaitLacks("metadata", "annotations", api.AnnotationRollbackTo)
	app.Patch(`{"metadata":{"annotations":{"kubepkg.dev/rollback-to":"1"}}}`)
	becomes(w, "app", api.ReasonRolledBack).AwaitLacks("metadata", "annotations", api.AnnotationRollbackTo)
	w.ConfigMap("app").Has("1.0.0", "data", "version")
	app.Patch(`{"spec":{"version":"^2"}}`)
	reaches(w, "app", "2.0.0")
}

func TestStuckPackagesDelayNoOtherAndWaitingWritesNothing(t *testing.T) {
	const count = 50
	w := world.New(t)
	waits := fixture.Component{Install: api.Install{ReadyWhen: []api.ReadyWhen{{APIVersion: "v1", Kind: "ConfigMap", Name: "never", Condition: "Ready"}}}}
	packages := []fixture.Package{{Name: "next"}, {Name: "slow", Components: []fixture.Component{stuck("slow")}}}
	manifests := packageManifest("slow", "")
	for i := range count {
		packages = append(packages, fixture.Package{Name: fmt.Sprint("stuck", i), Components: []fixture.Component{waits}})
		manifests += packageManifest(fmt.Sprint("stuck", i), "")
	}
	w.Offer(packages...)
	w.Apply(manifests)
	p := w.Proxy()
	runOperator(w, "--package-workers", "2")
	for i := range count {
		w.Eventually("it waits", w.ConfigMap(fmt.Sprint("stuck", i)).Exists)
	}
	w.Eventually("slow waits", w.Object("apps/v1 Deployment", "slow").Exists)
	p.Reset()
	w.Apply(packageManifest("next", ""))
	reaches(w, "next", "1.0.0")
	if at := firstWrite(p, "stuck"); at >= 0 {
		t.Errorf("waiting wrote %v", p.Writes()[at])
	}

	w.Object("Package", "slow").Patch(`{"spec":{"components":{"slow":{"values":{"fail":false}}}}}`)
	reaches(w, "slow", "1.0.0")
	hasHistory(w, "slow", "1.0.0 Applied", "1.0.0 Failed")
}

func TestTheOperatorAppliesWhatThePlanShowed(t *testing.T) {
	w := world.New(t)
	noted := fixture.Component{Files: map[string]string{"templates/cm.yaml": fixture.ConfigMap, "templates/NOTES.txt": "Welcome."}}
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "shop", Requires: []string{"db"}}, fixture.Package{Name: "blog", Components: []fixture.Component{noted}})
	w.OK("install", "shop", "--yes")
	refreshOften(w)

	direct := w.Kubeconfig
	p := w.Proxy()
	operator := runOperator(w)
	w.Kubeconfig = direct
	w.OK("install", "blog", "--yes").StdoutHas("Welcome.", "1 installed").StderrHas("The operator applies the plan", "blog: ready")
	for _, write := range p.Writes() {
		if !regexp.MustCompile(`blog|/repositories/|/packages/[a-z]+/status$|/events|/secrets$|/configmaps$`).MatchString(write.Path) {
			t.Errorf("taking over wrote %v", write)
		}
	}

	w.Publish(fixture.Package{Name: "db", Version: "1.0.1"}, fixture.Package{Name: "db", Version: "1.1.0"},
		fixture.Package{Name: "shop", Version: "2.0.0", RollbackSafe: true, Requires: []string{"db"}},
		fixture.Package{Name: "shop", Version: "3.0.0", RollbackSafe: true, Requires: []string{"db"}, Components: []fixture.Component{failing("shop")}})
	reaches(w, "db", "1.0.1")
	w.OK("install", "shop@>=1 <3", "--set", "a=1", "--yes")
	w.OK("upgrade", "shop", "--yes")
	w.OK("rollback", "shop", "--to", "1").StdoutHas("1 rolled back").StderrHas("shop: rolled back")
	w.OK("install", "blog", "--set", "a=1", "--yes")
	runs(w, "blog 1.0.0", "db 1.0.1", "shop 1.0.0")
	w.OK("upgrade", "shop", "--yes").StdoutHas("1.0.0 → 2.0.0")
	w.Fails("install", "shop@3", "--yes").StderrHas("shop: failed", "Job %ID%/shop-check", "rolled back to 2.0.0")
	w.OK("install", "shop@2", "--yes")
	w.OK("remove", "blog", "--yes").StderrHas("blog: removed")

	stopOperator(operator)
	writesNothing(w, func() { w.OK("install", "shop").StdoutHas("Nothing to do") })
}

func TestTheOperatorKeepsAVersionThatAPlanChoseUntilANewerComes(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "other"})
	w.OK("install", "db", "--yes")
	w.Publish(fixture.Package{Name: "db", Version: "1.0.1"})
	w.OK("install", "db", "--set", "a=1", "--yes")
	refreshOften(w)
	runOperator(w)
	w.OK("install", "other", "--yes")
	runs(w, "db 1.0.0", "other 1.0.0")
	w.Publish(fixture.Package{Name: "db", Version: "1.0.2"})
	reaches(w, "db", "1.0.2")
}

func TestAStandbyFinishesWhatAKilledLeaderBegan(t *testing.T) {
	w := world.New(t)
	w.Offer(pair("1.0.0"), pair("2.0.0"))
	w.OK("install", "shop@1", "--yes")
	w.Object("Package", "shop").Patch(`{"spec":{"version":"2"}}`)
	direct := w.Kubeconfig
	leader, proceed := holdUp(w, w.Proxy(), "/deployments/second", operatorArgs()...)
	w.Kubeconfig = direct
	standby := w.Start(operatorArgs()...)
	standby.AwaitStderr("standing by")
	leader.Kill()
	proceed()
	reaches(w, "shop", "2.0.0")
	hasHistory(w, "shop", "2.0.0 Applied", "1.0.0 Superseded")
	if releases := w.Releases(); releases["first"].Revision != 2 || releases["second"].Status != "deployed" {
		t.Errorf("the releases are %v", releases)
	}
}

func TestTheOperatorPullsRequirementsSuspendsAndAdopts(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "base"}, fixture.Package{Name: "db", Requires: []string{"base"}}, fixture.Package{Name: "shop", Requires: []string{"db"}}, fixture.Package{Name: "old"})
	w.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}")
	uid := w.ConfigMap("old").UID()
	runOperator(w)
	w.Apply(packageManifest("shop", "installRequirements: true") + packageManifest("old", ""))
	reaches(w, "shop", "1.0.0")
	w.Object("Package", "base").Has("required by db 1.0.0", "metadata", "annotations", api.AnnotationDependency)

	shop := w.Object("Package", "shop")
	shop.Patch(`{"spec":{"suspend":true,"components":{"shop":{"values":{"a":1}}}}}`)
	old := becomes(w, "old", api.ReasonConflict)
	old.Patch(`{"metadata":{"annotations":{"kubepkg.dev/adopt":"true"}}}`)
	reaches(w, "old", "1.0.0")
	old.AwaitLacks("metadata", "annotations", api.AnnotationAdopt)
	w.ConfigMap("old").Has(uid, "metadata", "uid")
	w.ConfigMap("shop").Has("{}", "data", "values")
	shop.Patch(`{"spec":{"suspend":false}}`)
	w.ConfigMap("shop").Await(`{"a":1}`, "data", "values")
}

func TestTheOperatorFollowsSecretsAndKeepsThemOutOfSight(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db", Components: []fixture.Component{{Values: "limits: {cpu: 1, memory: 1Gi}", Files: map[string]string{
		"templates/cm.yaml": fixture.ConfigMap, "templates/check.yaml": `{{ if .Values.refuse }}{{ fail .Values.password }}{{ end }}`,
	}}}})
	secret := func(values string) {
		w.Apply("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {values.yaml: '" + values + "'}}")
	}
	operator := runOperator(w)
	w.Apply(packageManifest("db", "components: {db: {valuesFrom: [{kind: Secret, name: db}], nullPaths: [/limits/cpu]}}"))
	db := becomes(w, "db", api.ReasonInvalidConfiguration)
	secret("password: first")
	w.ConfigMap("db").Await(`{"limits":{"memory":"1Gi"},"password":"first"}`, "data", "values")
	becomes(w, "db", api.ReasonSucceeded)
	for _, values := range []string{"{refuse: true, password: CANARY123}", "password: [CANARY123"} {
		before := db.Field("status", "conditions", "Ready", "message")
		secret(values)
		w.Eventually("the cause is reported", func() bool { return db.Field("status", "conditions", "Ready", "message") != before })
		events := w.Tool("kubectl", "get", "events", "-n", "default", "-o", "yaml", "--field-selector", "involvedObject.apiVersion=%GROUP%/v1")
		if all := db.Field("status") + operator.Stdout() + operator.Stderr() + events.Stdout; strings.Contains(all, "CANARY123") {
			t.Errorf("the secret shows in\n%s", all)
		}
	}
	secret("password: second")
	w.ConfigMap("db").Await(`{"limits":{"memory":"1Gi"},"password":"second"}`, "data", "values")
}

func TestTheOperatorReportsAndCorrectsDrift(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "reported"}, fixture.Package{Name: "corrected"}, fixture.Package{Name: "ignored"})
	w.OK("apply", "-y", "-f", w.Write("all.yaml", packageManifest("reported", "")+packageManifest("corrected", "drift: Correct")+packageManifest("ignored", "drift: Ignore")))
	for _, name := range []string{"ignored", "reported", "corrected"} {
		w.ConfigMap(name).Patch(`{"data":{"version":"edited"}}`)
	}
	runOperator(w, "--drift-interval", "300ms")
	w.ConfigMap("corrected").Await("1.0.0", "data", "version")
	explains(w, w.Object("Package", "reported"), "Drifted", "ConfigMap %ID%/reported")
	w.ConfigMap("reported").Has("edited", "data", "version")
	w.ConfigMap("reported").Patch(`{"data":{"version":"1.0.0"}}`)
	w.Object("Package", "reported").AwaitLacks("status", "conditions", "Drifted")
	w.Object("Package", "ignored").Lacks("status", "conditions", "Drifted")
}

func TestTheOperatorRereadsARotatedRegistrySecret(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"})
	lockRegistry(w, "new")
	login := func(password string) {
		w.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {.dockerconfigjson: '{"auths":{"%REGISTRY%":{"username":"ci","password":"` + password + `"}}}'}}`)
	}
	login("old")
	runOperator(w, "--registry-secret", "%ID%/login", "--retry-backoff", "300ms", "--retry-backoff-max", "1s")
	w.Apply(packageManifest("db", ""))
	becomes(w, "db", api.ReasonInvalidConfiguration)
	login("new")
	reaches(w, "db", "1.0.0")
}

// TestTheOperatorTakesOverFromKubepkg13 builds by hand what the older tool leaves: a release
// with its label, and a revision without a snapshot.
func TestTheOperatorTakesOverFromKubepkg13(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "other"})
	source, err := w.Repo.Source(t.Context(), fixture.Package{Name: "db"})
	w.Must(err)
	chart := source.Spec.Variants[0].Components[0].Chart
	w.Tool("helm", "install", "db", chart.Repository+"/"+chart.Name, "--version", chart.Version, "--plain-http", "-n", w.ID, "--create-namespace",
		"--set", "size=3", "--labels", "kubepkg.dev/package=db,kubepkg.dev/group=%GROUP%")
	spec := api.PackageSpec{Version: "~1.0", Components: map[string]api.ComponentOverride{"db": {Values: passes("db", `{"size":3}`)["db"].Values}}}
	desired, err := api.DesiredDigest(&spec, "", &source.Spec, nil)
	w.Must(err)
	text := func(value any) string {
		data, err := json.Marshal(value)
		w.Must(err)
		return string(data)
	}
	w.Apply(`{apiVersion: %GROUP%/v1, kind: Package, metadata: {name: db, finalizers: [kubepkg.dev/cleanup]}, spec: ` + text(spec) + `}
---
{apiVersion: %GROUP%/v1, kind: PackageSource, metadata: {name: db, labels: {kubepkg.dev/repository: main}}, spec: ` + text(source.Spec) + `}
---
{apiVersion: %GROUP%/v1, kind: PackageRevision, metadata: {name: db-1, labels: {kubepkg.dev/package: db}, annotations: {kubepkg.dev/desired-digest: "` + desired + `"}},
  spec: {package: db, revision: 1, version: 1.0.0, variant: default, components: [{name: db, releaseName: db, namespace: %ID%, chartDigest: "` + chart.Digest + `"}]}}`)
	w.Object("PackageRevision", "db-1").Patch(`{"status":{"phase":"Applied","components":[{"name":"db","backendRevision":1}]}}`, "status")

	runOperator(w)
	reaches(w, "db", "1.0.0")
	hasHistory(w, "db", "1.0.0 Applied")
	if release := w.Releases()["db"]; release.Revision != 1 {
		t.Errorf("db was applied again: %+v", release)
	}
	w.OK("install", "db", "--set", "size=4", "--yes")
	w.OK("rollback", "db")
	w.ConfigMap("db").Has(`{"size":3}`, "data", "values")
}

func TestDeletingAPackageWithoutAnOperatorWarns(t *testing.T) {
	tools.NeedKubernetes(t, 30, "a ValidatingAdmissionPolicy gives the warning")
	// An API server stops following Leases for policies once it has had none, as the shared one may.
	t.Parallel()
	w := world.On(t, cluster.New(t, cluster.Options{APIServerOnly: true}))
	w.Offer(fixture.Package{Name: "db"})
	w.OK("install", "db", "--yes")
	w.Eventually("the server warns", func() bool {
		return strings.Contains(w.Tool("kubectl", "delete", "packages.%GROUP%", "db", "--dry-run=server").Stderr, "`kubepkg remove db` finishes")
	})
	w.OK("remove", "db", "--yes").Omits("warning")
}
