package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
)

// heavyCharts bring many large CRDs between them.
var heavyCharts = []string{
	"cert-manager-crds-1.20.2", "coredns-1.46.0", "external-dns-1.20.0", "kube-state-metrics-5.30.1",
	"prometheus-operator-crds-25.0.0", "kagent-crds-0.10.0", "metallb-0.16.1",
}

func realChart(name string) []byte {
	const data = "KUBEPKG_TEST_DATA"
	file := "charts/" + name + ".tgz"
	if os.Getenv(data) == "" {
		check(fmt.Errorf("%s must name a folder that has %s", data, file))
	}
	return must(os.ReadFile(filepath.Join(os.Getenv(data), file)))
}

// publishHeavyCharts offers them as the package platform, and in a helmfile.
func (b *bench) publishHeavyCharts() {
	platform, helmfile := fixture.Package{Name: "platform", Meta: true}, "helmDefaults: {wait: true}\nreleases:\n"
	var packages []fixture.Package
	for _, file := range heavyCharts {
		archive := realChart(file)
		loaded := must(chart.FromArchive(archive))
		name := loaded.Name()
		packages = append(packages, fixture.Package{Name: name, Components: []fixture.Component{{Archive: archive, Install: api.Install{Namespace: name}}}})
		platform.Requires = append(platform.Requires, name)
		b.write(file+".tgz", string(archive))
		helmfile += fmt.Sprintf("- {name: %s, namespace: %[1]s, chart: ./%s.tgz}\n", name, file)
	}
	check(b.repo.Publish(b.ctx, append(packages, platform)...))
	b.write("helmfile.yaml", helmfile)
}

// renderHeavyCharts leaves the objects of each chart in a file, as JSON, which kubectl reads fastest.
func (b *bench) renderHeavyCharts() {
	b.onNewCluster(func(*cluster.Cluster) {
		for _, file := range heavyCharts {
			b.run("sh", "-ec", `helm template "${0%-*}" $0.tgz --include-crds --no-hooks > $0.yaml; kubectl label --local -f $0.yaml bench=yes -o json > $0.json`, file)
		}
	})
}

// createRendered sends all charts at once, into the default namespace. It checks nothing and waits for nothing.
func (b *bench) createRendered(dryRun string) usage {
	return b.run("sh", "-ec", `ls *.json | xargs -n 1 -P 0 kubectl create --validate=false --dry-run=$0 -f`, dryRun)
}

func (b *bench) real() {
	b.publishHeavyCharts()
	onNewCluster := func(run func() usage) usage {
		return median(func() (u usage) {
			b.onNewCluster(func(*cluster.Cluster) { u = run() })
			return u
		})
	}
	ours, theirs := onNewCluster(b.install), peer(func() usage { return onNewCluster(func() usage { return b.helmfile(0) }) })
	row(fmt.Sprintf("install %d real charts, median of 3", len(heavyCharts)), ours, "helmfile sync: "+theirs.String(),
		bound{"time / peer's", ratio(ours.Wall, theirs.Wall), 0.6}, bound{"MiB", ours.mebibytes(), 160})
	b.renderHeavyCharts()
	row("the limit: kubectl create of the same objects", onNewCluster(func() usage { return b.createRendered("none") }), "")
	row("the limit: their dry run on the server", onNewCluster(func() usage { return b.createRendered("server") }), "")
	b.onNewCluster(func(*cluster.Cluster) {
		ours := median(func() usage { return b.kubepkg("plan platform --diff --repo "+b.repo.URL(), b.repo.TrustFlags()...) })
		theirs := peer(func() usage {
			return median(func() usage { return b.run(b.tool("helmfile"), "template", "--include-crds") })
		})
		row("plan --diff of that", ours, "helmfile template: "+theirs.String(), bound{"time / peer's", ratio(ours.Wall, theirs.Wall), 1})
	})
	b.onNewCluster(b.afterAKill)
}

// afterAKill kills an install while it waits for a pod, and times the run that finishes it.
func (b *bench) afterAKill(c *cluster.Cluster) {
	check(b.repo.Publish(b.ctx, fixture.Package{Name: "slow", Components: []fixture.Component{{Workload: true, Values: "readyAfter: 1s", Install: api.Install{Namespace: "slow"}}}}))
	args := append(strings.Fields("install slow --yes --repo "+b.repo.URL()), b.repo.TrustFlags()...)
	victim := exec.Command(must(filepath.Abs("bin/kubepkg")), args...)
	victim.Env = b.environment()
	check(victim.Start())
	deployments := storeOf(c).Cluster.Typed.AppsV1().Deployments("slow")
	hasReplicas := func(ready int32) func() bool {
		return func() bool {
			deployment, err := deployments.Get(b.ctx, "slow", metav1.GetOptions{})
			return err == nil && deployment.Status.ReadyReplicas >= ready
		}
	}
	await("the Deployment", hasReplicas(0))
	check(victim.Process.Kill())
	_ = victim.Wait() // It was killed.
	await("its pod", hasReplicas(1))
	again := b.run("kubepkg", args...)
	row("the same install after kill -9", again, "", bound{"seconds", again.Wall.Seconds(), 3})
}
