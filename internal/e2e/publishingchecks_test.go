package e2e

import (
	"encoding/base64"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// upload makes the server's files a copy of a directory.
func upload(w *world.World, dir string) {
	w.Must(os.RemoveAll(w.Path("site")))
	w.Must(os.CopyFS(w.Path("site"), os.DirFS(w.Path(dir))))
}

func editFile(w *world.World, name, old, text string) {
	w.T.Helper()
	fileHolds(w, name, old)
	w.Write(name, strings.Replace(w.Read(name), old, text, 1))
}

func TestAMergeIsVerifiedByTUF(t *testing.T) {
	w := withoutCluster(t)
	const merge, publish = "repo index src -o own/index.yaml --merge %SITE%/index.yaml", "tuf publish own --key ci.key"
	w.Write("src/a.yaml", metaSource("first", "1.0.0", ""))
	typeIn(w, "repo keygen root", "repo keygen ci", "tuf init own --root-key root.pub --targets-key ci.pub --key root.key")
	typeIn(w, merge).StderrHas("starts empty")
	typeIn(w, publish)
	upload(w, "own")

	// Clients never read this file, so nobody would notice the edit until it was signed.
	w.Write("forged/a.yaml", metaSource("forged", "1.0.0", ""))
	typeIn(w, "repo index forged -o site/index.yaml")
	w.Write("src/a.yaml", metaSource("second", "1.0.0", ""))
	typeIn(w, merge)
	fileHolds(w, "own/index.yaml", "first:", "second:")
	kubetest.Omits(t, w.Read("own/index.yaml"), "forged")

	typeIn(w, publish)
	isRefused(w, merge, "rollback", "upload own")
	upload(w, "own")
	typeIn(w, "tuf rotate own --key root.key", merge).StdoutHas("2 packages")

	for _, target := range got(os.ReadDir(w.Path("site/targets"))) {
		editFile(w, "site/targets/"+target.Name(), "first:", "firs7:")
	}
	isRefused(w, merge, "tampering")
	typeIn(w, "tuf init other --root-key ci.pub --targets-key root.pub --key ci.key", "tuf publish other --index own/index.yaml --key root.key")
	upload(w, "other")
	isRefused(w, merge+" --allow-unsigned", "wrong key")
	upload(w, "src")
	isRefused(w, merge, "timestamp.json is missing")
}

func TestAMergeIsVerifiedByAChainOfRoots(t *testing.T) {
	w := withoutCluster(t)
	const merge = "repo index src -o own/index.yaml --merge %SITE%/index.yaml --sign-key "
	w.Write("src/a.yaml", metaSource("first", "1.0.0", ""))
	typeIn(w, "repo keygen root", "repo keygen a", "repo keygen b",
		"trust root new --root-key root.pub --index-key a.pub --index-key b.pub --index-threshold 2 -o own/root/1.yaml", "trust sign own/root/1.yaml --key root.key")
	typeIn(w, merge+"a.key").StderrHas("starts empty")
	upload(w, "own")
	isRefused(w, merge+"a.key", "too few keys")

	typeIn(w, "trust sign site/index.yaml --key b.key")
	w.Write("src/a.yaml", metaSource("second", "1.0.0", ""))
	typeIn(w, merge+"a.key").StdoutHas("2 packages")

	// The server has not seen the root that revokes the keys.
	typeIn(w, "trust root next own/root/1.yaml --index-key root.pub --index-threshold 1", "trust sign own/root/2.yaml --key root.key")
	isRefused(w, merge+"root.key", "revoked key", "--merge-key")
	typeIn(w, merge+"root.key --merge-key a.pub").StdoutHas("2 packages")
}

func TestAMergeThatNothingVerifiesIsRefused(t *testing.T) {
	w := withoutCluster(t)
	w.Write("src/a.yaml", metaSource("first", "1.0.0", ""))
	typeIn(w, "repo index src -o site/index.yaml")
	w.Write("src/a.yaml", metaSource("second", "1.0.0", ""))
	const merge = "repo index src -o out/index.yaml --merge "
	isRefused(w, merge+"%SITE%/index.yaml", "no key or root to verify it", "--allow-unsigned")
	typeIn(w, merge+"%SITE%/index.yaml --allow-unsigned").StdoutHas("2 packages")
	typeIn(w, merge+"site/index.yaml").StdoutHas("2 packages")
	isRefused(w, merge+"%SITE%/index.yaml --allow-unsigned --sign-key release.key", "none of the keys has signed it")
}

func boundRole(kind, verbs string) string {
	return `{apiVersion: rbac.authorization.k8s.io/v1, kind: ` + kind + `, metadata: {name: r}, rules: [{apiGroups: [""], resources: [pods], verbs: [` + verbs + `]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ` + kind + `Binding, metadata: {name: r}, roleRef: {kind: ` + kind + `, name: r}, subjects: [{kind: User, name: u}]}
`
}

func TestValidateReportsStalePermissions(t *testing.T) {
	w := withoutCluster(t)
	w.Write("app/chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	const file = "app/chart/templates/rbac.yaml"
	w.Write(file, boundRole("Role", "get"))
	typeIn(w, "init app --chart app/chart", "validate app").Omits("warning")
	for text, says := range map[string]string{
		boundRole("Role", "get, delete"): "delete on pods in app",
		boundRole("ClusterRole", "get"):  "get on pods cluster-wide",
		strings.Replace(boundRole("Role", "get"), "{kind: Role, name: r}", "{kind: ClusterRole, name: cluster-admin}", 1): "cluster-admin",
	} {
		w.Write(file, text)
		typeIn(w, "validate app").StderrHas("package.permissions does not cover", says)
	}
	w.Write(file, boundRole("Role", "get, delete"))
	typeIn(w, "build app"+toRegistry).StderrHas("delete on pods in app")
	typeIn(w, "validate dist --plain-http").StderrHas("spec.permissions does not cover delete on pods in app")
}

func TestValidateFetchesWhatASourceNames(t *testing.T) {
	w := withoutCluster(t)
	w.Write("tree/app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	typeIn(w, "push tree oci://%REGISTRY%/tree:1 --plain-http")
	pushed := got(w.Repo.PushChart(t.Context(), "up", packedChart(w, "app", map[string]string{})))
	write := func(root, component string) {
		w.Write("src/app.yaml", `{apiVersion: %GROUP%/v1, kind: PackageSource, metadata: {name: app}, spec: {version: 1.0.0,
  sourceRef: {kind: OCIArtifact, url: "oci://%REGISTRY%/tree:1", path: `+root+`},
  variants: [{name: default, libraries: [{name: lib, path: nolib}], components: [{name: app, install: {namespace: a}, `+component+`}]}]}}`)
	}
	const chart = "chart: {repository: 'oci://%REGISTRY%/up', name: app, version: "
	for _, component := range []string{"path: app", chart + "1.0.0, digest: '" + pushed.Digest + "'}"} {
		write("/", component)
		typeIn(w, "validate src --plain-http").StdoutHas("are valid").Omits("warning")
	}
	for _, c := range [][3]string{
		{"/", "path: gone", `no directory "gone"`},
		{"elsewhere", "path: app", `no directory "app"`},
		{"/", "path: app, libraries: [lib]", `no directory "nolib"`},
		{"/", "path: app, valuesFiles: [prod.yaml]", `no values file "prod.yaml"`},
		{"/", chart + "2.0.0}", "not found"},
	} {
		write(c[0], c[1])
		isRefused(w, "validate src --plain-http", "app.yaml:1", c[2]).Omits("are valid")
	}
	write("/", "path: gone")
	isRefused(w, "repo index src --verify --plain-http", `no directory "gone"`)
	typeIn(w, "validate src").StderrHas("is not checked", "does not speak TLS").StdoutHas("could not be fetched")
}

func TestValidateRefusesANameThatMatchesNothing(t *testing.T) {
	w := withoutCluster(t)
	const says = `conflicts: "db <2" is not the name of a package or a capability`
	w.Write("src/app.yaml", strings.Replace(metaSource("app", "1.0.0", ""), "variants:", `conflicts: ["db <2"], variants:`, 1))
	isRefused(w, "validate src", "app.yaml:1", says)
	typeIn(w, "repo index src -o -").StderrHas(says)

	w.Write("app/recipe.yaml", `{kind: Recipe, metadata: {name: app}, spec: {version: 1.0.0, package: {conflicts: ["db <2"], variants: [{name: default}]}}}`)
	isRefused(w, "validate app", "recipe.yaml", says)
	typeIn(w, "build app"+toRegistry).StderrHas(says)
}

func TestImagesDropsOldTags(t *testing.T) {
	w := withoutCluster(t)
	pins := map[string]string{}
	for _, name := range []string{"app:1", "app:2", "operand:1"} {
		pins[name] = w.Expand("%REGISTRY%/"+name+"@") + pushImage(w, "%REGISTRY%/"+name, randomImage(w, 10))
	}
	w.Write("app/chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	w.Write("app/chart/templates/pod.yaml", podOf("%REGISTRY%/app:1"))
	typeIn(w, "init app --chart app/chart --plain-http", "images app --write --plain-http --keep %REGISTRY%/operand:1")
	w.Write("app/chart/templates/pod.yaml", podOf("%REGISTRY%/app:2"))
	typeIn(w, "validate app --plain-http").StderrHas("package.images still has " + pins["app:1"])
	typeIn(w, "images app --plain-http --keep %REGISTRY%/app:1").StdoutHas("- "+pins["app:1"], "- "+pins["app:2"])
	typeIn(w, "images app --write --plain-http").StderrHas(pins["app:1"]+" is dropped", pins["operand:1"]+" is kept")
	fileHolds(w, "app/recipe.yaml", pins["app:2"], pins["operand:1"])
	kubetest.Omits(t, w.Read("app/recipe.yaml"), pins["app:1"])
	typeIn(w, "validate app --plain-http").Omits("warning")
}

func TestCosignGetsTheRegistrysLogin(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for cosign is a shell script")
	}
	w := withoutCluster(t)
	pushImage(w, "%REGISTRY%/app:1", randomImage(w, 10))
	writeChart(w, "chart", "%REGISTRY%/app:1")
	typeIn(w, "init app --chart chart --plain-http")
	w.Write("app/recipe.yaml", w.Read("app/recipe.yaml")+"  verify:\n    images: [{repositories: ['%REGISTRY%/*'], key: cosign.pub}]\n")
	w.Must(os.Chmod(w.Path(w.Write("bin/cosign", "#!/bin/sh\nprintf %s \"$DOCKER_CONFIG\" > dir; cat \"$DOCKER_CONFIG/config.json\" > seen\n")), 0o700))
	login := base64.StdEncoding.EncodeToString([]byte("user:sesame"))
	w.Write("login.json", `{"auths": {"%REGISTRY%": {"auth": "`+login+`"}, "other.test": {"auth": "dTpw"}}}`)
	for flag, variable := range map[string]string{"--registry-config login.json": "UNUSED", "": "HELM_REGISTRY_CONFIG"} {
		w.Env = []string{"PATH=" + w.Path("bin") + ":" + os.Getenv("PATH"), variable + "=" + w.Path("login.json")}
		typeIn(w, "validate app --plain-http "+flag).Omits(login)
		fileHolds(w, "app/seen", "%REGISTRY%", login)
		kubetest.Omits(t, w.Read("app/seen"), "other.test")
		if _, err := os.Stat(w.Read("app/dir")); err == nil {
			t.Error("the copy of the login was left behind")
		}
	}
}

func TestAnIndexCarriesSkipPlatformValues(t *testing.T) {
	w := world.New(t)
	w.Write("app/chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	w.Write("app/chart/templates/cm.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {shown: {{ .Values.b | default "chart" }}}}`)
	typeIn(w, "init app --chart app/chart --namespace %ID% --description Text")
	const annotations, skip = "annotations:\n", "    kubepkg.dev/skip-platform-values: 'true'\n"
	const index = "repo index dist -o site/index.yaml --sign-key release.key"
	editFile(w, "app/recipe.yaml", annotations, annotations+skip)
	storeValues(w, "Secret", "platform", "{b: platform}")
	typeIn(w, "build app"+toRegistry, index).Omits("warning")
	const trusted = " --public-key release.pub --plain-http"
	typeIn(w, "install app -y --values-secret %ID%/platform --repo %SITE%/index.yaml"+trusted)
	w.ConfigMap("app").Has("chart", "data", "shown")

	// A bundle of a directory makes an index of its own.
	typeIn(w, "bundle create app -o all.tar --repo dist --allow-unsigned --plain-http",
		"bundle import all.tar --mirror oci://%REGISTRY%/m --plain-http --site inside --allow-unsigned")
	fileHolds(w, "inside/"+got(os.ReadDir(w.Path("inside")))[0].Name()+"/index.yaml", "skipPlatformValues: true")

	editFile(w, "app/recipe.yaml", skip, "")
	typeIn(w, "build app"+toRegistry, index+" --merge site/index.yaml").StderrHas("is already published", "raise spec.build")
	fileHolds(w, "site/index.yaml", "skipPlatformValues: true")
	editFile(w, "app/recipe.yaml", "build: 1", "build: 2")
	typeIn(w, "build app"+toRegistry, index, "upgrade app -y --repo %SITE%/index.yaml"+trusted)
	w.ConfigMap("app").Has("platform", "data", "shown")
}

func TestUpstreamsOwnChartIsAdoptedWithoutARestart(t *testing.T) {
	w := world.New(t)
	got(w.Repo.PushChart(t.Context(), "up", packedChart(w, "app", map[string]string{"templates/d.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app, helm.sh/chart: "{{ .Chart.Name }}-{{ .Chart.Version }}"}}
    spec: {containers: [{name: app, image: "%REGISTRY%/app:1"}]}
`})))
	w.Tool("helm", "install", "app", "oci://%REGISTRY%/up/app", "--version", "1.0.0", "--plain-http", "-n", "%ID%", "--create-namespace")
	const adopt = "adopt app --allow-unsigned --plain-http --repo "
	typeIn(w, "init app --chart oci://%REGISTRY%/up/app@1.0.0 --namespace %ID% --no-images --plain-http", "build app -o rebuilt"+toRegistry)
	typeIn(w, adopt+"rebuilt --diff").StdoutHas("app-1.0.0-1", "restarts")

	w.Write("app/recipe.yaml", `kind: Recipe
metadata: {name: app}
spec:
  version: 1.0.0
  package:
    variants:
    - name: default
      components:
      - {name: app, chart: {repository: "oci://%REGISTRY%/up", name: app, version: 1.0.0}, install: {namespace: "%ID%"}}
`)
	typeIn(w, "build app -o original"+toRegistry, adopt+"original --yes")
	w.Object("apps/v1 Deployment", "app").Has("1", "metadata", "generation")
}
