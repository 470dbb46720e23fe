package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
)

// file takes the real charts as one platform, beside helmfile, and then grows a platform of small ones tenfold.
func (b *bench) file() {
	const data = "KUBEPKG_TEST_DATA"
	names, versions := []string{}, map[string]string{}
	for _, path := range must(filepath.Glob(filepath.Join(os.Getenv(data), "charts/*.tgz"))) {
		tgz := must(os.ReadFile(path))
		must(b.repo.ServeCharts("helm", tgz))
		loaded := must(chart.FromArchive(tgz))
		if versions[loaded.Name()] == "" {
			names, versions[loaded.Name()] = append(names, loaded.Name()), loaded.Version()
		}
	}
	if len(names) == 0 {
		check(fmt.Errorf("%s must name a folder that has charts/*.tgz", data))
	}
	site := b.repo.Site.URL + "/helm"
	helmfile := "repositories: [{name: real, url: '" + site + "'}]\nreleases:\n"
	for _, name := range names {
		more := map[string]string{
			// Simulated pods serve no webhooks.
			"cert-manager":           ", values: [{webhook: {validatingWebhookConfiguration: {namespaceSelector: {matchLabels: {none: 'true'}}}}}]",
			"kagenti-operator-chart": ", needs: [cert-manager-crds/cert-manager-crds], apiVersions: [cert-manager.io/v1]",
		}[name]
		helmfile += fmt.Sprintf("- {name: %s, namespace: %[1]s, chart: real/%[1]s, version: %s%s}\n", name, versions[name], more)
	}
	b.write("helmfile.yaml", helmfile)
	b.tool("helm")
	check(os.Setenv("PATH", filepath.Dir(b.tool("helmfile"))+string(os.PathListSeparator)+tools.BinDir()+string(os.PathListSeparator)+os.Getenv("PATH")))
	b.kubepkg("import helmfile -o real")
	b.kubepkg("lock -f real")
	ofHelmfile := func(command string) usage {
		return peer(func() usage { return median(func() usage { return b.run(b.tool("helmfile"), command) }) })
	}
	ours := func(line string) usage { return median(func() usage { return b.kubepkg(line) }) }

	rendered, theirs := ours("template -f real"), ofHelmfile("template")
	row(fmt.Sprintf("template, %d real charts, median of 3", len(names)), rendered, "helmfile template: "+theirs.String(), bound{"time / peer's", ratio(rendered.Wall, theirs.Wall), 1})
	b.onNewCluster(func(*cluster.Cluster) {
		b.run(b.tool("helmfile"), "sync")
		synced := ofHelmfile("sync")
		b.kubepkg("apply -f real --adopt --yes")
		for _, line := range []string{"diff --exit-code", "apply --yes"} {
			again := ours(line + " -f real")
			row(strings.Fields(line)[0]+" when nothing has changed", again, "helmfile sync: "+synced.String(), bound{"time / peer's", ratio(again.Wall, synced.Wall), 0.1})
		}
	})
	b.growth(site)
}

func (b *bench) growth(site string) {
	must(b.repo.ServeCharts("helm", must(b.repo.Pack("small", "1.0.0", fixture.Component{}))))
	commands, sizes := []string{"lock", "template", "apply --yes", "diff --exit-code"}, []int{max(1, 50 / *shrink), 500 / *shrink}
	usages := make([][]usage, len(sizes))
	for i, size := range sizes {
		text := "apiVersion: kubepkg.dev/v1\nkind: Platform\nname: grown\nrepositories: {real: {url: '" + site + "', type: helm, allowUnsigned: true}}\npackages:\n"
		for n := range size {
			needs := ""
			if n >= 10 {
				needs = fmt.Sprint("app", n/10)
			}
			text += fmt.Sprintf("  app%d: {chart: real/small, namespace: team%d, values: [{number: %[1]d}], needs: [%[3]s]}\n", n, n/5, needs)
		}
		dir := fmt.Sprint("grown", size)
		b.write(dir+"/kubepkg.yaml", text)
		b.onNewCluster(func(*cluster.Cluster) {
			for _, command := range commands {
				usages[i] = append(usages[i], b.kubepkg(command+" -f "+dir))
			}
		})
	}
	for i, command := range commands {
		small, large := usages[0][i], usages[1][i]
		row(fmt.Sprintf("%s, %d releases", strings.Fields(command)[0], sizes[1]), large, fmt.Sprintf("%d releases: %s", sizes[0], small),
			bound{"time / that", ratio(large.Wall, small.Wall), 10}, bound{"memory / that", large.mebibytes() / small.mebibytes(), 10})
	}
}
