package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestInstallTakesAVariantAndARepository(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db", Components: []fixture.Component{{}, {Name: "replica"}}, Edit: func(spec *api.PackageSourceSpec) {
		both := spec.Variants[0].Components
		spec.Variants = []api.Variant{{Name: api.DefaultVariant, Components: both[:1]}, {Name: "ha", Components: both}}
	}})
	w.Write("corp/db.yaml", metaSource("db", "9.0.0", ""))
	typeIn(w, "repo index corp -o site/corp/index.yaml --sign-key release.key", "repo add corp %SITE%/corp/index.yaml --public-key release.pub --priority 5")
	typeIn(w, "plan db").StdoutHas("9.0.0")

	typeIn(w, "install db --repository main --variant ha --yes")
	w.ConfigMap("replica").Has("1.0.0", "data", "version")
	db := w.Object("Package", "db")
	db.Has("ha", "spec", "variant")
	db.Has("main", "spec", "repository")
	w.Object("PackageRevision", "db-1").Has("main", "spec", "snapshot", "repository")

	typeIn(w, "apply --yes -f "+w.Write("db.yaml", packageManifest("db", "repository: main, variant: default"))).StdoutHas("ha → default")
	w.ConfigMap("replica").IsAbsent()
}

func TestEveryCommandThatWaitsHeedsTimeout(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app", RollbackSafe: true, Components: []fixture.Component{{Install: api.Install{
		HealthCheckExprs: []api.HealthCheckExpr{{APIVersion: "v1", Kind: "ConfigMap", Current: "!has(data.held)"}},
	}}}})
	typeIn(w, "install app --yes", "install app --set a=1 --yes")
	w.ConfigMap("app").Patch(`{"data":{"held":"yes"}}`)
	w.Write("app.yaml", packageManifest("app", "upgrade: {atomic: false}, components: {app: {values: {a: 2}}}"))
	for _, line := range []string{"apply -f app.yaml", "upgrade app", "adopt app", "rollback app --to 1"} {
		isRefused(w, line+" --timeout 1s --yes", "timed out after 1s")
	}
	kubetest.Says(t, w.Object("PackageRevision", "app-3").Field("status", "message"), "timed out after 1s")
}

// mirrorCharts copies the packages' charts to oci://%REGISTRY%/m, and then fails every request for anything else in the registry.
func mirrorCharts(w *world.World, names ...string) {
	client, err := artifact.New(artifact.Options{CacheDir: w.Path(".mirroring"), PlainHTTP: []string{"*"}})
	w.Must(err)
	for _, name := range names {
		source, err := w.Repo.Source(w.T.Context(), fixture.Package{Name: name})
		w.Must(err)
		ref := artifact.ChartRef(*source.Spec.Variants[0].Components[0].Chart)
		tgz, _, err := client.Chart(w.T.Context(), ref)
		w.Must(err)
		_, err = client.PushChart(w.T.Context(), ref.InMirror(w.Expand("oci://%REGISTRY%/m")), artifact.Archive{Data: tgz, ContentDigest: ref.Digest}, artifact.Origin{})
		w.Must(err)
	}
	fixture.Intercept(w.Repo.Registry, func(response http.ResponseWriter, request *http.Request, whole http.Handler) {
		if path := request.URL.Path; path != "/v2/" && !strings.HasPrefix(path, "/v2/m/") {
			http.NotFound(response, request)
			return
		}
		whole.ServeHTTP(response, request)
	})
}

func TestSettingsAreRememberedUntilTheyAreForgotten(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "a"}, fixture.Package{Name: "b"}, fixture.Package{Name: "c"})
	mirrorCharts(w, "a", "b", "c")
	w.Fails("plan", "a")
	storeValues(w, "Secret", "platform", "region: north")
	typeIn(w, "install a --yes --mirror oci://%REGISTRY%/m --values-secret %ID%/platform --namespace-label team=core", "install b --yes")
	w.ConfigMap("b").Has(`{"region":"north"}`, "data", "values")

	w.OK("upgrade", "--yes", "--mirror", "", "--values-secret", "", "--namespace-label", "").
		StdoutHas("mirror to none", "values Secret to none", "namespace labels to none", "new values from a Secret or a ConfigMap for b")
	w.ConfigMap("b").Has(`{}`, "data", "values")
	w.Fails("plan", "c")
}

// The package itself needs no chart. One whose passed values change does, and keeps the old values without it.
func TestRollbackAndRemoveTakeRegistryFlags(t *testing.T) {
	w := world.New(t)
	distro := func(version, values string) fixture.Package {
		return fixture.Package{Name: "distro", Version: version, Meta: true, RollbackSafe: true, Edit: func(spec *api.PackageSourceSpec) {
			spec.Variants[0].Requires = []api.Requirement{{Package: "db", Components: passes("db", values)}}
		}}
	}
	w.Offer(fixture.Package{Name: "db"}, distro("1.0.0", `{"size":1}`), distro("2.0.0", `{"size":2}`))
	typeIn(w, "install distro@1 --yes", "install distro@2 --yes")
	w.Write("login.json", lockRegistry(w, "sesame"))
	for _, step := range [][2]string{{"rollback distro", `{"size":1}`}, {"remove distro --yes", `{}`}} {
		w.CacheDir = t.TempDir()
		typeIn(w, step[0]+" --registry-config login.json")
		w.ConfigMap("db").Has(step[1], "data", "values")
	}
}

func TestTheCacheIsWhereItIsAskedFor(t *testing.T) {
	w := withoutCluster(t)
	w.Publish(fixture.Package{Name: "app"})
	isThere := func(dir string) bool {
		entries, _ := os.ReadDir(dir)
		return len(entries) > 0
	}
	w.OK(w.FromRepo("show", "app", "--values", "--cache-dir", "by-flag")...)
	kubetest.Is(t, []bool{isThere(w.Path("by-flag")), isThere(w.CacheDir)}, "[true false]")
	w.OK(w.FromRepo("show", "app", "--values")...)
	kubetest.Is(t, isThere(w.CacheDir), "true")
}

func TestCompletionScriptsAskTheProgram(t *testing.T) {
	w := withoutCluster(t)
	for line, want := range map[string]string{
		"completion bash": "complete -o default", "completion zsh": "#compdef kubepkg", "completion fish": "complete -c kubepkg", "completion powershell": "Register-ArgumentCompleter",
	} {
		typeIn(w, line).StdoutHas(want, "__complete ")
		typeIn(w, line+" --no-descriptions").StdoutHas("__completeNoDesc")
	}
}

func TestKubectlSeesTheKindsAsDocumented(t *testing.T) {
	w := world.Pristine(t)
	w.Write("crds.yaml", w.OK("crds").Stdout)
	w.Tool("kubectl", "apply", "--server-side", "-f", "crds.yaml")
	for _, plural := range []string{"packages", "packagesources", "packagerevisions", "repositories", "clusters", "packagesets"} {
		w.CRD(plural+".%GROUP%").Await("True", "status", "conditions", "Established", "status")
	}
	w.Offer(fixture.Package{Name: "db", Build: 2})
	w.OK("apply", "--yes", "-f", w.Write("db.yaml", packageManifest("db", "variant: default"))).Omits("own CRDs")
	w.Apply("{apiVersion: %GROUP%/v1, kind: PackageSet, metadata: {name: base}}\n---\n" +
		"{apiVersion: %GROUP%/v1, kind: Cluster, metadata: {name: edge}, spec: {kubeconfigSecretRef: {namespace: a, name: b}}}")
	table := w.Tool("kubectl", "get", "pkg.%GROUP%,pkgs.%GROUP%,pks.%GROUP%,pkgrev.%GROUP%,pkgrepo.%GROUP%,clusters.%GROUP%,pkgset.%GROUP%")
	kubetest.Says(t, strings.Join(strings.Fields(table.Stdout), " "),
		"NAME VARIANT VERSION REVISION READY HEALTHY STATUS", "/db default 1.0.0 1 True", "NAME VERSION BUILD REPOSITORY AGE", "/db 1.0.0 2 main",
		"NAME PACKAGE REVISION VERSION PHASE", "/db-1 db 1 1.0.0 Applied", "NAME URL PRIORITY PACKAGES READY STATUS", "/index.yaml 1 True",
		"NAME KUBERNETES READY STATUS", "NAME READY CLUSTERS UPDATED READY STATUS")
	for _, version := range api.DeprecatedVersions {
		w.Tool("kubectl", "get", "packages."+version+".%GROUP%").StdoutHas("db").StderrHas("deprecated; use %GROUP%/v1")
	}
}
