//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const accountKind = "v1 ServiceAccount"

func account(name, annotations string) string {
	return "\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name + ", annotations: { " + annotations + " }}}\n"
}

func TestPodsThatNeedALaterHookCanBeInstalled(t *testing.T) {
	w := world.New(t)
	web := strings.Replace(kubetest.Web("{{ if .Values.fail }}"+kubetest.Failing+"{{ end }}", ""), "    spec:\n", "    spec:\n      serviceAccountName: late\n", 1)
	w.Offer(dbAt("1.0.0", made("db", web, account("late", "helm.sh/hook: post-install"))))

	stuck := w.Start("install", "db", "--yes", "--timeout", "6s")
	stuck.Wait().Exits(1).StderrHas("if it needs the post-install hook first, use --wait after-hooks", "pass --wait after-hooks for db")
	w.OK("install", "db", "--yes", "--wait", "after-hooks").StdoutHas("wait of db before-hooks → after-hooks")
	w.Object("apps/v1 Deployment", "web").Has("1", "status", "readyReplicas")
	w.Object("Package", "db").Has("AfterHooks", "spec", "components", "db", "wait")

	w.OK("install", "db", "--yes", "--wait", "never", "--set", "fail=true")
	w.OK("status", "db").StdoutHas("Deployment %ID%/web")
	w.Run("install", "db", "--wait", "--yes").Exits(2).StderrHas("before-hooks, after-hooks or never")
}

func TestHooksCanBeSkipped(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		db := made("db", kubetest.Job("broken", `helm.sh/hook: "pre-install,pre-upgrade,pre-rollback,pre-delete"`, kubetest.Failing))
		w.Offer(dbAt("1.0.0", db), dbAt("2.0.0", db), fixture.Package{Name: "other"})
		w.OK("install", "db@1", "other", "--no-hooks", "--yes").StdoutHas("skips", "all hooks").Omits("runs hooks")
		w.OK("install", "db@2", "--no-hooks", "--yes")
		w.OK("rollback", "db", "--no-hooks")
		w.Object(jobKind, "broken").IsAbsent()
		w.ConfigMap("db").Has("1.0.0", "data", "version")

		failed := w.Fails("remove", "db", "--yes").StderrHas("pre-delete hook")
		w.Object(jobKind, "broken").AwaitField("metadata", "uid")
		w.OK("remove", "other", "--yes").Omits("db")
		follow(w, failed, "kubepkg", "--yes")
		w.ConfigMap("db").IsAbsent()
	})
}

func TestAHookThatTimesOutIsDeletedByItsPolicy(t *testing.T) {
	w := world.New(t)
	const policies = `helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: "hook-succeeded,hook-failed"`
	w.Offer(dbAt("1.0.0", made("db")), dbAt("2.0.0", made("db", account("a-runner", policies), kubetest.Job("migrate", policies, "sim.test/ready-after: 1h"))))
	w.OK("install", "db@1", "--yes")
	upgrade := w.Start("install", "db@2", "--yes", "--timeout", "4s")
	job, runner := w.Object(jobKind, "migrate"), w.Object(accountKind, "a-runner")
	job.AwaitField("metadata", "uid")
	runner.UID()
	upgrade.Wait().Exits(1).StderrHas("timed out", "--no-hooks", "rolled back")
	job.IsAbsent()
	runner.IsAbsent()
}

func TestALeftHookIsNotOverwrittenUnasked(t *testing.T) {
	w := world.New(t)
	const annotations = `helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: hook-failed`
	w.Offer(dbAt("1.0.0", made("db", account("runner", annotations+`, note: "{{ .Values.note }}"`), kubetest.Job("seed", annotations, ""))))
	w.OK("install", "db", "--yes")
	runner, firstJob := w.Object(accountKind, "runner"), w.Object(jobKind, "seed").UID()
	kept := uidsKept(runner)
	w.OK("install", "db", "--set", "other=1", "--yes")
	if w.Object(jobKind, "seed").UID() == firstJob {
		t.Error("the finished Job has not run again")
	}
	w.Fails("install", "db", "--set", "note=new", "--yes").StderrHas("left from an earlier run", "--replace")
	runner.Has("", "metadata", "annotations", "note")
	w.OK("install", "db", "--set", "note=new", "--replace", "--yes")
	runner.Has("new", "metadata", "annotations", "note")
	kept()
}

func TestAnObjectWithoutHelmsMarksIsStillTheReleases(t *testing.T) {
	w := world.New(t)
	asHook := made("db", account("runner", `helm.sh/hook: "pre-install,pre-upgrade"`))
	w.Offer(dbAt("1.0.0", asHook), dbAt("2.0.0", made("db", account("runner", ""))), dbAt("3.0.0", asHook))
	w.OK("install", "db@1", "--yes")
	runner := w.Object(accountKind, "runner")
	runner.Has("pre-install,pre-upgrade", "metadata", "annotations", "helm.sh/hook")
	w.ConfigMap("db").Patch(`{"metadata": {"labels": null, "annotations": null}}`)
	kept := uidsKept(runner, w.ConfigMap("db"))

	w.OK("install", "db@2", "--yes")
	kept()
	runner.Lacks("metadata", "annotations", "helm.sh/hook")
	kubetest.Omits(t, runner.Get().GetAnnotations(), release.AnnotationTakenAt)
	w.ConfigMap("db").Has("db", "metadata", "annotations", "meta.helm.sh/release-name")
	w.OK("install", "db@3", "--yes")
	runner.Has("pre-install,pre-upgrade", "metadata", "annotations", "helm.sh/hook")
}

func TestAnObjectWithoutHelmsMarksIsLeftAndThePlanSaysSo(t *testing.T) {
	w := world.New(t)
	w.Offer(dbAt("1.0.0", made("db", account("runner", ""))), dbAt("2.0.0", made("db")))
	w.OK("install", "db@1", "--yes")
	runner := w.Object(accountKind, "runner")
	runner.Patch(`{"metadata": {"annotations": null}}`)
	kept := uidsKept(runner)
	w.OK("install", "db@2", "--yes").StdoutHas("leaves", "/runner")
	kept()

	w.ConfigMap("db").Patch(`{"metadata": {"annotations": null}}`)
	kept = uidsKept(w.ConfigMap("db"))
	w.OK("remove", "db", "--yes").StdoutHas("leaves  ConfigMap")
	kept()
}

func TestARenderingCanBeAskedFor(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		w.Offer(dbAt("1.0.0", made("db", kubetest.ConfigMap("seen", `found: "{{ not (empty (lookup "v1" "ServiceAccount" .Release.Namespace "late")) }}"`))))
		w.OK("install", "db", "--yes")
		w.Apply(account("late", ""))
		w.OK("plan", "db", "--exit-code")
		w.OK("plan", "db", "--rerender", "--diff", "--save", "again.plan").StdoutHas(`+  found: "true"`)
		w.OK("apply", "again.plan", "--yes")
		w.ConfigMap("seen").Has("true", "data", "found")
		w.OK("plan", "db", "--exit-code")
	})
}

func TestTheDryRunAllowsForRulesThatChange(t *testing.T) {
	w := world.New(t)
	limit := func(name, most string) string {
		return "\n{apiVersion: v1, kind: LimitRange, metadata: {name: " + name + "}, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: " + most + "}}]}}\n"
	}
	hook := strings.Replace(kubetest.Job("lift", "helm.sh/hook: pre-upgrade", ""), "spec:\n", "spec:\n  suspend: true\n", 1)
	second := strings.Replace(dataClaim, "name: data", "name: second", 1)
	w.Offer(dbAt("1.0.0", made("db", limit("own", "1Mi"))), dbAt("2.0.0", made("db", limit("own", "9Gi"), dataClaim)),
		dbAt("3.0.0", made("db", limit("own", "9Gi"), dataClaim, second, hook)))
	w.OK("install", "db@1", "--yes")
	w.OK("install", "db@2", "--yes").StderrHas("checked when it is applied")

	w.Apply(limit("theirs", "1Mi"))
	w.Eventually("the limit to hold", func() bool { return strings.Contains(w.Run("plan", "db@3").Stderr, "pass --skip-dry-run") })
	upgrade := w.Start("install", "db@3", "--skip-dry-run", "--yes")
	w.Object(jobKind, "lift").AwaitField("metadata", "uid")
	w.Object("v1 LimitRange", "theirs").Delete()
	w.Object(jobKind, "lift").Patch(`{"spec": {"suspend": false}}`)
	upgrade.Wait().Exits(0).StderrHas("warning:", "maximum storage")
	w.Object(claimKind, "second").UID()
}

func TestARemovalEnds(t *testing.T) {
	w := world.New(t)
	w.Apply(inWorld(kubetest.WidgetCRD("")))
	const heldWidget = "{apiVersion: '%ID%.test/v1', kind: Widget, metadata: {name: one, finalizers: [example.test/in-use]}}"
	const mayFinalize = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: controller}, rules: [{apiGroups: ['%ID%.test'], resources: [widgets], verbs: [patch]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: controller}
subjects: [{kind: ServiceAccount, name: controller, namespace: '%ID%'}]
`
	controller := strings.NewReplacer("web", "controller", "    spec:\n", "    spec:\n      serviceAccountName: controller\n").Replace(kubetest.Web("", ""))
	w.Offer(dbAt("1.0.0", made("db", heldWidget, kubetest.Web("", ""), controller, account("controller", ""), mayFinalize)))
	w.OK("install", "db", "--yes")
	user, widget := w.Object("apps/v1 Deployment", "web"), w.Object(widgetKind, "one")
	user.UID()
	controllerKept := uidsKept(w.Object("apps/v1 Deployment", "controller"), w.Object(bindingKind, "controller"))

	failed := w.Fails("remove", "db", "--yes", "--timeout", "4s").StderrHas("example.test/in-use", "--wait never")
	user.IsAbsent()
	controllerKept()
	failed.Omits("--no-hooks")
	w.OK("remove", "db", "--yes", "--wait", "never")
	w.Object("apps/v1 Deployment", "controller").IsAbsent()
	widget.Patch(`{"metadata": {"finalizers": null}}`)
}

func TestAFinishedHookDoesNotHoldAClaim(t *testing.T) {
	w := world.New(t)
	const volume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: "%ID%"}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /nowhere}, claimRef: {namespace: "%ID%", name: data}}`
	w.Apply(volume)
	claim := strings.Replace(dataClaim, "spec: {", `spec: {storageClassName: "", volumeName: "%ID%", `, 1)
	seed := strings.Replace(kubetest.Job("seed", "helm.sh/hook: post-install", ""), "restartPolicy:", "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}], restartPolicy:", 1)
	db := made("db", claim, seed, kubetest.Job("other", "helm.sh/hook: post-install", ""))
	db.Install.HealthCheckExprs = nil
	w.Offer(dbAt("1.0.0", db))
	w.OK("install", "db", "--yes")
	w.Object(claimKind, "data").UID()
	w.OK("remove", "db", "--yes")
	w.Object(claimKind, "data").IsAbsent()
	w.Object(jobKind, "other").UID()
}

func TestTheOperatorNamesTheWayOnToo(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		failing := func(annotations string) fixture.Component {
			return made("db", kubetest.Job("work", annotations, `sim.test/fail: "true"`))
		}
		w.Offer(dbAt("1.0.0", failing("helm.sh/hook: pre-install")), dbAt("2.0.0", failing("")))
		w.Fails("install", "db@1", "--yes").StderrHas("hint: to go on without the chart's hooks, pass --no-hooks for db")
		w.Fails("install", "db@2", "--yes").StderrHas("pass --wait never for db")
	})
}

func TestWaitingAgainWaitsForWhatRuns(t *testing.T) {
	w := world.New(t)
	w.Offer(dbAt("1.0.0", made("db", kubetest.Job("work", "", `sim.test/fail: "true"`))))
	w.OK("install", "db", "--wait", "never", "--yes")
	w.Fails("install", "db", "--wait", "before-hooks", "--yes").StderrHas("Job %ID%/work failed")
}

func TestANodePortCanMoveBetweenServices(t *testing.T) {
	w := world.New(t)
	service := func(name string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {type: NodePort, ports: [{port: 80, nodePort: {{ .Values." + name + " }} }]}}"
	}
	w.Offer(dbAt("1.0.0", made("db", service("a"), service("b"))))
	w.OK("install", "db", "--set", "a=30061,b=30062", "--yes")
	kept := uidsKept(w.Object("v1 Service", "b"))
	w.Fails("install", "db", "--set", "a=30063,b=30061", "--yes").StderrHas("--skip-dry-run").Omits("--replace")
	w.OK("install", "db", "--set", "a=30063,b=30061", "--skip-dry-run", "--yes")
	kept()
	w.OK("remove", "db", "--yes")
}

func TestAChartDoesNotFindTheNamespaceThatIsMadeForIt(t *testing.T) {
	w := world.New(t)
	w.Offer(dbAt("1.0.0", made("db", `{{ if not (lookup "v1" "Namespace" "" .Release.Namespace) }}`+account("first", "")+"{{ end }}")))
	w.OK("install", "db", "--namespace", "%ID%-new", "--yes")
	w.Tool("kubectl", "get", "serviceaccount", "first", "--namespace", "%ID%-new").Exits(0)
}

func TestWhatAControllerSaysHasNoSecrets(t *testing.T) {
	w := world.New(t)
	const password = "s3cr3t-Hunter"
	w.Offer(dbAt("1.0.0", made("db", fixture.CRD("%ID%.example.test", "Store"),
		"{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {config: \"user: app\\npass: "+password+"\"}}",
		"{apiVersion: %ID%.example.test/v1, kind: Store, metadata: {name: main}, status: {conditions: [{type: Ready, status: 'False', message: '"+password+" is wrong'}]}}")))
	w.Fails("install", "db", "--timeout", "5s", "--yes").StderrHas("(redacted) is wrong").Omits(password)
	w.Run("status", "db").StdoutHas("(redacted) is wrong").Omits(password)
	w.OK("history", "db", "-o", "json").Omits(password)
}
