//go:build unix

package e2e

import (
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const deploymentKind = "apps/v1 Deployment"

func TestPatchesReachObjectsAndHooks(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		w.Offer(dbAt("1.0.0", made("db", fixture.Deployment, kubetest.Job("migrate", `helm.sh/hook: "pre-install,pre-upgrade"`, ""))))
		patches := func(team string) string {
			return w.Write("patches.yaml", `
- target: {kind: Deployment|Job}
  patch: {metadata: {labels: {team: `+team+`}}}
- target: {kind: Deployment, name: db}
  patch: |
    - {op: add, path: /spec/revisionHistoryLimit, value: 3}`)
		}
		sidecar := w.Write("sidecar.yaml", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {template: {spec: {containers: [{name: proxy, image: example.test/proxy}]}}}}")
		w.OK("install", "db", "--patch", patches("a"), "--patch", sidecar, "--yes")
		deployment := w.Object(deploymentKind, "db")
		deployment.Has("3", "spec", "revisionHistoryLimit")
		kubetest.Says(w.T, deployment.Field("spec", "template", "spec", "containers"), "example.test/app:1.0.0", "example.test/proxy")
		w.Object(jobKind, "migrate").Has("a", "metadata", "labels", "team")
		w.OK("drift", "--exit-code")
		w.OK("plan", "db", "--patch", patches("a"), "--exit-code")

		w.OK("install", "db", "--patch", patches("b"), "--diff", "--yes").StdoutHas("new patches for db (3 → 3)", "+    team: b")
		w.OK("rollback", "db")
		deployment.Has("a", "metadata", "labels", "team")
		w.Fails("install", "db", "--patch", w.Write("typo.yaml", "{target: {kind: Deployment, name: bd}, patch: {}}"), "--yes").
			StderrHas("the patch from typo.yaml matches no object", "the chart has the Deployment db")
		w.OK("install", "db", "--unpatch", "patches.yaml", "--yes")
		deployment.Lacks("metadata", "labels", "team")
	})
}

func TestMistypedAndDroppedKeysAreNamed(t *testing.T) {
	w := world.New(t)
	reading := func(defaults, expression string) fixture.Component {
		return fixture.Component{Values: defaults, Files: map[string]string{"templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {size: '{{ " + expression + " }}'}}"}}
	}
	w.Offer(dbAt("1.0.0", reading("replicas: 1", ".Values.replicas")), dbAt("2.0.0", reading("replicaCount: 1", ".Values.replicaCount")))
	w.OK("plan", "db@1", "--set", "replcas=2").StderrHas("its chart has no value replcas", "did you mean replicas?")
	w.OK("install", "db@1", "--set", "replicas=2", "--yes").Omits("warning")
	w.OK("upgrade", "--latest", "--dry-run").StderrHas("you have set replicas, which version 2.0.0 of its chart no longer has", "Nothing was changed")
	w.OK("list").StdoutHas("1.0.0")
}

func TestAHeldPackageKeepsItsVersion(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "other"})
		w.OK("install", "db@1", "other@1", "--yes")
		w.OK("hold", "db").StdoutHas("db is held at 1.0.0")
		w.Offer(fixture.Package{Name: "db", Version: "1.1.0"}, fixture.Package{Name: "other", Version: "1.1.0"}, fixture.Package{Name: "app", Requires: []string{"db >=1.1"}})
		w.OK("upgrade", "--yes").StdoutHas("is held")
		runsVersion(w, "other", "1.1.0")
		for _, moving := range [][]string{{"upgrade", "db"}, {"install", "db@1.1"}, {"install", "app"}} {
			w.Fails(append(moving, "--yes")...).StderrHas("kubepkg unhold db")
		}
		w.OK("install", "db", "--set", "size=2", "--yes")
		w.OK("list").StdoutHas("held by user")
		runsVersion(w, "db", "1.0.0")
		w.OK("unhold", "db")
		w.OK("upgrade", "--yes")
		w.ConfigMap("db").Await("1.1.0", "data", "version")
	})
}

func TestOneValueFromASecretAndDriftThatIsLetBe(t *testing.T) {
	w := world.New(t)
	const password = "0123,a=b"
	w.Offer(dbAt("1.0.0", made("db", fixture.Deployment)))
	w.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: '" + password + "'}}")
	w.OK("apply", "--yes", "-f", w.Write("db.yaml", `
apiVersion: %GROUP%/v1
kind: Package
metadata: {name: db}
spec:
  components:
    db:
      values: {auth: {user: me}}
      valuesFrom: [{kind: Secret, name: login, key: password, targetPath: auth.password}]
      ignoreDrift:
      - {target: {kind: Deployment}, paths: [/spec/template/spec/containers/0/image]}
      - {target: {kind: ConfigMap}, paths: [/data/version]}`))
	w.ConfigMap("db").Has(`{"auth":{"password":"`+password+`","user":"me"}}`, "data", "values")
	w.OK("get", "values", "db").StdoutHas("password: (redacted)", "user: me")
	w.OK("get", "manifest", "db").StdoutHas("kind: Deployment").Omits(password)

	deployment := w.Object(deploymentKind, "db")
	deployment.Patch(`{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "example.test/debug"}]}}}}`)
	w.ConfigMap("db").Patch(`{"data": {"version": "mine"}}`)
	w.OK("drift", "--exit-code")
	deployment.Patch(`{"spec": {"strategy": {"type": "RollingUpdate"}}}`)
	w.ConfigMap("db").Patch(`{"data": {"values": "mine"}}`)
	w.OK("drift").StdoutHas("spec.strategy.type", "data.values").Omits("image", "data.version")
	deployment.Patch(`{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}`)
	w.OK("drift", "--fix", "--yes")
	runsVersion(w, "db", "mine")

	w.Fails("install", "db", "-f", "db.yaml").StderrHas("db.yaml is a Package manifest", "kubepkg apply -f db.yaml")
	w.Fails("install", "db", "-f", w.Write("secret.yaml", "password: ENC[AES256_GCM,data:eA==]\nsops: {mac: x}")).StderrHas("encrypted with sops", "sops decrypt secret.yaml")
}

func TestGetPrintsAnyRevision(t *testing.T) {
	w := world.New(t)
	web := made("web", kubetest.Job("migrate", "helm.sh/hook: pre-install", ""))
	web.Values, web.Files["templates/NOTES.txt"] = "colour: red", "Size {{ .Values.size }}."
	w.Offer(dbAt("1.0.0", web, made("worker")))
	w.OK("install", "db", "--set", "web:size=1", "--yes")
	w.OK("install", "db", "--set", "web:size=2", "--yes")
	kubetest.Is(t, w.OK("get", "values", "db").Stdout, "---\n# component: web\nsize: 2\n---\n# component: worker\n{}\n")
	kubetest.Is(t, w.OK("get", "values", "db", "--component", "web", "--revision", "1", "--all").Stdout, "colour: red\nsize: 1\n")
	kubetest.Is(t, world.JSON[map[string]string](w.OK("get", "notes", "db", "-o", "json")), "map[web:Size 2. worker:]")
	w.OK("get", "hooks", "db").StdoutHas("name: migrate").Omits("ConfigMap")
	w.Fails("get", "manifest", "db", "--revision", "7").StderrHas("no such revision")
}

func TestAChartsTestsRun(t *testing.T) {
	w := world.New(t)
	w.Offer(dbAt("1.0.0", made("db",
		kubetest.Job("first", "helm.sh/hook: test, helm.sh/hook-delete-policy: hook-succeeded", ""),
		kubetest.Job("second", "helm.sh/hook: test", `{{ if .Values.fail }}sim.test/fail: "true"{{ end }}`))), fixture.Package{Name: "untested"})
	w.OK("install", "db", "untested", "--yes")
	kubetest.Is(t, w.Tool("kubectl", "get", "jobs", "--namespace", w.ID).Stdout, "")
	w.OK("test", "db").StdoutHas("passed  Job %ID%/first", "passed  Job %ID%/second")
	w.Tool("kubectl", "get", "jobs", "--namespace", w.ID).StdoutHas("second").Omits("first")
	w.OK("install", "db", "--set", "fail=true", "--yes")
	w.Fails("test", "db").StdoutHas("passed  Job %ID%/first", "failed  Job %ID%/second")
	kubetest.Is(t, w.Releases()["db"], "{2 deployed}")
	w.OK("test", "untested").StderrHas("no tests")
}
