//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestALabelAloneMakesNoReleaseOurs(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		w.Offer(withData())
		w.OK("install", "db", "--yes")
		w.Write("chart/Chart.yaml", "{apiVersion: v2, name: mine, version: 1.0.0}")
		w.Write("chart/templates/all.yaml", kubetest.ConfigMap("mine", "")+"---"+kubetest.Job("lure", "helm.sh/hook: pre-delete", ""))
		w.Tool("helm", "install", "mine", "./chart", "-n", "%ID%", "--labels", "kubepkg.dev/package=db,kubepkg.dev/group=%GROUP%")
		w.OK("install", "db", "--yes", "--set", "note=x").StderrHas("the release %ID%/mine has its label")
		w.OK("remove", "db", "--yes")
		kubetest.Is(w.T, w.Releases(), "map[mine:{1 deployed}]")
		w.Tool("kubectl", "get", "jobs", "-n", "%ID%").StderrHas("No resources")
	})
}

func TestDeletingOurCRDUninstallsNothing(t *testing.T) {
	t.Parallel()
	for _, withOperator := range []bool{false, true} {
		t.Run(fmt.Sprint("operator ", withOperator), func(t *testing.T) {
			w := world.Pristine(t)
			w.Offer(withData(), fixture.Package{Name: "web"})
			w.OK("install", "db", "--yes", "--set", "note=mine")
			w.OK("install", "web", "--yes")
			intact, crd := dataKept(w), w.CRD("packages.%GROUP%")
			var operator *world.Process
			if withOperator {
				operator = runOperator(w)
			}
			uid := crd.UID()
			crd.Delete()
			if withOperator {
				w.Eventually("the CRD to go", func() bool { now, _ := crd.Lookup("metadata", "uid"); return now != uid })
				operator.Kill()
				w.FreeLeases()
			} else {
				w.Object("Package", "db").AwaitField("metadata", "deletionTimestamp")
				w.Object("Package", "web").AwaitField("metadata", "deletionTimestamp")
				follow(w, w.Fails("install", "db", "--yes"), "kubepkg", "--yes")
				crd.AwaitAbsent()
			}
			intact()

			w.OK("install", "web", "--yes")
			follow(w, w.Fails("install", "db", "--yes"), "kubepkg", "--yes")
			intact()
			w.ConfigMap("db").Has(`{"note":"mine"}`, "data", "values")
			kubetest.Is(t, w.Releases()["web"], "{1 deployed}")
			runs(w, "db 1.0.0", "web 1.0.0")
		})
	}
}

func TestAFailedAdoptionGivesTheReleaseBack(t *testing.T) {
	w := world.New(t)
	chart := made("db", dataClaim, passwordSecret, kubetest.Job("check", "helm.sh/hook: pre-upgrade", kubetest.Failing))
	w.Offer(dbAt("1.0.0", chart))
	helmInstallsChart(w, chart).Exits(0)
	intact := dataKept(w)
	follow(w, w.Fails("adopt", "db", "--yes"), "kubepkg", "--yes")
	intact()
	w.OK("list").Omits("db")
	w.Tool("helm", "upgrade", "db", "./chart", "-n", "%ID%", "--no-hooks")
	w.Fails("install", "db", "--yes").StderrHas("is not managed by kubepkg")
}

func TestAReleaseStaysOursAfterHelmRollsItBackPastTheAdoption(t *testing.T) {
	w := world.New(t)
	w.Offer(dbAt("1.0.0", made("db")))
	helmInstallsChart(w, made("db")).Exits(0)
	w.OK("adopt", "db", "--yes")
	w.Tool("helm", "rollback", "db", "1", "-n", "%ID%")
	w.OK("plan", "db").StdoutHas("undoes what another tool did to db")
	changes(w, "ConfigMap db", "", "remove", "db", "--yes")
	kubetest.Is(t, len(w.Releases()), "0")
}

// installHooks are a claim and a generated password that only an install makes.
var installHooks = strings.Replace(dataClaim, "name: data", "name: data, annotations: {helm.sh/hook: pre-install}", 1) + `---
apiVersion: v1
kind: Secret
metadata: {name: password, annotations: {helm.sh/hook: pre-install}}
stringData: {password: {{ randAlphaNum 12 | quote }}, user: {{ .Values.user | default "first" }} }
`

func TestAdoptingAReleaseThatOnlyEverFailedIsAnUpgrade(t *testing.T) {
	w := world.New(t)
	chart := made("db", installHooks, kubetest.Job("setup", "helm.sh/hook: post-install", kubetest.Failing))
	w.Offer(dbAt("1.0.0", chart))
	helmInstallsChart(w, chart).Exits(1)
	intact := dataKept(w)
	w.OK("adopt", "db", "--yes").Omits("pre-install")
	intact()
}

func TestARetryKeepsWhatWasGenerated(t *testing.T) {
	t.Parallel()
	random := "{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: {{ randAlphaNum 12 | quote }} }}"
	for name, templates := range map[string][]string{
		"looked up on upgrades": {dataClaim, passwordSecret}, "never looked up": {dataClaim, random}, "made by hooks": {installHooks},
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			w.Offer(dbAt("1.0.0", made("db", append(templates, failingJob)...)))
			w.Fails("install", "db", "--yes", "--set", "fail=true")
			intact := dataKept(w)
			failed := w.Fails("install", "db", "--yes")
			intact()
			if follow(w, failed, "kubepkg", "--yes"); name != "never looked up" {
				w.OK("install", "db", "--yes", "--set", "user=second")
			}
			intact()
			if name == "made by hooks" {
				w.Object(secretKind, "password").Has(base64.StdEncoding.EncodeToString([]byte("second")), "data", "user")
			}
		})
	}
}

func TestADeleteHookGuardsAReleaseWhoseUpgradeFailed(t *testing.T) {
	w := world.New(t)
	guarded := dbAt("1.0.0", made("db", dataClaim, passwordSecret, failingJob, kubetest.Job("backup", "helm.sh/hook: pre-delete", kubetest.Failing)))
	guarded.RollbackSafe = false
	w.Offer(guarded)
	w.OK("install", "db", "--yes")
	intact := dataKept(w)
	w.Fails("install", "db", "--yes", "--set", "fail=true")
	w.Fails("remove", "db", "--yes").StdoutHas("pre-delete Job %ID%/backup").StderrHas("pre-delete hook")
	intact()
	follow(w, w.Fails("remove", "db", "--yes"), "kubepkg", "--yes", "--keep-data")
	intact()
}

func TestHooksPassTheChecksOfOwnershipAndCRDs(t *testing.T) {
	w := world.New(t)
	crdHook := func(properties string) string {
		return strings.Replace(inWorld(kubetest.WidgetCRD(properties)), "metadata: {", `metadata: {annotations: {helm.sh/hook: "pre-install,pre-upgrade"}, `, 1)
	}
	secretHook := "{apiVersion: v1, kind: Secret, metadata: {name: mine, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}}}"
	const both = "a: {type: string}, b: {type: string}"
	w.Offer(dbAt("1.0.0", made("db", crdHook(both))), dbAt("2.0.0", made("db", crdHook("a: {type: string}"))), dbAt("3.0.0", made("db", crdHook(both), secretHook)))
	w.OK("install", "db@1", "--yes").StdoutHas("runs hooks", "pre-install CustomResourceDefinition")
	w.Apply(inWorld(kubetest.Widget("a: x, b: precious")) + "---\n{apiVersion: v1, kind: Secret, metadata: {name: mine}}")
	w.Fails("plan", "db@2").StderrHas("spec.b")
	w.Fails("plan", "db@3").StderrHas("Secret %ID%/mine exists and is not managed by kubepkg")

	// The run checks again, since it may come much later.
	w.Object(secretKind, "mine").Delete()
	p := w.Proxy()
	p.Inject(func(r proxy.Request) proxy.Fault {
		if r.Writes() && strings.Contains(r.Path, "/packagerevisions/") {
			w.Apply("{apiVersion: v1, kind: Secret, metadata: {name: mine}}")
		}
		return proxy.Fault{}
	})
	w.Fails("install", "db@3", "--yes").StderrHas("pre-upgrade hook", "is not managed by kubepkg")
	w.Object(secretKind, "mine").Lacks("metadata", "deletionTimestamp")
}
