package containers

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const pulledDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: app, image: "{{ .Values.image }}", imagePullPolicy: Always}]
`

// release publishes a version whose image, with a layer of its own, exists only in the World's registry. It returns the image's digest.
func release(w *world.World, version string) string {
	image, err := crane.Pull(nodeRegistry+"/pause:1", crane.Insecure)
	w.Must(err)
	layer, err := crane.Layer(map[string][]byte{"version": []byte(version)})
	w.Must(err)
	manifest, err := image.Manifest()
	w.Must(err)
	image, err = mutate.Append(image, mutate.Addendum{Layer: layer, MediaType: manifest.Layers[0].MediaType})
	w.Must(err)
	ref := w.Expand("%REGISTRY%/apps/app:" + version)
	w.Must(crane.Push(image, ref, crane.Insecure))
	digest, err := image.Digest()
	w.Must(err)
	w.Publish(fixture.Package{
		Name: "app", Version: version,
		Components: []fixture.Component{{Values: "image: " + ref, Files: map[string]string{"templates/app.yaml": pulledDeployment}}},
		Edit:       func(spec *api.PackageSourceSpec) { spec.Images = []string{ref + "@" + digest.String()} },
	})
	return digest.String()
}

func TestAirGap(t *testing.T) {
	w := newWorld(t)
	release(w, "1.0.0")
	w.OK(w.FromRepo("bundle", "create", "app", "-o", "one.tar")...).Omits("warning")
	release(w, "1.0.1")
	w.OK(w.FromRepo("bundle", "create", "app", "-o", "two.tar", "--since", "one.tar")...)
	w.Repo.Close()
	w.CacheDir = t.TempDir()

	inside := fixture.NewSite(w.Path("inside"))
	defer inside.Close()
	trust, mirror := "--public-key release.pub --plain-http-registry "+nodeRegistry, " --mirror oci://"+nodeRegistry+"/mirror"
	importBundle := func(file string) {
		w.OK(strings.Fields("bundle import " + file + " --site inside --node-config nodes " + trust + mirror)...)
	}
	runs := func(version string) {
		deployment := w.Object("apps/v1 Deployment", "app")
		deployment.Has(w.Expand("%REGISTRY%/apps/app:"+version), "spec", "template", "spec", "containers", "0", "image")
		deployment.Has("1", "status", "updatedReplicas")
		deployment.Has("1", "status", "readyReplicas")
	}

	importBundle("one.tar")
	w.Must(os.CopyFS(os.Getenv("KUBEPKG_TEST_CERTS_D"), os.DirFS(w.Path("nodes/containerd/certs.d"))))
	repositories, err := os.ReadDir(w.Path("inside"))
	w.Must(err)
	w.OK(strings.Fields("repo add main " + inside.URL + "/" + repositories[0].Name() + "/index.yaml " + trust)...)
	w.OK(strings.Fields("install app --yes" + mirror)...)
	runs("1.0.0")

	importBundle("two.tar")
	w.OK("upgrade", "--yes")
	runs("1.0.1")
}
