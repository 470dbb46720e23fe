//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const (
	helmSite = "%SITE%/helm"
	ociSite  = "oci://%REGISTRY%/charts"
)

func packed(w *world.World, name, version string, c fixture.Component) []byte {
	w.T.Helper()
	tgz, err := w.Repo.Pack(name, version, c)
	w.Must(err)
	return tgz
}

// publishCharts puts versions of a chart into the Helm repository and the registry.
func publishCharts(w *world.World, name string, c fixture.Component, versions ...string) {
	w.T.Helper()
	for _, version := range versions {
		tgz := packed(w, name, version, c)
		_, err := w.Repo.ServeCharts("helm", tgz)
		w.Must(err)
		_, err = w.Repo.PushChart(w.T.Context(), "charts", tgz)
		w.Must(err)
	}
}

// republish gives a version other content in the Helm repository.
func republish(w *world.World, name, version string, c fixture.Component) {
	_, err := w.Repo.ServeCharts("helm", packed(w, name, version, c))
	w.Must(err)
}

func writeArchive(w *world.World, file string, tgz []byte) string {
	w.T.Helper()
	w.Must(os.WriteFile(w.Path(file), tgz, 0o600))
	return file
}

// chartFolder makes a chart's folder with the usual ConfigMap. more is added to its Chart.yaml.
func chartFolder(w *world.World, dir, version, more string) {
	name := dir[strings.LastIndex(dir, "/")+1:]
	w.Write(dir+"/Chart.yaml", fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\nappVersion: %[2]s\n%s", name, version, more))
	w.Write(dir+"/templates/configmap.yaml", fixture.ConfigMap)
}

// line splits a command at its spaces, and has it work in the World's namespace without asking.
func line(command string) []string {
	return append(strings.Fields(command), "--namespace", "%ID%", "--yes")
}

func storedCharts(w *world.World) int {
	w.T.Helper()
	list, err := w.Kube.Typed.CoreV1().Secrets(api.SystemNamespace).List(w.T.Context(), metav1.ListOptions{LabelSelector: "kubepkg.dev/chart," + release.LabelGroup + "=" + w.Group})
	w.Must(err)
	return len(list.Items)
}

func runsVersion(w *world.World, name, version string) {
	w.T.Helper()
	w.ConfigMap(name).Has(version, "data", "version")
}
