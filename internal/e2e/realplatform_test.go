//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// realHelmfile has every real chart, one of them twice, and two passwords.
func realHelmfile(w *world.World) string {
	text := "repositories:\n  - name: real\n    url: " + helmSite + "\nreleases:\n"
	add := func(name string, c realChart, values string, needs ...string) {
		text += fmt.Sprintf("  - name: %s\n    namespace: %[1]s\n    chart: real/%s\n    version: %s\n", name, c.name, c.at(2))
		if values != "" {
			text += "    values:\n      - " + w.Write("values/"+name+".yaml", values) + "\n"
		}
		for _, need := range needs {
			text += fmt.Sprintf("    needs:\n      - %s/%[1]s\n", need)
		}
	}
	for _, c := range realCharts {
		switch publishRealChart(w, c); {
		case c.name == "external-dns":
			add(c.name, c, "env: [{name: API_TOKEN, value: token-hunter2}]\nsecretConfiguration: {enabled: true, mountPath: /s, data: {config: config-hunter2}}")
		case c.name == "kube-state-metrics":
			add(c.name, c, "")
			add("more-metrics", c, "replicas: 2")
		case len(c.requires) > 0:
			add(c.name, c, c.values, "cert-manager-crds")
		default:
			add(c.name, c, c.values)
		}
	}
	return text
}

// TestARealPlatformMovesIn gives one cluster to each importer, and a second one to the folder that it has written.
func TestARealPlatformMovesIn(t *testing.T) {
	if !*everyOrigin {
		t.Skip("skipped: `make real-charts` runs it")
	}
	world.Data(t, "charts")
	for _, importer := range []string{"cluster", "helmfile"} {
		t.Run(importer, func(t *testing.T) {
			w := world.On(t, cluster.New(t, cluster.Options{}))
			withSops(w)
			withPrograms(w, "helmfile", "sops")
			w.Write("helmfile.yaml", realHelmfile(w))
			w.Tool("helmfile", "sync", "--concurrency", "2")
			samePods := notRestarted(w, "--all-namespaces")

			w.OK("import", importer, "-o", "plain").Omits("Look into")
			w.OK("import", importer, "-o", "platform", "--sops")
			kubetest.Omits(t, textOf(w, "plain")+textOf(w, "platform"), "hunter2")
			ours, theirs := strings.Count(w.Read("platform/kubepkg.yaml"), "\n"), strings.Count(w.Read("helmfile.yaml"), "\n")
			if t.Logf("%d lines for the helmfile's %d", ours, theirs); ours > theirs {
				t.Errorf("the file is longer than the helmfile:\n%s", w.Read("platform/kubepkg.yaml"))
			}
			w.OK("diff", "-f", "plain", "--adopt").Omits("restarts", "hunter2")
			w.OK("apply", "-f", "platform", "--adopt", "--yes").Omits("restarts", "hunter2")
			w.OK("diff", "-f", "platform", "--exit-code")
			samePods()

			second := world.On(t, cluster.New(t, cluster.Options{}))
			second.Env = w.Env
			second.OK("apply", "-f", w.Path("platform"), "--locked", "--yes")
			sameAsHelm(t, "the objects of the second cluster", installedObjects(w), installedObjects(second))
		})
	}
}
