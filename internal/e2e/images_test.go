//go:build unix

package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const imagesChart = `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      containers: [{name: app, image: "{{ .Values.image }}"}]
{{- with .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: "pre-upgrade,pre-rollback"}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "{{ . }}"}]}}}
{{- end }}
`

// running is a package whose Deployment runs an image, and that pins the others.
func running(name, version, image string, pinned ...string) fixture.Package {
	pkg := withImages(name, version, pinned...)
	pkg.RollbackSafe, pkg.Components = true, []fixture.Component{{Values: "image: " + image, Files: map[string]string{"templates/app.yaml": imagesChart}}}
	return pkg
}

func tryIn(w *world.World, line string) world.Result {
	w.T.Helper()
	return w.Run(strings.Fields(line)...)
}

var imagePath = []string{"spec", "template", "spec", "containers", "0", "image"}

func TestImagesAreRewrittenToTheMirror(t *testing.T) {
	w, mirror := world.New(t), newInnerRegistry(t)
	digests := map[string]string{}
	publish := func(version string) {
		image := "%REGISTRY%/app:" + version
		digests[version] = pushImage(w, image, randomImage(w, 10))
		w.Offer(running("app", version, image, image+"@"+digests[version]))
	}
	carry := func(version string) {
		typeIn(w, "bundle create app@"+version+" -o app.tar"+fromSite)
		typeIn(w, "bundle import app.tar"+releaseKey+mirror.flags())
	}
	inMirror := func(version string) string {
		return mirror.place(w, "%REGISTRY%/app").String() + ":" + version + "@" + digests[version]
	}
	deployment, hook := w.Object("apps/v1 Deployment", "app"), w.Object("batch/v1 Job", "migrate")
	publish("1.0.0")
	w.OK("install", "app", "--set", "hook=%REGISTRY%/app:1.0.0", "--yes")
	w.Fails("upgrade", "--rewrite-images", "--yes").StderrHas("the cluster has no mirror")

	carry("1.0.0")
	publish("1.0.1")
	carry("1.0.1")
	publish("1.0.2")
	rewrite := "upgrade --yes --rewrite-images --image-pull-secret kubepkg-system/%ID%" + mirror.flags()
	tryIn(w, rewrite).Exits(1).StderrHas("the image pull Secret kubepkg-system/%ID% does not exist")
	login := func(host string) {
		w.Apply(`{apiVersion: v1, kind: Secret, metadata: {namespace: kubepkg-system, name: %ID%}, type: kubernetes.io/dockerconfigjson,
  stringData: {.dockerconfigjson: '{"auths":{"` + host + `":{}}}'}}`)
	}
	login("one.test")
	typeIn(w, rewrite).StdoutHas("1.0.2 is not taken: it is not in the mirror", "set the cluster's rewrite-images to true").Omits("the mirror lacks")
	deployment.Has(inMirror("1.0.1"), imagePath...)
	deployment.Has(w.ID, "spec", "template", "spec", "imagePullSecrets", "0", "name")
	hook.Has(mirror.place(w, "%REGISTRY%/app").String()+":1.0.0", imagePath...)
	copied := w.Object("v1 Secret", w.ID)
	before := copied.Field("data", ".dockerconfigjson")

	plain := " --plain-http-registry " + fixture.Host(mirror.Server)
	login("two.test")
	typeIn(w, "upgrade --yes"+plain).StdoutHas("Nothing to do")
	kubetest.Omits(t, copied.Field("data", ".dockerconfigjson"), before)
	w.OK("drift", "--exit-code")
	typeIn(w, "list --outdated"+plain).StdoutHas("not in the mirror")
	typeIn(w, "plan app --set hook=other.test/tool:1"+plain).StderrHas("the mirror lacks " + fixture.Host(mirror.Server) + "/m/other.test/tool:1")
	tryIn(w, "install app@1.0.2 --yes"+plain).Exits(1).StderrHas("import a bundle that holds it")

	// Revision 1 is from before the mirror.
	w.OK("rollback", "app", "--to", "1", "--yes")
	deployment.Has(inMirror("1.0.0"), imagePath...)
	hook.Has(inMirror("1.0.0"), imagePath...)
	w.OK("drift", "--exit-code")

	operator := runOperator(w, "--plain-http-registry", fixture.Host(mirror.Server))
	typeIn(w, "upgrade app --yes"+plain)
	reaches(w, "app", "1.0.1")
	w.Object("Package", "app").Await(api.ReasonNotInMirror, "status", "conditions", api.ConditionHeldBack, "reason")
	login("one.test")
	copied.Await(before, "data", ".dockerconfigjson")
	stopOperator(operator)

	typeIn(w, "upgrade --yes --rewrite-images=false --image-pull-secret="+plain)
	deployment.Has(w.Expand("%REGISTRY%/app:1.0.1"), imagePath...)
}

func TestAPrePullComesBeforeAnyChange(t *testing.T) {
	w := world.New(t)
	shop := func(version, image string) fixture.Package {
		pkg := running("shop", version, image)
		pkg.Requires = []string{"db " + version}
		return pkg
	}
	pullers := func() int {
		return len(got(w.Kube.Typed.CoreV1().Pods(w.ID).List(t.Context(), metav1.ListOptions{LabelSelector: api.LabelPrePull})).Items)
	}
	w.Offer(fixture.Package{Name: "db"}, shop("1.0.0", "example.test/shop:1"))
	w.OK("install", "shop", "--yes")
	w.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: large}, spec: {limits: [{type: Container, min: {memory: 64Mi}, default: {memory: 64Mi}}]}}`)
	w.Publish(fixture.Package{Name: "db", Version: "1.0.1"}, shop("1.0.1", "example.test/unpullable:1"))
	w.Fails("upgrade", "shop", "--pre-pull", "--yes").StdoutHas("pulls first").StderrHas("the node node cannot pull example.test/unpullable:1", "--pre-pull=false")
	runs(w, "db 1.0.0", "shop 1.0.0")
	w.Object("PackageSource", "shop").Has("1.0.0", "spec", "version")
	kubetest.Is(t, pullers(), "0")

	w.OK("install", "shop@1.0.1", "--pre-pull", "--set", "image=example.test/shop:2", "--yes").StderrHas("shop: its images are pulled")
	w.Object("Package", "shop").Has("true", "spec", "upgrade", "prePull")

	runOperator(w)
	w.Fails("install", "shop", "--unset", "image", "--yes").StderrHas("cannot pull example.test/unpullable:1")
	becomes(w, "shop", api.ReasonPrePullFailed)
	hasHistory(w, "shop", "1.0.1 Applied", "1.0.0 Superseded")
	w.OK("install", "shop", "--pre-pull=false", "--set", "image=example.test/shop:3", "--yes").Omits("pulling")
	w.Object("Package", "shop").Lacks("spec", "upgrade")
}

// standInTrivy notes its arguments, and finds what is in the file named after the image's repository.
const standInTrivy = `#!/bin/sh
echo "$TRIVY_CACHE_BACKEND $*" >> calls
for image; do :; done
name=${image##*/}
cat "${name%%[:@]*}.json"
`

func TestScan(t *testing.T) {
	w := world.New(t)
	pin := func(repository string) string {
		return "%REGISTRY%/" + repository + ":1@sha256:" + strings.Repeat("a", 64)
	}
	app := withImages("app", "1.0.0", pin("web"), pin("base"))
	app.Requires = []string{"db", "plain"}
	w.Offer(app, withImages("db", "1.0.0", pin("base")), fixture.Package{Name: "plain"}, withImages("lost", "1.0.0", pin("lost")))
	w.Must(os.Chmod(w.Path(w.Write("trivy", standInTrivy)), 0o700))
	w.Write("web.json", `{"Results": [{"Vulnerabilities": [{"VulnerabilityID": "A", "Severity": "HIGH"}, {"VulnerabilityID": "B", "Severity": "UNKNOWN"}]},
  {"Vulnerabilities": [{"VulnerabilityID": "A", "Severity": "HIGH"}]}]}`)
	w.Write("base.json", `{"SchemaVersion": 2}`)
	words := func(result world.Result) string { return strings.Join(strings.Fields(result.Stdout), " ") }

	kubetest.Says(t, words(typeIn(w, "scan app --trivy ./trivy --fail-on critical --trivy-arg=--offline-scan")),
		"PACKAGE IMAGE CRITICAL HIGH MEDIUM LOW UNKNOWN", "/web:1 0 1 0 0 1", "pin no images: plain")
	kubetest.Is(t, strings.Count(w.Read("calls"), "memory image --quiet --format json --scanners vuln --offline-scan "), "2")
	tryIn(w, "scan app --trivy ./trivy --fail-on High --mirror oci://%REGISTRY%/m").Exits(1).StdoutHas("%REGISTRY%/m/").StderrHas("HIGH or worse were found in 1 image")
	tryIn(w, "scan lost db --trivy ./trivy").Exits(1).StdoutHas("?").StderrHas("was not scanned", "lost.json")
	tryIn(w, "scan app --trivy ./none").Exits(1).StderrHas("cannot run Trivy")
	tryIn(w, "scan app --fail-on unknown").Exits(2)

	w.OK("install", "db", "--yes")
	kubetest.Says(t, words(typeIn(w, "scan --cluster --trivy ./trivy -o json")), `"package": "db"`, `"CRITICAL": 0`, `"unpinned": []`)
}

func TestABundleOfSomePlatformsKeepsItsDigests(t *testing.T) {
	w, mirror := world.Offline(t), newInnerRegistry(t)
	t.Parallel()
	amd64, arm64 := randomImage(w, 100), randomImage(w, 100)
	digest := pushImage(w, "%REGISTRY%/app:1", mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: amd64, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}}},
		mutate.IndexAddendum{Add: arm64, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}}))
	pushImage(w, "%REGISTRY%/app:"+strings.Replace(digest, ":", "-", 1)+".sig", randomImage(w, 10))
	pushImage(w, "%REGISTRY%/tool:1", randomImage(w, 10))
	w.Publish(running("app", "1.0.0", "%REGISTRY%/app:1", "%REGISTRY%/app:1@"+digest))
	create := func(flags string) world.Result { return tryIn(w, "bundle create app -o app.tar "+flags+fromSite) }

	create("--platform amd64").Exits(2).StderrHas("linux/amd64")
	create("--platform linux/s390x").Exits(1).StderrHas("it is not built for linux/s390x")
	create("--values other:" + w.Write("hook.yaml", "hook: %REGISTRY%/tool:1")).Exits(1).StderrHas("matches no chart in the bundle")
	create("--no-referrers --values hook.yaml").Exits(0)
	w.OK("bundle", "inspect", "app.tar").StdoutHas("%REGISTRY%/tool:1").Omits("referrer")

	create("--platform linux/arm64/v8").Exits(0)
	w.OK("bundle", "inspect", "app.tar").StdoutHas("only the layers for linux/arm64/v8", "1 referrer")
	typeIn(w, "bundle import app.tar"+releaseKey+mirror.flags())
	kubetest.Omits(t, mirror.written(), layerOf(amd64))
	pulled := got(remote.Image(got(name.NewDigest(mirror.place(w, "%REGISTRY%/app").String()+"@"+digest)), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"})))
	w.Must(validate.Image(pulled))

	// This registry wants the layers of each manifest, and the manifests of each index.
	strict := fixture.NewRegistry()
	defer strict.Close()
	fixture.Intercept(strict, func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/manifests/"+artifact.Digest(got(amd64.RawManifest()))) {
			refuseRequest(out, http.StatusBadRequest, "MANIFEST_BLOB_UNKNOWN", "blob unknown to registry")
			return
		}
		next.ServeHTTP(out, r)
	})
	tryIn(w, "bundle import app.tar --plain-http --mirror oci://"+fixture.Host(strict)+releaseKey).Exits(1).StderrHas("make the bundle without --platform")
}

func TestARequestedRollbackIsRewrittenAfterAnAutomaticOne(t *testing.T) {
	w := world.New(t)
	const helper = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: helper}, spec: {schedule: "0 0 1 1 *", suspend: true, jobTemplate: {spec: {template: {spec: {
  restartPolicy: Never, containers: [{name: main, image: "%REGISTRY%/app:1", args: [--helper-image, "%REGISTRY%/tool:1"]}]}}}}}}`
	pushImage(w, "%REGISTRY%/app:1", randomImage(w, 64))
	w.Offer(fixture.Package{Name: "app", RollbackSafe: true, Components: []fixture.Component{{Workload: true, Files: map[string]string{"templates/helper.yaml": helper}}}})
	typeIn(w, "install app --yes", "bundle create app --pinned-only -o app.tar", "bundle import app.tar --public-key release.pub --plain-http --mirror oci://%REGISTRY%/m")
	tryIn(w, "bundle create app -o app.tar --since app.tar").Exits(2).StderrHas("would overwrite")
	isRefused(w, "install app --mirror oci://%REGISTRY%/m --rewrite-images --set fail=true --timeout 4s --yes", "rolled back")
	container := func() string {
		return w.Object("batch/v1 CronJob", "helper").Field("spec", "jobTemplate", "spec", "template", "spec", "containers", "0")
	}
	kubetest.Omits(t, container(), "/m/")
	typeIn(w, "rollback app --to 1")
	if strings.Count(container(), "/m/") != 2 {
		t.Errorf("not both images are in the mirror: %s", container())
	}
}
