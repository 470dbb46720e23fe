package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func roleOver(resource string) string {
	return "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: " + resource + "}, rules: [{apiGroups: [''], resources: [" + resource + "], verbs: [get]}]}\n"
}

func TestARecipeFollowsItsUpstreamAndKeepsItsComments(t *testing.T) {
	w := withoutCluster(t)
	for version, more := range map[string]string{"1.0.0": roleOver("pods"), "1.2.0": roleOver("secrets") + "---\n" + fixture.CRD("tool.test", "Widget")} {
		pushImage(w, "%REGISTRY%/tool:"+version, randomImage(w, 64))
		pushImage(w, "%REGISTRY%/agent:v"+version, randomImage(w, 64))
		w.Write("site/acme/tool/releases/download/v"+version+"/all.yaml", podOf("%REGISTRY%/tool:"+version)+more)
	}
	w.Write("site/acme/tool.git/info/refs", "001e# service=git-upload-pack\n0000003f1 refs/tags/v1.0.0\n003f2 refs/tags/v1.2.0\n003f2 refs/tags/v1.2.0^{}\n003f3 refs/tags/v2.0.0-rc.1\n003f4 refs/tags/chart-9.0.0\n0000")
	typeIn(w, "init recipe --manifest %SITE%/acme/tool/releases/download/v1.0.0/all.yaml --version 1.0.0 --name tool --plain-http",
		"images recipe --write --keep %REGISTRY%/agent:v1.0.0 --plain-http")
	editFile(w, "recipe/recipe.yaml", "  version: 1.0.0\n  build: 1", "  # Follow upstream.\n  version: 1.0.0 # the tag\n  build: 4")
	editFile(w, "recipe/recipe.yaml", "    images:", "    crds:\n    - made.tool.test # made at run time\n    images:")
	before := w.Read("recipe/recipe.yaml")
	typeIn(w, "outdated recipe -o json").StdoutHas(`"newest": "1.2.0"`, `"outdated": true`)
	isRefused(w, "bump recipe --to 1.1.0 --plain-http", "v1.1.0/all.yaml")
	if w.Read("recipe/recipe.yaml") != before {
		t.Error("a bump that failed has changed the recipe")
	}

	typeIn(w, "bump recipe --plain-http").StdoutHas("+ permission get on secrets", "- permission get on pods", "+ CRD widgets.tool.test")
	fileHolds(w, "recipe/recipe.yaml", "# Follow upstream.", "version: 1.2.0 # the tag", "build: 1", "made.tool.test # made at run time", "agent:v1.2.0@", "tool:1.2.0@")
	kubetest.Omits(t, w.Read("recipe/recipe.yaml"), "1.0.0", "pods")
	typeIn(w, "validate recipe --strict", "outdated recipe --exit-code", "bump recipe").StdoutHas("at 1.2.0 already")

	editFile(w, "recipe/recipe.yaml", "widgets.tool.test", "other.tool.test")
	typeIn(w, "validate recipe").StderrHas("crds does not list", "1.3 fails")
	isRefused(w, "validate recipe --strict", "1 warning")

	annotate(w, "kubepkg.dev/upgradeFrom", ">=1")
	typeIn(w, "validate recipe").StderrHas("did you mean kubepkg.dev/upgrade-from?")
	annotate(w, api.AnnotationUpgradeFrom, "banana")
	isRefused(w, "build recipe", "not a version constraint")

	w.Write("local/all.yaml", kubetest.ConfigMap("a", "a: b"))
	typeIn(w, "init own --manifest local --version 1.0.0", "outdated own").StdoutHas("unknown")
	isRefused(w, "bump own --to 2.0.0", "no source names the version")
}

func TestValidateTriesAPackageOnTheCluster(t *testing.T) {
	w := world.New(t)
	const service = "{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {ports: [{port: {{ .Values.port }}}]}}"
	chart := fixture.Component{Files: map[string]string{"templates/configmap.yaml": fixture.ConfigMap, "templates/service.yaml": service}}
	publishCharts(w, "app", chart, "1.0.0", "2.0.0")
	w.Write("values.yaml", "port: 80")
	typeIn(w, "init recipe --chart %SITE%/helm/app@1.0.0 --namespace %ID%", "build recipe"+toRegistry, "repo index dist -o old/index.yaml --sign-key release.key", "bump recipe")
	const validate = "validate recipe --install --values values.yaml --plain-http"
	isRefused(w, validate, "--yes")
	tryIn(w, "validate recipe --upgrade-from old/index.yaml").Exits(2)
	typeIn(w, validate+" --yes --upgrade-from old/index.yaml --public-key release.pub").StdoutHas("app 2.0.0 build 1 was installed, upgraded from 1.0.0 build 1 and removed")
	w.Write("values.yaml", "port: 0")
	isRefused(w, validate+" --yes", "failed its trial")
	typeIn(w, "list -o json").StdoutHas("[]")

	typeIn(w, "install app --repo old/index.yaml --public-key release.pub --set port=80 --plain-http --yes")
	isRefused(w, validate+" --yes", "app is installed on this cluster")
	w.ConfigMap("app").Has("1.0.0", "data", "version")
}

func TestADistributionThatIsOneTree(t *testing.T) {
	w := withoutCluster(t)
	w.Write("tree/lib/helpers.tpl", `{{ define "image" }}{{ required "a registry" .Values.registry }}/app:1{{ end }}`)
	w.Write("tree/app/Chart.yaml", "{apiVersion: v2, name: app, version: 0.0.0}")
	w.Write("tree/app/templates/pod.yaml", podOf(`{{ include "image" . }}`))
	w.Must(os.Symlink("../../lib/helpers.tpl", w.Path("tree/app/templates/_helpers.tpl")))
	w.Must(os.Symlink("lib", w.Path("tree/also")))
	const push = "push tree oci://%REGISTRY%/tree --plain-http"
	isRefused(w, push, "--follow-links")
	for target, says := range map[string]string{"..": "no end", "../../release.key": "nothing inside the tree", "missing": "nothing inside the tree"} {
		w.Must(os.Symlink(target, w.Path("tree/lib/odd")))
		isRefused(w, push+" --follow-links", "odd", says)
		w.Must(os.Remove(w.Path("tree/lib/odd")))
	}
	tree := strings.TrimSpace(typeIn(w, push+" --follow-links").Stdout)
	for _, name := range []string{"one", "two"} {
		variant := func(of string) string {
			return "{name: " + of + ", components: [{name: " + name + "-" + of + ", path: app, install: {namespace: apps}}]}"
		}
		w.Write("sources/"+name+".yaml", "{apiVersion: %GROUP%/v1, kind: PackageSource, metadata: {name: "+name+"}, spec: {"+
			"sourceRef: {kind: GitRepository, namespace: flux-system, name: distro, path: /}, variants: ["+variant("small")+", "+variant("large")+"]}}")
	}
	typeIn(w, "repo index sources -o site/index.yaml --sign-key release.key --version 1.4.0 --plain-http --tree "+tree)
	pushImage(w, "%REGISTRY%/app:1", randomImage(w, 64))
	w.Write("platform.yaml", "registry: '%REGISTRY%'")
	const bundle = "bundle create one two -o all.tar --repo site/index.yaml --public-key release.pub --plain-http --values platform.yaml --variant small"
	tryIn(w, bundle+" --variant three=large").Exits(2).StderrHas("not named")
	typeIn(w, bundle+" --variant two=large").StdoutHas("2 packages", "1 image")
	kubetest.Says(t, w.Read("all.tar"), `"value": "small"`, `"value": "large"`, `"version": "1.4.0"`)
}

func TestTheCommandsOfTheOlderKubepkg(t *testing.T) {
	w := withoutCluster(t)
	w.Write("up/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\nkeywords: []\nengine: gotpl\n")
	w.Write("up/templates/a.yaml", kubetest.ConfigMap("a", "a: b"))
	typeIn(w, "init recipe --chart up")
	w.Write("work/tree/old/Chart.yaml", "")
	w.Write("work/notes.txt", "mine")
	isRefused(w, "build recipe --work-dir work", "is not emptied")
	w.Must(os.RemoveAll(w.Path("work/tree/old")))
	typeIn(w, "build recipe --work-dir work")
	w.Write("work/tree/old/Chart.yaml", "")
	typeIn(w, "build recipe --work-dir work").StdoutHas("nothing is published")
	files := got(artifact.ReadFiles(os.DirFS(w.Path("work"))))
	kubetest.Says(t, strings.Join(files.Names(), " "), "notes.txt tree/app/Chart.yaml tree/app/templates/a.yaml")
	kubetest.Omits(t, strings.Join(files.Names(), " "), "tree/old")

	theirs := files.Under("tree/app")
	theirs["Chart.yaml"] = []byte("apiVersion: v2\nengine: gotpl\nkeywords: []\nname: app\nversion: 1.0.0-1\n")
	archive := got(artifact.Pack(theirs, "app"))
	got(w.Repo.PushChart(t.Context(), "built/app", archive.Data))
	typeIn(w, "build recipe"+toRegistry).StderrHas("Already published")
	fileHolds(w, "dist/app-1.0.0-1.yaml", artifact.Digest(archive.Data))

	typeIn(w, "render app --repo dist --allow-unsigned --insecure --secret-ref login --cert-secret-ref ca --provider aws").
		StdoutHas("kind: HelmRelease", "insecure: true", "name: login", "name: ca", "provider: aws", "helm.sh/resource-policy: keep", "timeout: 10m")
	typeIn(w, "render app --repo dist --allow-unsigned --format argo").StderrHas("--prune")
	typeIn(w, "render app --repo dist --allow-unsigned --format argo --prune").StdoutHas("prune: true").Omits("will not delete")
	typeIn(w, "bundle create app --repo dist --allow-unsigned --plain-http -o app.tar",
		"bundle import app.tar --allow-unsigned --plain-http --mirror oci://%REGISTRY%/m --work-dir work").StderrHas("not needed")

	typeIn(w, "trust root new --root-key release.pub --index-key release.pub -o root.yaml", "trust sign root.yaml --key release.key")
	typeIn(w, "trust root next root.yaml").StderrHas("still holds root 1", "sign root/2.yaml")
	typeIn(w, "trust sign root.yaml --key release.key").StderrHas("the newer root 2")
}

func TestAMembersKubeconfigGoesToTheNamespaceThatIsNamed(t *testing.T) {
	w := world.New(t)
	w.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: %ID%}}")
	w.Write("member.yaml", "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {server: 'https://member.test'}}], users: [{name: u, user: {token: t}}]}")
	typeIn(w, "cluster add edge --kubeconfig member.yaml --namespace %ID%")
	secret := w.Object("v1 Secret", "cluster.edge.%GROUP%")
	w.Object("Cluster", "edge").Has(w.ID, "spec", "kubeconfigSecretRef", "namespace")
	secret.UID()
	typeIn(w, "cluster remove edge")
	secret.IsAbsent()
}
