//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// byBothWriters runs a test with the CLI alone, and with an operator that applies the CLI's plans.
func byBothWriters(t *testing.T, test func(w *world.World)) {
	t.Parallel()
	t.Run("cli", func(t *testing.T) { test(world.New(t)) })
	t.Run("operator", func(t *testing.T) {
		w := world.New(t)
		runOperator(w)
		test(w)
	})
}

func TestOnlyARemovalDeletesDataUnasked(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		w.Offer(withData(), withoutData())
		w.OK("install", "db@1", "--yes")
		intact := dataKept(w)
		changes(w, "", bothLeft, "install", "db@2", "--yes")
		intact()
		hasLeftovers(w, bothLeft)
		w.OK("plan", "db", "--exit-code")

		changes(w, "", "", "rollback", "db")
		intact()
		hasLeftovers(w, "")

		w.OK("install", "db@2", "--yes", "--set", "again=true")
		changes(w, bothLeft, "", "install", "db", "--delete-data", "--yes")
		dataGoes(w)
		hasLeftovers(w, "")

		w.OK("install", "db@1", "--yes")
		intact = dataKept(w)
		changes(w, "ConfigMap db", bothLeft, "remove", "db", "--keep-data", "--yes")
		w.OK("install", "db@1", "--yes")
		intact()

		w.OK("install", "db@2", "--yes")
		changes(w, "ConfigMap db, "+bothLeft, "", "remove", "db", "--yes")
		dataGoes(w)
	})
}

func TestDataPolicy(t *testing.T) {
	w := world.New(t)
	w.Offer(withData(), withoutData())
	w.OK("install", "db@1", "--yes")
	dataKept(w)
	w.Object("Package", "db").Patch(`{"spec": {"dataPolicy": "Delete"}}`)
	changes(w, bothLeft, "", "install", "db@2", "--yes")
	dataGoes(w)

	w.Object("Package", "db").Patch(`{"spec": {"dataPolicy": "Retain"}}`)
	w.OK("install", "db@1", "--yes")
	intact := dataKept(w)
	w.Fails("remove", "db", "--delete-data").StdoutHas("deletes data")
	w.Run("remove", "db", "--delete-data", "--keep-data").Exits(2).StderrHas("cannot go with --delete-data")
	changes(w, "ConfigMap db", bothLeft, "remove", "db", "--yes")
	intact()
}

func TestKeptDataReturnsToAVersionWithOtherReleases(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		stranger := dbAt("1.0.0", made("stranger", dataClaim))
		stranger.Name = "stranger"
		w.Offer(withData(), dbAt("2.0.0", made("database", dataClaim, passwordSecret)), stranger)
		w.OK("install", "db@1", "--yes")
		intact := dataKept(w)
		w.OK("remove", "db", "--keep-data", "--yes")
		w.Fails("install", "stranger", "--yes").StderrHas("PersistentVolumeClaim %ID%/data exists")
		w.OK("install", "db@2", "--yes")
		intact()
		w.Object(claimKind, "data").Has("database", "metadata", "annotations", release.AnnotationReleaseName)
	})
}

func TestGivingUpOnAnUpgradeThatRenamedAComponent(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		renamed := func(version string, safe bool) fixture.Package {
			p := dbAt(version, made("database", dataClaim, passwordSecret, failingJob))
			p.RollbackSafe = safe
			return p
		}
		w.Offer(withData(), renamed("2.0.0", false), renamed("3.0.0", true))
		w.OK("install", "db@1", "--yes")
		intact, claim := dataKept(w), w.Object(claimKind, "data")
		heldBy := func(name string) {
			w.T.Helper()
			intact()
			claim.Has(name, "metadata", "annotations", release.AnnotationReleaseName)
		}
		w.Fails("install", "db@3", "--yes", "--set", "database:fail=true").StderrHas("rolled back to 1.0.0")
		heldBy("db")
		w.OK("install", "db@3", "--yes", "--set", "database:fail=false")
		heldBy("database")
		w.OK("rollback", "db")
		heldBy("db")
		hasLeftovers(w, "")
		w.OK("remove", "db", "--yes", "--keep-data")

		w.OK("install", "db@1", "--yes")
		w.Fails("install", "db@2", "--yes", "--set", "database:fail=true").StderrHas("not rolled back")
		heldBy("database")
		changes(w, "ConfigMap database, Job check", "", "install", "db@1", "--yes")
		heldBy("db")
		runs(w, "db 1.0.0")
	})
}

func TestAPlanCoversWhatAFailedRevisionHasMade(t *testing.T) {
	w := world.New(t)
	first, failing := dbAt("1.0.0", made("db", failingJob)), dbAt("2.0.0", made("db", dataClaim, passwordSecret, failingJob))
	w.Offer(first, failing, dbAt("3.0.0", made("db", failingJob)))
	w.OK("install", "db@1", "--yes")
	w.Fails("install", "db@2", "--yes", "--set", "fail=true").StderrHas("rolled back to 1.0.0")
	intact := dataKept(w)
	hasLeftovers(w, bothLeft)

	w.Object("Package", "db").Patch(`{"spec": {"upgrade": {"atomic": false}}}`)
	w.Fails("install", "db@2", "--yes").StderrHas("not rolled back")
	w.OK("plan", "db@3", "--set", "fail=false", "--delete-data", "--diff").StdoutHas("3 to delete")
	changes(w, "Job check", bothLeft, "install", "db@3", "--yes", "--set", "fail=false")
	intact()
}

func TestAnObjectThatOwnsAClaimIsData(t *testing.T) {
	w := world.New(t)
	w.Apply(inWorld(kubetest.WidgetCRD("")))
	w.Offer(dbAt("1.0.0", made("db", inWorld(kubetest.Widget("")))), withoutData())
	w.OK("install", "db@1", "--yes")
	widget := w.Object(widgetKind, "one")
	w.Apply(dataClaim)
	w.Object(claimKind, "data").Patch(`{"metadata": {"ownerReferences": [{"apiVersion": "%ID%.test/v1", "kind": "Widget", "name": "one", "uid": "` + widget.UID() + `"}]}}`)
	intact := uidsKept(widget)
	changes(w, "", "Widget one + PersistentVolumeClaim data (data)", "install", "db@2", "--yes")
	intact()
}

// statefulSet deletes its claims when it shrinks or goes. Its pods have no volumes, and need not be waited for.
func statefulSet(size string) fixture.Component {
	component := made("db", `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: pg}
spec:
  replicas: {{ .Values.replicas | default 2 }}
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector: {matchLabels: {app: pg}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: `+size+`}}}}]
  template:
    metadata: {labels: {app: pg}}
    spec: {containers: [{name: pg, image: "example.test/pg:{{ .Values.tag | default 1 }}"}]}
`)
	component.Install.HealthCheckExprs = []api.HealthCheckExpr{{APIVersion: "apps/v1", Kind: "StatefulSet", Current: "true"}}
	return component
}

func TestAStatefulSetKeepsItsClaims(t *testing.T) {
	w := world.New(t)
	w.Offer(dbAt("1.0.0", statefulSet("1Gi")), dbAt("2.0.0", statefulSet("2Gi")))
	w.OK("install", "db@1", "--yes")
	first, second := w.Object(claimKind, "data-pg-0"), w.Object(claimKind, "data-pg-1")
	first.AwaitField("metadata", "ownerReferences")
	second.AwaitField("metadata", "ownerReferences")
	intact := uidsKept(first, second)

	w.OK("plan", "db", "--set", "tag=2").StdoutHas("restarts", "StatefulSet %ID%/pg")
	w.Fails("install", "db", "--yes", "--set", "replicas=1").StderrHas("whenScaled", "data-pg-1").Omits("data-pg-0")
	changes(w, "PersistentVolumeClaim data-pg-1 (data)", "", "plan", "db", "--set", "replicas=1", "--delete-data")

	w.Fails("install", "db@2", "--yes").StderrHas("--replace")
	w.OK("install", "db@2", "--yes", "--replace")
	intact()
	first.Lacks("metadata", "deletionTimestamp")
}

func TestNothingShrinksAStatefulSetUnasked(t *testing.T) {
	w := world.New(t)
	failing := statefulSet("1Gi")
	failing.Files["templates/job.yaml"] = failingJob
	w.Offer(dbAt("1.0.0", failing))
	w.OK("install", "db", "--yes", "--set", "replicas=1")
	w.Apply(strings.Replace(dataClaim, "name: data", "name: data-pg-1", 1))
	claim, pg := w.Object(claimKind, "data-pg-1"), w.Object("apps/v1 StatefulSet", "pg")

	pg.Patch(`{"spec": {"replicas": 2}}`)
	w.Fails("drift", "db", "--fix", "--yes").StderrHas("whenScaled", "data-pg-1")
	pg.Has("2", "spec", "replicas")

	// An automatic rollback may delete the claims that are as young as the failed revision, and ages are in whole seconds.
	w.Eventually("the next second", func() bool { return time.Since(claim.Get().GetCreationTimestamp().Time) > time.Second })
	w.Fails("install", "db", "--yes", "--set", "replicas=2,fail=true").StderrHas("whenScaled", "data-pg-1")
	pg.Has("2", "spec", "replicas")
	w.OK("install", "db", "--yes", "--set", "replicas=2,fail=false")
	claim.Lacks("metadata", "deletionTimestamp")
}

func TestDataGoesOnlyOnceTheUpgradeHasSucceeded(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		w.Offer(withData(), withoutData())
		w.OK("install", "db@1", "--yes")
		intact := dataKept(w)
		w.Fails("install", "db@2", "--yes", "--delete-data", "--set", "fail=true").StderrHas("rolled back to 1.0.0")
		intact()
		w.OK("install", "db@2", "--yes", "--set", "fail=false")
		w.Fails("install", "db", "--yes", "--delete-data", "--set", "fail=true").StderrHas("rolled back to 2.0.0")
		intact()

		w.OK("install", "db@1", "--yes", "--set", "fail=false")
		changes(w, bothLeft, "", "install", "db@2", "--yes", "--delete-data")
		dataGoes(w)
		hasLeftovers(w, "")
	})
}

func TestWhatAWorkloadStillUsesStays(t *testing.T) {
	w := world.New(t)
	user := `apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: "@daily"
  suspend: true
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never,
    volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],
    containers: [{name: backup, image: example.test/backup, envFrom: [{secretRef: {name: password}}]}]}}}}
`
	w.Offer(withData(), dbAt("2.0.0", made("db", user)))
	w.OK("install", "db@1", "--yes")
	intact := dataKept(w)
	changes(w, "", bothLeft, "install", "db@2", "--yes", "--delete-data")
	changes(w, "", bothLeft, "install", "db", "--yes", "--delete-data")
	intact()
}

func TestANamespaceGoesOnlyIfNothingElseIsInIt(t *testing.T) {
	w := world.New(t)
	w.Offer(dbAt("1.0.0", made("db",
		"{apiVersion: v1, kind: Namespace, metadata: {name: %ID%-extra}}", "{apiVersion: v1, kind: Secret, metadata: {name: own, namespace: %ID%-extra}}")))
	w.OK("install", "db", "--yes")
	w.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: mine, namespace: %ID%-extra}}")
	changes(w, "ConfigMap db, Secret %ID%-extra/own", "Namespace %ID%-extra (data)", "remove", "db", "--yes")
	extra := w.Object("v1 Namespace", "%ID%-extra")
	extra.Lacks("metadata", "deletionTimestamp")

	w.OK("install", "db", "--yes")
	w.Tool("kubectl", "delete", "configmap", "mine", "-n", "%ID%-extra")
	changes(w, "ConfigMap db, Namespace %ID%-extra (data), Secret %ID%-extra/own", "", "remove", "db", "--yes")
	extra.AwaitAbsent()
}

func TestASavedPlanDeletesOnlyWhatItListed(t *testing.T) {
	w := world.New(t)
	w.Offer(withData(), withoutData())
	w.OK("install", "db@1", "--yes")
	w.OK("plan", "db@2", "--delete-data", "--save", "db.plan")

	secret := w.Object(secretKind, "password")
	secret.Delete()
	w.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: password, annotations: {meta.helm.sh/release-name: db, meta.helm.sh/release-namespace: %ID%}}, stringData: {password: new}}`)
	intact := dataKept(w)
	w.Fails("apply", "db.plan", "--yes").StderrHas("Secret %ID%/password would be deleted too")
	intact()

	w.OK("plan", "db@2", "--delete-data", "--save", "db.plan")
	w.OK("apply", "db.plan", "--yes")
	dataGoes(w)
}

func TestAnInterruptedRemovalGoesOnAsItWasAsked(t *testing.T) {
	w := world.New(t)
	w.Offer(withData())
	w.OK("install", "db", "--yes")
	intact := dataKept(w)
	killWhen(w, w.Proxy(), func(r proxy.Request) bool {
		return r.Method == http.MethodDelete && strings.HasSuffix(r.Path, "/packages/db")
	}, "remove", "db", "--keep-data", "--yes")
	runOperator(w)
	w.Object("Package", "db").AwaitAbsent()
	intact()
	kubetest.Is(t, len(w.Releases()), "0")
}

func TestANamespaceStaysIfSomethingMovesInDuringARemoval(t *testing.T) {
	w := world.New(t)
	held := "{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.test/hold]}}"
	web := made("web", held)
	web.Install.DependsOn = []string{"db"}
	w.Offer(dbAt("1.0.0", made("db", "{apiVersion: v1, kind: Namespace, metadata: {name: %ID%-extra}}"), web))
	w.OK("install", "db", "--yes")
	removal := w.Start("remove", "db", "--yes")
	removal.AwaitStderr("waiting for")
	w.Apply(strings.Replace(dataClaim, "name: data", "name: data, namespace: %ID%-extra", 1))
	w.ConfigMap("held").Patch(`{"metadata": {"finalizers": null}}`)
	removal.Wait().Exits(0).StdoutHas("Namespace %ID%-extra").StderrHas("the namespace %ID%-extra stays")
	w.Object("v1 Namespace", "%ID%-extra").Lacks("metadata", "deletionTimestamp")
}

func TestResourcePoliciesAreReadAsHelmReadsThem(t *testing.T) {
	w := world.New(t)
	w.Offer(dbAt("1.0.0", made("db",
		"{apiVersion: v1, kind: Secret, metadata: {name: odd, annotations: {helm.sh/resource-policy: retain}}}",
		"{apiVersion: v1, kind: List, metadata: {annotations: {helm.sh/resource-policy: keep}}, items: [{apiVersion: v1, kind: Secret, metadata: {name: item}}]}")))
	w.OK("install", "db", "--yes")
	intact := uidsKept(w.Object(secretKind, "odd"), w.Object(secretKind, "item"))
	changes(w, "ConfigMap db", "Secret item, Secret odd", "remove", "db", "--yes")
	intact()
}

func TestALeftoverThatAHookHasMadeItsOwnStays(t *testing.T) {
	w := world.New(t)
	asHook := strings.Replace(dataClaim, "{name: data}", "{name: data, annotations: {helm.sh/hook: pre-upgrade}}", 1)
	w.Offer(dbAt("1.0.0", made("db", dataClaim)), dbAt("2.0.0", made("db")), dbAt("3.0.0", made("db", asHook)))
	w.OK("install", "db@1", "--yes")
	kept := uidsKept(w.Object(claimKind, "data"))
	w.OK("install", "db@2", "--yes")
	w.OK("install", "db@3", "--yes")
	changes(w, "ConfigMap db", "PersistentVolumeClaim data (data)", "remove", "db", "--yes")
	kept()
	w.Object(claimKind, "data").Lacks("metadata", "deletionTimestamp")
}
