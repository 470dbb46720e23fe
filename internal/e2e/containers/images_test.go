package containers

import (
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/operator/deploy"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// inside is a cluster that has only the node's registry, and no file for any other.
type inside struct {
	*world.World
	site *httptest.Server
	// digests are the images', by version.
	digests map[string]string
}

const mirrorPath = "/rewritten"

// crossGap bundles some versions of app, and then takes their registry away.
func crossGap(t *testing.T, versions ...string) *inside {
	w := &inside{World: newWorld(t), digests: map[string]string{}}
	for _, version := range versions {
		w.digests[version] = release(w.World, version)
		w.OK(w.FromRepo("bundle", "create", "app", "-o", version+".tar")...)
	}
	w.Repo.Close()
	w.CacheDir, w.site = t.TempDir(), fixture.NewSite(w.Path("inside"))
	t.Cleanup(w.site.Close)
	w.importBundle(versions[0])
	repositories, err := os.ReadDir(w.Path("inside"))
	w.Must(err)
	w.OK("repo", "add", "main", w.site.URL+"/"+repositories[0].Name()+"/index.yaml", "--public-key", "release.pub", "--plain-http-registry", nodeRegistry)
	return w
}

func (w *inside) importBundle(version string) {
	w.OK("bundle", "import", version+".tar", "--site", "inside", "--public-key", "release.pub", "--plain-http", "--mirror", "oci://"+nodeRegistry+mirrorPath)
}

func (w *inside) image(version string) string {
	return nodeRegistry + mirrorPath + "/" + artifact.MirrorPath(w.Expand("%REGISTRY%/apps/app")) + ":" + version + "@" + w.digests[version]
}

// runs waits until the package's only pod runs a version from the mirror, and returns that pod's name.
func (w *inside) runs(version string) (name string) {
	w.T.Helper()
	w.Eventually("one pod that runs "+w.image(version), func() bool {
		all := pods(w.World, w.ID, "app=app")
		if len(all) != 1 || len(all[0].Status.ContainerStatuses) == 0 {
			return false
		}
		name = all[0].Name
		return all[0].Spec.Containers[0].Image == w.image(version) && all[0].Status.ContainerStatuses[0].State.Running != nil
	})
	return name
}

func TestAnAirGapWithNoFileOnTheNode(t *testing.T) {
	w := crossGap(t, "1.0.0", "1.0.1")
	w.OK("install", "app", "--yes", "--rewrite-images", "--mirror", "oci://"+nodeRegistry+mirrorPath).Omits("warning")
	w.runs("1.0.0")
	w.importBundle("1.0.1")
	w.OK("upgrade", "--pre-pull", "--yes").StderrHas("its images are pulled")
	before := w.runs("1.0.1")

	w.Fails("install", "app", "--set", "image=%REGISTRY%/apps/app:missing", "--yes").StderrHas("the mirror lacks", "cannot pull", "apps/app:missing")
	kubetest.Is(t, w.runs("1.0.1"), before)
	kubetest.Is(t, w.Object("Package", "app").Field("status", "currentRevision"), "2")
	w.Eventually("the pods that pulled to go", func() bool { return len(pods(w.World, w.ID, api.LabelPrePull)) == 0 })
}

func TestThePolicyIsEnforcedAcrossARenewal(t *testing.T) {
	w := crossGap(t, "1.0.0")
	pushOperator(w.World)
	w.OK("operator", "install", "--image", nodeRegistry+"/kubepkg:test", "--set", "imagePolicy=enforce,rewriteImages=true,mirror=oci://"+nodeRegistry+mirrorPath)
	w.OK("install", "app", "--yes")
	w.runs("1.0.0")
	create := func(name, image string, dryRun ...string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: w.Expand(image)}}}}
		_, err := w.Kube.Typed.CoreV1().Pods(w.ID).Create(t.Context(), pod, metav1.CreateOptions{DryRun: dryRun})
		return err
	}
	const upstream = "%REGISTRY%/apps/app:1.0.0"
	kubetest.Says(t, create("unpinned", nodeRegistry+"/pause:1"), "no package pins the image")
	w.Must(create("operand", upstream))
	w.Object("v1 Pod", "operand").Await("Running", "status", "phase")
	w.Object("v1 Pod", "operand").Has(w.image("1.0.0"), "spec", "containers", "0", "image")

	release := (&deploy.Deployer{Store: w.Store}).Ref()
	w.Object("v1 Secret", release.String()+"-webhook-tls").Patch(`{"stringData":{"tls.crt":"expired"}}`)
	w.Eventually("both replicas to serve a new certificate", func() bool {
		w.Must(create("during", upstream, metav1.DryRunAll))
		logs := w.Tool("kubectl", "logs", "-n", release.Namespace, "-l", "app.kubernetes.io/instance="+release.Name, "--tail", "-1").Stdout
		return strings.Count(logs, "serving a certificate") == 4
	})
	w.Must(create("after", upstream, metav1.DryRunAll))
	kubetest.Says(t, create("unpinned", nodeRegistry+"/pause:1"), "no package pins the image")

	// With no replica left to answer, new ones still start.
	w.Tool("kubectl", "delete", "pods", "-n", release.Namespace, "-l", "app.kubernetes.io/instance="+release.Name)
	w.Eventually("the webhook to be back", func() bool { return create("back", upstream, metav1.DryRunAll) == nil })
	w.OK("operator", "uninstall")
	w.Must(create("free", nodeRegistry+"/pause:1", metav1.DryRunAll))
}
