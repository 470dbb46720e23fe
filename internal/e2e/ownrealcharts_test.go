//go:build unix

package e2e

import (
	"flag"
	"os"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

var everyOrigin = flag.Bool("charts", false, "install every real chart from every kind of origin")

// TestRealChartsFromEveryOrigin gives one cluster to the helm command, and one to each kind of origin.
func TestRealChartsFromEveryOrigin(t *testing.T) {
	if !*everyOrigin {
		t.Skip("skipped: `make real-charts` runs it")
	}
	world.Data(t, "charts")
	theirs := world.On(t, cluster.New(t, cluster.Options{}))
	var wanted []map[string]map[string]any
	for edition := 1; edition <= 2; edition++ {
		helmInstalls(theirs, edition)
		wanted = append(wanted, installedObjects(theirs))
	}
	for origin, requestFor := range map[string]func(c realChart, version string) string{
		"a Helm repository": func(c realChart, version string) string { return helmSite + "/" + c.name + "@" + version },
		"a registry":        func(c realChart, version string) string { return ociSite + "/" + c.name + "@" + version },
		"an archive":        func(c realChart, version string) string { return c.archive(t, version) },
	} {
		t.Run(origin, func(t *testing.T) {
			w := world.On(t, cluster.New(t, cluster.Options{}))
			install := func(c realChart, version string) {
				w.OK("install", requestFor(c, version), "--name", c.name, "-n", c.name, "-f", w.Write("values.json", c.values), "--allow-unsigned", "--plain-http", "--yes").
					Omits("has no value")
			}
			for _, c := range realCharts {
				publishRealChart(w, c)
				install(c, c.at(1))
			}
			sameAsHelm(t, "the objects of the older charts", wanted[0], installedObjects(w))
			type outdated struct{ Name, Latest string }
			found := world.JSON[[]outdated](w.OK("list", "--outdated", "-o", "json"))
			for _, c := range realCharts {
				if len(c.versions) > 1 && origin == "an archive" {
					install(c, c.at(2))
				} else if len(c.versions) > 1 {
					kubetest.Says(t, found, "{"+c.name+" "+c.at(2)+"}")
					w.OK("upgrade", c.name, "--latest", "--yes")
				}
			}
			sameAsHelm(t, "the objects of the newer charts", wanted[1], installedObjects(w))
			for _, c := range realCharts {
				if len(c.versions) > 1 {
					w.OK("rollback", c.name, "--force")
					kubetest.Says(t, w.OK("status", c.name).Stdout, c.name+" "+c.at(1)+": ready")
				}
			}
			w.OK("drift", "--exit-code")
		})
	}
}

func publishRealChart(w *world.World, c realChart) {
	for _, version := range c.versions {
		tgz, err := os.ReadFile(c.archive(w.T, version))
		w.Must(err)
		_, err = w.Repo.ServeCharts("helm", tgz)
		w.Must(err)
		_, err = w.Repo.PushChart(w.T.Context(), "charts", tgz)
		w.Must(err)
	}
}
