//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestAChartIsAWholePackage(t *testing.T) {
	t.Parallel()
	for origin, request := range map[string]string{
		"a Helm repository's URL":  helmSite + "/cache",
		"a Helm repository's name": "mine/cache",
		"a registry":               ociSite + "/cache",
	} {
		t.Run(origin, func(t *testing.T) {
			w := world.New(t)
			publishCharts(w, "cache", fixture.Component{}, "v1.0.0", "v1.0.1", "v1.1.0", "v2.0.0-rc.1")
			w.Write(".home/.config/helm/repositories.yaml", "repositories: [{name: mine, url: '"+helmSite+"/'}]")
			w.OK(line("install "+request+"@~1.0 --allow-unsigned --plain-http --set size=1")...).StdoutHas("v1.0.1", "unsigned")
			runsVersion(w, "cache", "v1.0.1")
			w.OK(line("install " + request + "@~1.0 --set size=1")...).StdoutHas("Nothing to do")
			w.OK("list", "--outdated").StdoutHas("v1.1.0").Omits("rc.1")

			publishCharts(w, "cache", fixture.Component{}, "v1.0.2")
			w.OK("upgrade", "--yes")
			runsVersion(w, "cache", "v1.0.2")
			w.OK("upgrade", "cache", "--latest", "--yes")
			runsVersion(w, "cache", "v1.1.0")
			w.OK("get", "values", "cache").StdoutHas("size: 1")
			w.OK("show", "cache").StdoutHas("v1.1.0", "unsigned")
			w.OK("sbom", "--cluster").StdoutHas("pkg:helm/cache@v1.1.0")
			w.OK("check", "--kube-version", "1.37", "--exit-code")

			w.Repo.Close()
			w.Fails("rollback", "cache").StderrHas("--force")
			w.OK("rollback", "cache", "--force")
			runsVersion(w, "cache", "v1.0.2")
			w.OK("drift", "--exit-code")
			w.OK("remove", "cache", "--yes")
			w.ConfigMap("cache").IsAbsent()
		})
	}
}

func TestOneChartUnderManyNames(t *testing.T) {
	w := world.New(t)
	crd := fixture.Component{Files: map[string]string{"crds/store.yaml": fixture.CRD("%ID%.example.test", "Store")}}
	publishCharts(w, "cache", crd, "1.0.0")
	publishCharts(w, "other", fixture.Component{}, "1.0.0")
	var indexes atomic.Int32
	fixture.Intercept(w.Repo.Site, func(response http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.HasSuffix(request.URL.Path, "helm/index.yaml") {
			indexes.Add(1)
		}
		next.ServeHTTP(response, request)
	})
	w.OK(line("install " + helmSite + "/cache --allow-unsigned")...)
	w.OK(line("install " + helmSite + "/cache --name second")...)
	w.Fails("install", helmSite+"/cache", "--namespace", "%ID%-b", "--yes").StderrHas("installed already, in the namespace %ID%", "--name")
	w.OK(line("install " + helmSite + "/other --name third")...)
	w.OK("remove", "cache", "--yes")
	w.CRD("stores.%ID%.example.test").UID()

	indexes.Store(0)
	w.OK("list", "--outdated").StderrHas("Every package is at its newest")
	kubetest.Is(t, indexes.Load(), "1")
}

func TestPackagesComeAfterTheCRDsThatTheyUse(t *testing.T) {
	w := world.New(t)
	const store = "{apiVersion: %ID%.example.test/v1, kind: Store, metadata: {name: main}}"
	chartFolder(w, "operator", "1.0.0", "")
	w.Write("operator/templates/crd.yaml", "{{ if not .Values.noCRDs }}\n"+fixture.CRD("%ID%.example.test", "Store")+"{{ end }}")
	w.Write("stores/main.yaml", store)
	w.Offer(fixture.Package{Name: "shop", Requires: []string{"api:%ID%.example.test/v1"}}, fixture.Package{Name: "base"})

	w.OK(line("install ./stores shop ./operator --needs base")...).StdoutHas("base, operator")
	w.Object("%ID%.example.test/v1 Store", "main").UID()
	w.OK(line("install ./stores shop ./operator")...).StdoutHas("Nothing to do")
	w.Fails("remove", "base", "--yes").StderrHas("requires base")
	w.OK("install", "stores", "operator", "--needs", "", "--yes").StdoutHas("needs base → nothing")
	w.OK("remove", "base", "--yes")
	w.Fails("install", "shop", "--needs", "stores", "--yes").StderrHas("apply only to charts")
}

func TestAChartThatAnotherNeedsIsHeldBack(t *testing.T) {
	w := world.New(t)
	publishCharts(w, "cache", fixture.Component{}, "1.0.0", "1.1.0", "2.0.0")
	chartFolder(w, "web", "1.0.0", "")
	w.OK(line("install " + helmSite + "/cache@1.0.0 --allow-unsigned")...)
	w.Fails(line("install ./web --needs cache@2")...).StderrHas("cache")
	w.OK(line("install ./web --needs cache@1")...)
	w.OK("upgrade", "--latest", "--yes").StdoutHas("2.0.0 is not taken")
	runsVersion(w, "cache", "1.1.0")
}

func TestOnlyAChangeOfValuesIsUndoneUnasked(t *testing.T) {
	w := world.New(t)
	job := made("db", failingJob)
	publishCharts(w, "db", job, "1.0.0", "2.0.0", "3.0.0")
	w.OK(line("install " + helmSite + "/db@1 --allow-unsigned")...)
	w.Fails("install", "db", "--set", "fail=true", "--yes").StderrHas("rolled back to 1.0.0")
	w.Fails("install", "db@2", "--set", "fail=true", "--rollback-safe", "--yes").StderrHas("rolled back to 1.0.0")
	w.Fails("install", "db@3", "--set", "fail=true", "--yes").StderrHas("not rolled back", "--rollback-safe")
}

func TestAHelmReleaseIsAdoptedByItsChart(t *testing.T) {
	w := world.New(t)
	publishCharts(w, "cache", fixture.Component{}, "1.0.0", "2.0.0")
	w.Tool("helm", "install", "old", "site/helm/cache-1.0.0.tgz", "--namespace", "%ID%", "--create-namespace", "--set", "size=3")
	kept := uidsKept(w.ConfigMap("old"))
	refusal := w.Fails(line("install " + helmSite + "/cache@1 --name old --allow-unsigned")...)
	refusal.StderrHas("kubepkg adopt " + helmSite + "/cache --name old --namespace %ID% --allow-unsigned")
	w.OK(line("adopt " + helmSite + "/cache --name old --allow-unsigned")...)
	kept()
	runsVersion(w, "old", "1.0.0")
	w.OK("get", "values", "old").StdoutHas("size: 3")
}

func TestAChartByItsManifestsDigest(t *testing.T) {
	w := world.New(t)
	publishCharts(w, "cache", fixture.Component{}, "1.0.0", "1.1.0")
	client, err := artifact.New(artifact.Options{CacheDir: w.Path(".resolver"), PlainHTTP: []string{"*"}})
	w.Must(err)
	ref, err := artifact.ParseOCI(w.Expand(ociSite + "/cache:1.0.0"))
	w.Must(err)
	digest, err := client.Resolve(t.Context(), ref)
	w.Must(err)
	w.OK(line("install " + ociSite + "/cache@" + digest + " --allow-unsigned --plain-http")...)
	w.OK("upgrade", "--yes")
	runsVersion(w, "cache", "1.0.0")
	w.OK(line("install " + ociSite + "/cache:1.1.0")...)
	runsVersion(w, "cache", "1.1.0")
}

func TestARegistrysTagsComeInPages(t *testing.T) {
	w := world.Offline(t)
	publishCharts(w, "cache", fixture.Component{}, "1.0.0", "3.0.0+b.1")
	fixture.Intercept(w.Repo.Registry, func(response http.ResponseWriter, request *http.Request, next http.Handler) {
		switch {
		case !strings.HasSuffix(request.URL.Path, "/tags/list"):
			next.ServeHTTP(response, request)
		case request.URL.Query().Has("last"):
			fmt.Fprint(response, `{"tags": ["3.0.0_b.1", "9", "latest"]}`)
		default:
			response.Header().Set("Link", "<"+request.URL.Path+`?last=1.0.0>; rel="next"`)
			fmt.Fprint(response, `{"tags": ["1.0.0"]}`)
		}
	})
	w.OK("show", ociSite+"/cache", "--plain-http").StdoutHas("3.0.0+b.1, 1.0.0")
}

func TestEachMistakeInNamingAChartSaysWhichItIs(t *testing.T) {
	w := world.Offline(t)
	publishCharts(w, "cache", fixture.Component{}, "1.0.0")
	w.Write("notes/README.md", "")
	w.Write("config/values.yaml", "replicas: 2")
	chartFolder(w, "all/web", "1.0.0", "")
	for request, want := range map[string]string{
		helmSite + "/cahce":   "the repository has no such chart\nhint: did you mean cache?",
		helmSite + "/cache@2": "has no version that matches 2\nhint: its newest are 1.0.0",
		"%SITE%/none/cache":   "there is no Helm repository at that address",
		ociSite + "/cahce":    "the registry has no such chart",
		"mine/cache":          "mine is neither a folder nor one of your Helm repositories",
		"./missing":           "there is no file or folder ./missing",
		"./notes":             "./notes is neither a chart nor manifests",
		"./config":            "values.yaml:1: this is neither a chart nor a manifest",
		"./all":               "the folder all/web in it has a Chart.yaml",
	} {
		w.Fails("plan", request, "--no-cluster", "--allow-unsigned", "--plain-http").StderrHas(want)
	}
	w.Repo.Close()
	w.Fails("show", ociSite+"/cache", "--plain-http").StderrHas("connection refused", "this machine can reach it")
}

func TestHelmsRepositoriesAndLoginsAreUsed(t *testing.T) {
	w := world.Offline(t)
	publishCharts(w, "cache", fixture.Component{Values: "size: 1\nold: true"}, "1.0.0")
	publishCharts(w, "cache", fixture.Component{Values: "size: 2\nnew: {on: true}"}, "2.0.0")
	fixture.Intercept(w.Repo.Site, func(response http.ResponseWriter, request *http.Request, next http.Handler) {
		if _, password, _ := request.BasicAuth(); password != "open-sesame" {
			response.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(response, request)
	})
	w.Fails("show", helmSite+"/cache").StderrHas("401", "helm repo add --username")
	w.Tool("helm", "repo", "add", "mine", helmSite, "--username", "me", "--password", "open-sesame")
	w.OK("search", "cach").StdoutHas("mine/cache", "2.0.0", "mine, unsigned")
	w.OK("show", "mine/cache", "--values", "--compare", "1.0.0").StdoutHas("- old: true", "~ size: 1 → 2").Omits("open-sesame")
	w.OK("sbom", "mine/cache@1").StdoutHas("pkg:helm/cache@1.0.0")
}

func TestAHandWrittenSourceLearnsOfANewerChart(t *testing.T) {
	w := world.New(t)
	publishCharts(w, "cache", fixture.Component{}, "1.0.0", "1.1.0")
	w.OK("apply", "--yes", "-f", w.Write("cache.yaml", `
{apiVersion: %GROUP%/v1, kind: Package, metadata: {name: cache}}
---
apiVersion: %GROUP%/v1
kind: PackageSource
metadata: {name: cache}
spec: {version: 1.0.0, variants: [{name: default, components: [{name: cache, install: {namespace: %ID%}, chart: {repository: "`+helmSite+`", name: cache, version: 1.0.0}}]}]}`))
	const advice = "put version 1.1.0 of the chart cache"
	w.OK("list", "--outdated").StdoutHas(advice)
	w.OK("upgrade", "--yes").StdoutHas(advice)
	w.Fails(line("install " + helmSite + "/cache --allow-unsigned")...).StderrHas("hand-written PackageSource")
}

func TestTheOperatorReportsANewerChartAndDoesNotTakeIt(t *testing.T) {
	w := world.New(t)
	publishCharts(w, "cache", fixture.Component{}, "1.0.0")
	runOperator(w, "--chart-interval", "200ms")
	w.OK(line("install " + ociSite + "/cache@1 --allow-unsigned --plain-http")...).StderrHas("The operator applies")
	pkg := w.Object("%GROUP%/v1 Package", "cache")
	publishCharts(w, "cache", fixture.Component{}, "1.1.0")
	pkg.Await("1.1.0", "status", "availableVersion")
	w.OK("install", "cache", "--set", "size=2", "--yes")
	runsVersion(w, "cache", "1.0.0")
	w.OK("upgrade", "--yes")
	runsVersion(w, "cache", "1.1.0")
	pkg.AwaitLacks("status", "availableVersion")
}
