//go:build unix

package e2e

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestLocalContentLivesInTheCluster(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		chartFolder(w, "web", "1.0.0", "")
		w.OK(line("install ./web")...)
		w.OK(line("install ./web")...).StdoutHas("Nothing to do")
		w.Write("web/values.yaml", "colour: red")
		w.OK(line("install ./web")...).StdoutHas("new content")
		chartFolder(w, "web", "0.9.0", "")
		w.OK(line("install ./web")...).StdoutHas("downgrade")
		kubetest.Is(w.T, storedCharts(w), "3")

		w.Must(os.RemoveAll(w.Path("web")))
		w.CacheDir = w.Path(".other-laptop")
		w.Object("%GROUP%/v1 Package", "web").Patch(`{"spec": {"revisionHistoryLimit": 1}}`)
		w.OK("install", "web", "--set", "size=2", "--yes")
		w.ConfigMap("web").Has(`{"colour":"red","size":2}`, "data", "values")
		w.Eventually("the earlier content to go", func() bool { return storedCharts(w) == 1 })
		w.OK("list", "--outdated").StderrHas("Every package is at its newest")
		w.OK("upgrade", "web", "--yes").StdoutHas("give its new content to `kubepkg install`")
		w.OK("remove", "web", "--yes")
		kubetest.Is(w.T, storedCharts(w), "0")
	})
}

func TestAnArchiveLargerThanASecret(t *testing.T) {
	w := world.New(t)
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise) // It never fails.
	tgz := packed(w, "web", "1.0.0", fixture.Component{Files: map[string]string{"noise": string(noise)}})
	w.OK(line("install " + writeArchive(w, "web-1.0.0.tgz", tgz))...)
	kubetest.Is(t, storedCharts(w), "2")
	w.CacheDir = w.Path(".other-laptop")
	w.OK("install", "web", "--set", "size=2", "--yes")
}

func TestASavedPlanReadsItsLocalContentAgain(t *testing.T) {
	w := world.New(t)
	w.Write("login/secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: CANARY-123}}")
	w.OK("plan", "./login", "--namespace", "%ID%", "--diff", "--save", "login.plan").Omits("CANARY")
	kubetest.Omits(t, w.Read("login.plan"), "CANARY")
	w.CacheDir = w.Path(".other-machine")
	w.OK("apply", "login.plan", "--yes")
	w.Object(secretKind, "login").UID()
	w.OK("get", "manifest", "login").StdoutHas("password: (redacted)")
}

func TestManifestsAreNoTemplates(t *testing.T) {
	w := world.New(t)
	const text = "{{ .Values.x }} <no value>"
	w.Write("My_Things/_first.yaml", "\uFEFF---\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: first}\r\ndata: {text: '"+text+"'}\r\n")
	w.Write("My_Things/more/second.json", `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "second"}}`)
	w.Write("My_Things/namespace.yml", "{apiVersion: v1, kind: Namespace, metadata: {name: %ID%, labels: {team: a}}}")
	w.Write("My_Things/.github/workflow.yaml", "on: push")
	w.OK(line("install ./My_Things --set size=1")...).StderrHas("its chart has no value size")
	w.ConfigMap("first").Has(text, "data", "text")
	w.Object("v1 Namespace", "%ID%").Has("a", "metadata", "labels", "team")

	w.Must(os.RemoveAll(w.Path("My_Things/more")))
	w.OK(line("install ./My_Things")...).StdoutHas("deletes", "/second")
	w.ConfigMap("second").IsAbsent()
	w.OK("rollback", "my-things")
	w.ConfigMap("second").UID()
}

func TestAKustomizationIsBuiltAndFetchesNothing(t *testing.T) {
	w := world.New(t)
	w.Write("base/kustomization.yaml", "resources: [settings.yaml]")
	w.Write("base/settings.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {size: '1'}}")
	w.Write("prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-")
	w.OK(line("install ./prod")...)
	w.ConfigMap("prod-settings").Has("1", "data", "size")

	for _, remote := range []string{"resources: ['%SITE%/settings.yaml']", "patches: [{path: '%SITE%/patch.yaml'}]"} {
		w.Write("base/kustomization.yaml", remote)
		w.Fails(line("install ./prod")...).StderrHas("base/kustomization.yaml names %SITE%/", "fetches nothing")
	}
}

func TestALocalChartGetsItsDependencies(t *testing.T) {
	w := world.New(t)
	named := func(name string) fixture.Component {
		return fixture.Component{Files: map[string]string{"templates/own.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {version: '{{ .Chart.Version }}'}}"}}
	}
	publishCharts(w, "cache", named("cache"), "1.0.0", "1.1.0")
	w.Write("common/Chart.yaml", "{apiVersion: v2, name: common, version: 1.0.0, type: library}")
	chartFolder(w, "web", "1.0.0", "dependencies: [{name: cache, version: 1.x, repository: '"+helmSite+"'}, {name: common, version: '*', repository: 'file://../common'}]")
	lock := func(version string) {
		w.Write("web/Chart.lock", "dependencies: [{name: cache, version: "+version+", repository: '"+helmSite+"'}, {name: common, version: 1.0.0, repository: 'file://../common'}]")
	}
	lock("1.0.0")
	w.Fails(line("install ./web")...).StderrHas("the dependency cache", "--allow-unsigned")
	w.OK(line("install ./web --allow-unsigned")...)
	runsVersion(w, "cache", "1.0.0")
	lock("2.0.0")
	w.Fails(line("install ./web")...).StderrHas("Chart.lock has no cache 1.x", "helm dependency update")
	w.Must(os.Remove(w.Path("web/Chart.lock")))
	w.OK(line("install ./web")...)
	runsVersion(w, "cache", "1.1.0")
	if _, err := os.Stat(w.Path("web/charts")); err == nil {
		t.Error("the chart's folder was written to")
	}
}
