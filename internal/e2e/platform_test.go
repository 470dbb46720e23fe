//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// writePlatform has a chart, a folder that uses a CRD of the chart, and an index's package with a dependency.
func writePlatform(w *world.World) {
	publishCharts(w, "cache", fixture.Component{Files: map[string]string{"crds/store.yaml": fixture.CRD("%ID%.example.test", "Store")}}, "1.0.0", "1.0.1", "2.0.0")
	w.Publish(fixture.Package{Name: "shop", Version: "2.1.0", Requires: []string{"db"}, RollbackSafe: true}, fixture.Package{Name: "db"})
	w.Write("stores/main.yaml", "{apiVersion: %ID%.example.test/v1, kind: Store, metadata: {name: main}}")
	w.Write("values/cache.yaml", "size: 1\ncolour: red")
	w.Write("kubepkg.yaml", platformHead+withIndex+`packages:
  cache:
    chart: charts/cache
    version: ~1.0 # Two has another format.
    namespace: %ID%
    values: [values/cache.yaml, {size: 2}]
  stores: {path: ./stores, namespace: %ID%}
  shop:
    version: "~2.1"
    needs: [stores]
    patches:
    - target: {kind: ConfigMap, name: shop}
      patch: {data: {patched: "true"}}
environments:
  production:
    packages:
      cache: {values: [{colour: null}], set: [size=3]}
      stores: {enabled: false}
`)
}

func TestAPlatformIsOneFile(t *testing.T) {
	w := world.New(t)
	writePlatform(w)
	w.Fails("apply", "--locked", "--yes").StderrHas("is out of date for cache, shop, stores", "kubepkg lock --env default")
	w.Run("diff", "--exit-code").Exits(3).StdoutHas("4 to install", "create Store %ID%/main")
	w.Fails("apply").StderrHas("--yes")
	if _, err := os.Stat(w.Path("kubepkg.lock")); err == nil {
		t.Error("a plan that was not applied has written the lock")
	}
	w.OK("apply", "--yes").StderrHas("Wrote kubepkg.lock")
	w.ConfigMap("cache").Has(`{"colour":"red","size":2}`, "data", "values")
	w.ConfigMap("shop").Has("true", "data", "patched")
	store := w.Object("%ID%.example.test/v1 Store", "main")
	store.UID()
	w.Fails("remove", "stores", "--yes").StderrHas("shop")

	publishCharts(w, "cache", fixture.Component{}, "1.0.2")
	w.Publish(fixture.Package{Name: "shop", Version: "2.1.1", Requires: []string{"db"}, RollbackSafe: true}, fixture.Package{Name: "db", Version: "1.1.0"})
	lock, p := w.Read("kubepkg.lock"), w.Proxy()
	w.OK("apply", "--locked", "--yes").StdoutHas("Nothing to do")
	w.OK("diff", "--exit-code")
	for _, request := range p.Requests() {
		if request.Writes() && !strings.Contains(request.Path, "/leases") && !strings.Contains(request.Path, "/repositories/") {
			t.Errorf("an apply with nothing to do has sent %s %s", request.Method, request.Path)
		}
	}
	w.OK("lock", "--env", "default").StderrHas("up to date")
	kubetest.Is(t, w.Read("kubepkg.lock"), lock)

	w.OK("lock", "--env", "default", "--upgrade", "cache").StdoutHas("1.0.1  1.0.2").Omits("shop")
	w.OK("lock", "--env", "default", "--upgrade").StdoutHas("2.1.1", "1.1.0")
	w.OK("apply", "--only", "shop", "--yes").StdoutHas("2.1.0 → 2.1.1")
	runsVersion(w, "cache", "1.0.1")
	w.OK("rollback", "shop")
	w.OK("apply", "--yes").StdoutHas("a rollback holds it")
	runsVersion(w, "shop", "2.1.0")
	runsVersion(w, "cache", "1.0.2")
	w.OK("diff", "-o", "markdown").StdoutHas("Differs from the file", "a rollback holds it")
	w.OK("plan", "cache", "--set", "size=9").StderrHas("part of the platform acme")

	// The lock of another commit takes the cluster back.
	w.Write("kubepkg.lock", lock)
	w.OK("apply", "--locked", "--yes").StdoutHas("downgrade")
	runsVersion(w, "cache", "1.0.1")

	w.OK("apply", "--env", "production", "--yes").StderrHas("no longer has stores")
	w.ConfigMap("cache").Has(`{"colour":null,"size":3}`, "data", "values")
	w.OK("apply", "--env", "production", "--prune", "--yes").StdoutHas("remove")
	store.IsAbsent()
	w.Fails("apply", "--yes").StderrHas("runs the environment production", "--env production")
}

func TestLockingAndRenderingNeedNoCluster(t *testing.T) {
	w := withoutCluster(t)
	writePlatform(w)
	w.OK("lock").StdoutHas("production")
	before := w.Read("kubepkg.yaml")
	w.OK("lock", "--latest").StderrHas("packages.cache.version", "~1.0 to ~2.0")
	kubetest.Is(t, w.Read("kubepkg.yaml"), strings.Replace(before, "~1.0 #", "~2.0 #", 1))
	kubetest.Says(t, w.Read("kubepkg.lock"), "version: 2.0.0", "dependency: true")

	all := w.OK("template").StdoutHas("kind: CustomResourceDefinition", "patched:").Stdout
	if strings.Index(all, "# cache") > strings.Index(all, "# stores") {
		t.Errorf("the objects of a CRD come before it:\n%s", all)
	}
	w.OK("template", "cache", "--env", "production", "--locked").StdoutHas(`"size":3`).Omits("# shop")
	w.Fails("template", "stores", "--env", "production").StderrHas("no package stores that is switched on")
	w.Fails("template", "--env", "prodution").StderrHas("did you mean", "production")
	w.OK("template", helmSite+"/cache@1.0.0", "--allow-unsigned", "-f", "values/cache.yaml", "-n", "there").StdoutHas("namespace: there", "red")

	// Other content under a locked version is refused until the package is named.
	republish(w, "cache", "2.0.0", fixture.Component{Values: "other: true"})
	w.CacheDir = w.Path("empty-cache")
	w.Fails("template", "--env", "production").StderrHas("packages.cache", "kubepkg lock --upgrade cache")
	w.Fails("lock", "--upgrade").StderrHas("kubepkg lock --upgrade cache")
	w.OK("lock", "--upgrade", "cache").StdoutHas("with other content")

	w.Run("template", "./stores", "--rollback-safe").Exits(2)
	editFile(w, "kubepkg.yaml", "production:", "live:")
	w.OK("lock").StderrHas("Removed the environment production from the lock")

	editFile(w, "kubepkg.yaml", "type: helm, allowUnsigned: true", "type: helm")
	w.Fails("lock").StderrHas("is unsigned", "allowUnsigned: true")
}

func TestAPlatformsHintsAreForItsFile(t *testing.T) {
	w := world.New(t)
	publishCharts(w, "db", made("db", failingJob), "1.0.0", "2.0.0")
	chartFolder(w, "web", "1.0.0", "")
	w.Write("kubepkg.yaml", platformHead+`packages:
  db: {chart: charts/db, version: "1", namespace: %ID%, values: [{fail: true}]}
  web: {path: web, namespace: %ID%, needs: [db@1]}
`)
	w.Fails("apply", "--yes").StderrHas("give db `wait: Never` in the platform file")
	editFile(w, "kubepkg.yaml", "values:", "wait: Never, values:")
	w.OK("apply", "--yes")
	w.OK("lock", "--latest").StderrHas("db 2.0.0 is not taken")

	kept := uidsKept(w.ConfigMap("web"))
	editFile(w, "kubepkg.yaml", "web: {", "site: {releaseName: web, ")
	w.Fails("apply", "--yes").StderrHas("if site is the new name of web, pass --prune")
	w.OK("apply", "--prune", "--yes")
	w.OK("diff", "--prune", "--exit-code")
	kept()
}

func TestANewConstraintFreesTheLockedDependencies(t *testing.T) {
	w := withoutCluster(t)
	w.Publish(fixture.Package{Name: "shop", Requires: []string{"db ^1"}}, fixture.Package{Name: "db"},
		fixture.Package{Name: "shop", Version: "2.0.0", Requires: []string{"db ^2", "api:%ID%.example.test/v1"}}, fixture.Package{Name: "db", Version: "2.0.0"})
	w.Write("kubepkg.yaml", platformHead+withIndex+"packages:\n  shop: {version: '1'}\n")
	w.OK("lock")
	w.Write("crds/store.yaml", fixture.CRD("%ID%.example.test", "Store"))
	editFile(w, "kubepkg.yaml", "'1'}\n", "'2'}\n  crds: {path: crds}\n")
	w.OK("lock").StdoutHas("db       1.0.0  2.0.0")
}

func TestAnEnvironmentKeepsToItsContext(t *testing.T) {
	w := world.New(t)
	chartFolder(w, "web", "1.0.0", "")
	current := strings.TrimSpace(w.Tool("kubectl", "config", "current-context").Stdout)
	w.Write("deploy/kubepkg.yaml", platformHead+"packages:\n  web: {path: ../web, namespace: %ID%}\nenvironments:\n  staging: {context: "+current+"}\n  production: {context: prod}\n")
	w.Fails("apply", "-f", "deploy", "--yes").StderrHas("is that of the environment staging")
	w.Fails("apply", "-f", "deploy", "--env", "production", "--context", current, "--yes").StderrHas("is for the context prod")
	w.Fails("apply", "-f", "deploy", "--env", "production", "--yes").StderrHas(`"prod" does not exist`)
	w.OK("apply", "-f", "deploy/kubepkg.yaml", "--env", "staging", "--yes")
	w.Write("web/values.yaml", "size: 2")
	w.Fails("apply", "-f", "deploy", "--env", "staging", "--locked", "--yes").StderrHas("is out of date for web")
	w.OK("apply", "-f", "deploy", "--env", "staging", "--yes").StdoutHas("new content")

	w.Write("deploy/kubepkg.yaml", platformHead)
	w.Fails("apply", "-f", "deploy", "--env", "default", "--prune", "--yes").StderrHas("has no packages")
}

func TestEncryptedFilesReachOnlySecrets(t *testing.T) {
	w := world.New(t)
	withSops(w)
	publishCharts(w, "db", withLogin, "1.0.0")
	writeEncrypted(w, "secrets/db.sops.yaml", "auth: {password: first-hunter2}")
	const manifest = "apiVersion: v1\nkind: Secret\nmetadata: {name: NAME}\nstringData: {token: manifest-hunter2}\n"
	writeEncrypted(w, "raw/token.yaml", strings.Replace(manifest, "NAME", "raw", 1))
	writeEncrypted(w, "built/token.yaml", strings.Replace(manifest, "NAME", "token", 1), "--encrypted-regex", "^stringData$")
	w.Write("built/kustomization.yaml", "{namePrefix: built-, resources: [token.yaml]}")
	w.Write("kubepkg.yaml", platformHead+`defaults: {revisionHistoryLimit: 1}
packages:
  db: {chart: charts/db, namespace: %ID%-new, values: [{auth: {password: changeme}}], secrets: [secrets/db.sops.yaml]}
  raw: {path: raw, namespace: %ID%}
  built: {path: built, namespace: %ID%}
`)
	w.Fails(line("install ./raw")...).StderrHas("encrypted with sops", "kubepkg.yaml")
	w.OK("template").StdoutHas("(redacted)").Omits("hunter2", "aHVudGVy")
	w.OK("diff", "-o", "markdown").Omits("hunter2", "aHVudGVy")
	w.OK("apply", "--diff", "--yes").Omits("hunter2")
	password := w.Object(secretKind, "%ID%-new/db")
	password.Has("Zmlyc3QtaHVudGVyMg==", "data", "password")
	w.Object(secretKind, "raw").Has("bWFuaWZlc3QtaHVudGVyMg==", "data", "token")
	w.Object(secretKind, "built-token").Has("bWFuaWZlc3QtaHVudGVyMg==", "data", "token")
	w.Tool("kubectl", "get", "packages.%GROUP%,packagesources.%GROUP%,packagerevisions.%GROUP%", "-o", "yaml").Omits("hunter2", "changeme")
	kubetest.Omits(t, textOf(w, "."), "hunter2")

	// What has not changed takes no key.
	withKey := w.Env
	w.Env = append(withKey[:len(withKey):len(withKey)], "SOPS_AGE_KEY_FILE=")
	w.OK("apply", "--locked", "--yes").StdoutHas("Nothing to do")
	withoutKey := w.Env
	w.Env = withKey
	writeEncrypted(w, "secrets/db.sops.yaml", "auth: {password: second-hunter2}")
	w.Env = withoutKey
	w.Fails("apply", "--yes").StderrHas("packages.db", "decrypt secrets/db.sops.yaml")
	w.Run("diff", "--exit-code").Exits(3).StderrHas("only the Package is compared")

	w.Env = withKey
	stored := storedCharts(w)
	w.OK("apply", "--diff", "--yes").StdoutHas("restarts").Omits("hunter2")
	password.Has("c2Vjb25kLWh1bnRlcjI=", "data", "password")
	kubetest.Is(t, storedCharts(w)-stored, "0")
	w.Tool("kubectl", "delete", "secrets", "-n", "kubepkg-system", "-l", "kubepkg.dev/chart-of=db,kubepkg.dev/group=%GROUP%").StdoutHas("deleted")
	w.OK("apply", "--yes").StdoutHas("create the Secret").Omits("restarts")
	w.OK("remove", "db", "raw", "built", "--yes")
	kubetest.Is(t, storedCharts(w), "0")
}

func TestDiffNeedsOnlyTheRightToRead(t *testing.T) {
	w := world.New(t)
	const breakOut = "```\\n</details><script> @everyone"
	extra := "{{ if .Values.extra }}\n" + kubetest.ConfigMap("extra", "a: b") + "\n---\n" + dataClaim + "{{ end }}"
	publishCharts(w, "web", fixture.Component{Values: "extra: false\nnote: ''", Files: map[string]string{"templates/configmap.yaml": fixture.ConfigMap, "templates/extra.yaml": extra}}, "1.0.0")
	publishCharts(w, "db", withLogin, "1.0.0")
	w.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: %ID%}}
---
{apiVersion: v1, kind: Secret, metadata: {name: mine}, stringData: {values.yaml: "login: hunter2-login"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %ID%}, rules: [
  {apiGroups: [""], resources: [configmaps, namespaces, persistentvolumeclaims], verbs: [get, list]},
  {apiGroups: [apps, apiextensions.k8s.io, %GROUP%], resources: ["*"], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %ID%}, roleRef: {kind: ClusterRole, name: %ID%}, subjects: [{kind: User, name: %ID%}]}`)
	w.Write("kubepkg.yaml", platformHead+`packages:
  web: {chart: charts/web, namespace: %ID%, wait: Never, dataPolicy: Delete, values: [{extra: true}]}
  db: {chart: charts/db, namespace: %ID%, valuesFrom: [{kind: Secret, name: mine}], values: [{size: 1}]}
`)
	w.Eventually("the reader may read", func() bool { return w.Run("list", "--as", "%ID%").Status == 0 })
	w.OK("diff", "--only", "web", "--as", "%ID%").StdoutHas("create ConfigMap %ID%/extra").StderrHas("no dry run")
	w.OK("apply", "--yes")
	w.OK("diff", "--exit-code", "--as", "%ID%").StderrHas("you may not read Secrets")

	editFile(w, "kubepkg.yaml", "{extra: true}", `{note: "`+breakOut+`"}`)
	editFile(w, "kubepkg.yaml", "{size: 1}", "{size: 2}")
	comment := w.OK("diff", "-o", "markdown", "--as", "%ID%").Omits("hunter2").StdoutHas(
		"`web` **deletes data:** `PersistentVolumeClaim %ID%/data`", "`web` deletes `ConfigMap %ID%/extra`", "only the Package is compared", "+        size: 2", "````diff").Stdout
	if strings.Index(comment, "Destructive") > strings.Index(comment, "| Action") {
		t.Errorf("what is destructive does not come first:\n%s", comment)
	}
	editFile(w, "kubepkg.yaml", "dataPolicy: Delete, ", "")
	w.OK("diff", "-o", "markdown").StdoutHas("`Deployment %ID%/db`", "`web` leaves `PersistentVolumeClaim %ID%/data`").Omits("Not checked", "hunter2")
	w.Write("kubepkg.yaml", platformHead+"packages:\n  web: {enabled: false}\n")
	w.OK("diff", "--prune", "-o", "json", "--as", "%ID%").StdoutHas(`"action": "remove"`, `"unchecked"`)
	w.Run("diff", "--exit-code", "--as", "%ID%", "-f", w.Write("web.yaml", "{apiVersion: %GROUP%/v1, kind: Package, metadata: {name: web}}")).Exits(3)
}

func TestAPlatformCrossesAnAirGapUnderItsOwnKey(t *testing.T) {
	w := world.New(t)
	writePlatform(w)
	digest := pushImage(w, "%REGISTRY%/app:1", randomImage(w, 1024))
	w.Write("stores/job.yaml", `{apiVersion: batch/v1, kind: Job, metadata: {name: tidy, annotations: {helm.sh/hook: pre-delete}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "%REGISTRY%/app:1"}]}}}}`)
	w.OK("repo", "keygen", "mine")
	w.Must(os.Mkdir(w.Path("inside"), 0o700))
	w.OK("bundle", "create", "-o", "inside/acme.tar", "--sign-key", "mine.key", "--plain-http").StdoutHas("1 image")
	w.OK("bundle", "inspect", "inside/acme.tar", "-o", "json").StdoutHas(digest, `"pinned": true`)
	w.Repo.Close()
	w.Dir, w.CacheDir = w.Path("inside"), w.Path("inside/cache")

	w.Fails("apply", "--bundle", "acme.tar", "--public-key", "../release.pub", "--yes").StderrHas("sign")
	mirror := newInnerRegistry(t)
	typeIn(w, "bundle import acme.tar --public-key ../mine.pub "+mirror.flags()).Exits(0)
	w.OK("apply", "--bundle", "acme.tar", "--public-key", "../mine.pub", "--require-signed", "--locked", "--yes").Omits("unsigned")
	w.ConfigMap("cache").Has(`{"colour":"red","size":2}`, "data", "values")
	runsVersion(w, "db", "1.0.0")
	w.OK("apply", "-f", "..", "--bundle", "acme.tar", "--public-key", "../mine.pub", "--yes").StdoutHas("Nothing to do")
	w.Fails("apply", "--bundle", "acme.tar", "--public-key", "../mine.pub", "--env", "staging").StderrHas("no environment")
}

func TestTheOperatorRunsAnExportedPlatform(t *testing.T) {
	w := world.New(t)
	writePlatform(w)
	w.OK("export", "--format", "manifests", "-o", "cluster.yaml")
	w.Publish(fixture.Package{Name: "shop", Version: "2.1.1", Requires: []string{"db"}})
	operator := runOperator(w)
	w.Tool("kubectl", "apply", "--server-side", "-f", "cluster.yaml")
	becomes(w, "shop", "ReconciliationSucceeded")
	runsVersion(w, "shop", "2.1.0")
	w.Object("%ID%.example.test/v1 Store", "main").UID()
	w.OK("diff", "--exit-code")
	editFile(w, "kubepkg.yaml", "{size: 2}", "{size: 5}")
	w.OK("apply", "--yes").StderrHas("The operator applies")
	w.ConfigMap("cache").Has(`{"colour":"red","size":5}`, "data", "values")
	stopOperator(operator)
}
