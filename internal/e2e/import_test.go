//go:build unix

package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// notRestarted returns a check that the Deployments of the World's namespace still have the pods that they have now.
func notRestarted(w *world.World, flags ...string) func() {
	generations := func() string {
		return w.Tool("kubectl", append([]string{"get", "deployments,daemonsets,statefulsets", "-o", "custom-columns=NAME:.metadata.name,UID:.metadata.uid,POD:.spec.template"}, flags...)...).Stdout
	}
	before := generations()
	kubetest.Says(w.T, before, "containers")
	return func() { w.T.Helper(); kubetest.Is(w.T, generations(), before) }
}

func TestAHelmClusterMovesInAndOut(t *testing.T) {
	w := world.New(t)
	withPrograms(w, "helmfile")
	publishCharts(w, "db", withLogin, "1.0.0", "1.1.0")
	publishCharts(w, "edited", fixture.Component{}, "1.0.0")
	chartFolder(w, "edited", "1.0.0", "")
	w.Write("edited/values.yaml", "adminPassword: default-hunter2\nsize: 1")
	chartFolder(w, "umbrella", "1.0.0", "dependencies: [{name: part, version: 1.0.0}]")
	chartFolder(w, "umbrella/charts/part", "1.0.0", "")
	w.Must(os.Remove(w.Path("umbrella/charts/part/templates/configmap.yaml")))
	w.Tool("helm", "repo", "add", "mine", helmSite)
	helm := func(line string) { w.Tool("helm", append(strings.Fields(line), "-n", "%ID%", "--create-namespace")...) }
	helm("install db mine/db --version 1.0.0 --set size=2,login=login-hunter2,auth.password=password-hunter2")
	helm("install edited ./edited --set large=10000000")
	w.Launch(w.ToolCommand("helm", "upgrade", "db", "mine/db", "--version", "1.0.0", "--set", "size=2,login=login-hunter2,auth.password=password-hunter2", "--wait", "--timeout", "1ns", "-n", "%ID%")).Wait().Exits(1)
	helm("install umbrella ./umbrella")
	samePods := notRestarted(w, "-n", "%ID%")

	p := w.Proxy()
	w.OK("import", "cluster", "-o", "platform", "-n", "%ID%").StdoutHas("3 packages", "edited 1.0.0 from "+helmSite+" differs from the running chart", "extracted from the Helm release", "its revision 2 is failed", "fill in its chart at platform/kubepkg.yaml:")
	for _, request := range p.Requests() {
		if request.Writes() {
			t.Errorf("the import has sent %s %s", request.Method, request.Path)
		}
	}
	kubetest.Omits(t, textOf(w, "platform"), "hunter2")
	kubetest.Says(t, w.Read("platform/kubepkg.yaml"), "chart: mine/db", "path: ./charts/edited", "numberTypes: {/size: Int64}")
	w.Fails("import", "cluster", "-o", "platform").StderrHas("exists")

	w.Fails("apply", "-f", "platform", "--only", "edited", "--yes").StderrHas("--adopt")
	w.OK("apply", "-f", "platform", "--adopt", "--locked", "--yes").StdoutHas("takes over the release %ID%/db").Omits("restarts", "alters", "hunter2")
	w.OK("diff", "-f", "platform", "--exit-code")
	w.ConfigMap("edited").Has(`{"adminPassword":"default-hunter2","large":10000000,"size":1}`, "data", "values")
	samePods()

	w.OK("export", "-f", "platform", "--format", "helmfile", "-o", "helmfile.yaml").StderrHas("reuseValues")
	kubetest.Omits(t, w.Read("helmfile.yaml"), "hunter2")
	kubetest.Says(t, w.Read("helmfile.yaml"), "- name: large")
	w.Write("other/kubepkg.yaml", "{apiVersion: kubepkg.dev/v1, kind: Platform, name: platform-%ID%, packages: {umbrella: {path: ../umbrella, namespace: %ID%}}}")
	w.Fails("apply", "-f", "other", "--adopt", "--yes").StderrHas("has a platform called platform-%ID% already")
	w.OK("remove", "db", "edited", "--keep-releases", "--yes")
	w.Tool("helmfile", "sync")
	samePods()
}

const helmfileTemplate = `environments:
  staging: {values: [{size: 2, mail: false}]}
  production: {values: [{size: 3, mail: true}]}
---
repositories:
- {name: mine, url: "%SITE%/helm"}
helmfiles: [more/helmfile.yaml]
templates:
  here: &here
    namespace: %ID%
releases:
- name: db
  <<: *here
  chart: mine/db
  version: ^1
  values: [values/db.yaml, values/db.yaml.gotmpl]
  set: [{name: auth.password, value: set-hunter2}]
  needs: [%ID%/second]
  hooks: [{events: [postsync], command: "true"}]
- name: second
  <<: *here
  chart: "%SITE%/helm/db-1.0.0.tgz"
  set: [{name: size, value: 4}]
- name: mail
  <<: *here
  chart: mine/db
  installed: {{ .Values.mail }}
  postRenderer: {{ if .Values.mail }}./patch.sh{{ end }}
`

func TestAHelmfileMovesIn(t *testing.T) {
	w := world.New(t)
	withSops(w)
	withPrograms(w, "helmfile", "sops")
	publishCharts(w, "db", withLogin, "1.0.0")
	w.Write("old/helmfile.yaml.gotmpl", helmfileTemplate)
	w.Write("old/values/db.yaml", "# The base.\nsize: 1\n")
	w.Write("old/values/db.yaml.gotmpl", "size: {{ .Values.size }}\nregion: north\nspare: no\n")
	w.Write("old/more/helmfile.yaml", "environments: {staging: {}, production: {}}\n---\nreleases: [{name: web, namespace: %ID%, chart: ./web, values: [{greeting: secret-hunter2}]}]")
	chartFolder(w, "old/more/web", "1.0.0", "")
	w.Write("old/more/web/templates/configmap.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {greeting: {{ .Values.greeting }}}}")
	w.Tool("helmfile", "-f", "old/helmfile.yaml.gotmpl", "-e", "staging", "sync")
	publishCharts(w, "db", withLogin, "1.1.0")
	samePods := notRestarted(w, "-n", "%ID%")

	var requests atomic.Int32
	fixture.Intercept(w.Repo.Site, func(response http.ResponseWriter, request *http.Request, next http.Handler) {
		requests.Add(1)
		next.ServeHTTP(response, request)
	})
	const both = "import helmfile -f old/helmfile.yaml.gotmpl --env staging --env production"
	typeIn(w, both+" -o plain").Exits(0).StdoutHas("%ID%/db: its shell hook true is not carried over", "%ID%/mail: its postRenderer is not carried over", "db   auth.password")
	typeIn(w, both+" -o encrypted --name plain --sops").Exits(0)
	kubetest.Is(t, requests.Load(), "0")
	kubetest.Omits(t, textOf(w, "plain")+textOf(w, "encrypted"), "hunter2")
	kubetest.Is(t, w.Read("plain/values/db.yaml"), "# The base.\nsize: 1\n")
	kubetest.Is(t, w.Read("plain/kubepkg.yaml"), w.Expand(`apiVersion: kubepkg.dev/v1
kind: Platform
name: plain
repositories:
  mine: {url: '%SITE%/helm', type: helm, allowUnsigned: true}
packages:
  db:
    chart: mine/db
    version: "^1"
    namespace: %ID%
    values: [values/db.yaml, {region: north, spare: false}]
    valuesFrom: [{kind: Secret, name: db-adopted-values}]
    needs: [second]
  mail:
    chart: mine/db
    enabled: false
    namespace: %ID%
  second:
    chart: %SITE%/helm/db-1.0.0.tgz
    namespace: %ID%
    set: [size=4]
    allowUnsigned: true
  web:
    path: ./charts/web
    namespace: %ID%
    valuesFrom: [{kind: Secret, name: web-adopted-values}]
environments:
  production:
    packages:
      db: {values: [{size: 3}]}
      mail: {enabled: true}
  staging:
    packages:
      db: {values: [{size: 2}]}
`))

	w.OK("apply", "-f", "plain", "--env", "staging", "--adopt", "--yes").Omits("restarts", "alters")
	w.OK("diff", "-f", "plain", "--env", "staging", "--exit-code")
	w.OK("apply", "-f", "encrypted", "--env", "staging", "--yes").Omits("restarts")
	runsVersion(w, "db", "1.0.0")
	samePods()
}

func TestWhatAHelmfileEncryptsStaysEncrypted(t *testing.T) {
	w := withoutCluster(t)
	withSops(w)
	withPrograms(w, "helmfile", "helm")
	// This stands in for the plugin helm-secrets, which helmfile asks to decrypt.
	w.Write("helm/plugins/secrets/plugin.yaml", "{name: secrets, version: 4.7.0, command: $HELM_PLUGIN_DIR/run}")
	w.Must(os.Chmod(w.Path(w.Write("helm/plugins/secrets/run", "#!/bin/sh\nfor file; do :; done\nexec sops decrypt \"$file\"\n")), 0o700))
	w.Env = append(w.Env, "HELM_DATA_HOME="+w.Path("helm"))
	writeEncrypted(w, "old/secrets.yaml", "shop: {licence: hunter2-licence, seats: 42}\n")
	chartFolder(w, "old/web", "1.0.0", "")
	w.Write("old/web.yaml.gotmpl", "banner: licensed as {{ .Values.shop.licence }}\nencoded: {{ .Values.shop.licence | b64enc }}\nseats: {{ .Values.shop.seats }}\nbytes: 10000000\n")
	w.Write("old/helmfile.yaml", "environments: {default: {secrets: [secrets.yaml]}}\n---\n"+
		"releases: [{name: web, namespace: shop, chart: ./web, values: [web.yaml.gotmpl], set: [{name: rows, value: 20000000}]}]")

	isRefused(w, "import helmfile -f old/helmfile.yaml -o new", "shop/web has values from the encrypted files", "--sops")
	typeIn(w, "import helmfile -f old/helmfile.yaml -o new --sops").StdoutHas("web  banner, encoded, seats")
	kubetest.Omits(t, textOf(w, "new"), "hunter2", "aHVudGVy", "seats: 42", "/rows")
	kubetest.Says(t, w.Read("new/kubepkg.yaml"), "/bytes: Float64")
	isRefused(w, "template --filename new --locked", "`kubepkg lock --env default -f new`")
}

func TestASecondAdoptionDoesNotBringAnOldPasswordBack(t *testing.T) {
	w := world.New(t)
	chartFolder(w, "web", "1.0.0", "")
	w.Write("kubepkg.yaml", "{apiVersion: kubepkg.dev/v1, kind: Platform, name: p, packages: {web: {path: ./web, namespace: %ID%, valuesFrom: [{kind: Secret, name: web-adopted-values}]}}}")
	helm := func(password string) {
		w.Tool("helm", "upgrade", "--install", "web", "./web", "-n", "%ID%", "--create-namespace", "--set", "password="+password)
	}
	helm("hunter2-first")
	typeIn(w, "apply --adopt --yes", "remove web --keep-releases --yes", "apply --adopt --yes", "remove web --keep-releases --yes")
	helm("hunter2-second")
	w.Fails("apply", "--adopt", "--yes").StderrHas("has another password than the release", "kubectl delete secret").Omits("hunter2")
	w.Tool("kubectl", "delete", "secret", "-n", "%ID%", "web-adopted-values")
	typeIn(w, "apply --adopt --yes")
	w.Tool("helm", "get", "values", "web", "-n", "%ID%").StdoutHas("hunter2-second")
}
