package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
)

// chart installs one real chart, as a newcomer to either tool would, and then looks for updates of many.
func (b *bench) chart() {
	archives, small := [][]byte{realChart("external-dns-1.20.0")}, []string{}
	for i := range max(1, 30 / *shrink) {
		name := fmt.Sprint("small", i)
		archives = append(archives, must(b.repo.Pack(name, "1.0.0", fixture.Component{})), must(b.repo.Pack(name, "1.1.0", fixture.Component{})))
		small = append(small, name)
	}
	must(b.repo.ServeCharts("helm", archives...))
	size := b.padIndex("site/helm/index.yaml", 25<<20 / *shrink)
	var fetches atomic.Int32
	files := http.FileServer(http.Dir(b.path("site/helm")))
	site := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "index.yaml") {
			fetches.Add(1)
		}
		files.ServeHTTP(response, request)
	}))
	defer site.Close()

	name := must(chart.FromArchive(archives[0])).Name()
	onNewCluster := func(run func() usage) usage {
		return median(func() (u usage) {
			check(os.RemoveAll(b.path("helm")))
			b.onNewCluster(func(*cluster.Cluster) { u = run() })
			return u
		})
	}
	ours := onNewCluster(func() usage { return b.kubepkg("install --allow-unsigned --yes -n dns " + site.URL + "/" + name) })
	theirs := peer(func() usage {
		return onNewCluster(func() usage {
			add := b.run(b.tool("helm"), "repo", "add", "main", site.URL)
			install := b.run(b.tool("helm"), "install", name, "main/"+name, "--wait", "-n", "dns", "--create-namespace")
			return usage{add.Wall + install.Wall, add.CPU + install.CPU, max(add.Peak, install.Peak)}
		})
	})
	row(fmt.Sprintf("install %s from an index of %d MiB, median of 3", name, size>>20), ours, "helm repo add and install: "+theirs.String(),
		bound{"time / peer's", ratio(ours.Wall, theirs.Wall), 1}, bound{"MiB", ours.mebibytes(), 150})

	b.onNewCluster(func(*cluster.Cluster) {
		var requests []string
		for _, name := range small {
			requests = append(requests, site.URL+"/"+name+"@1.0.0")
		}
		b.kubepkg("install --allow-unsigned --yes", requests...)
		check(os.RemoveAll(b.path("cache")))
		fetches.Store(0)
		row(fmt.Sprintf("list --outdated for %d charts of that index", len(small)), b.kubepkg("list --outdated"), "", bound{"fetches of the index", float64(fetches.Load()), 1})
	})
}

// padIndex adds charts to an index until it has a size, with entries as long as those of the large public repositories.
func (b *bench) padIndex(file string, size int) int {
	index := bytes.NewBuffer(must(os.ReadFile(b.path(file))))
	for i := 0; index.Len() < size; i++ {
		name := fmt.Sprint("zchart", i)
		fmt.Fprintf(index, "  %s:\n", name)
		for minor := 150; minor > 0; minor-- {
			fmt.Fprintf(index, indexEntry, name, fmt.Sprintf("1.%d.0", minor), api.Digest(fmt.Append(nil, name, minor))[len("sha256:"):])
		}
	}
	b.write(file, index.String())
	return index.Len()
}

const indexEntry = `  - annotations:
      category: Infrastructure
      images: |
        - name: %[1]s
          image: registry.example/%[1]s:%[2]s
        - name: exporter
          image: registry.example/%[1]s-exporter:%[2]s
      licenses: Apache-2.0
    apiVersion: v2
    appVersion: %[2]s
    created: "2026-01-31T12:00:00.000000000Z"
    dependencies:
    - name: common
      repository: oci://registry.example/charts
      tags:
      - common
      version: 2.x.x
    description: A service that stores, indexes and serves what the other services of
      a platform give it, with metrics and backups.
    digest: %[3]s
    home: https://example.test
    icon: https://example.test/icons/%[1]s.png
    keywords:
    - storage
    - index
    maintainers:
    - name: The maintainers
      url: https://example.test/charts
    name: %[1]s
    sources:
    - https://example.test/charts/%[1]s
    urls:
    - %[1]s-%[2]s.tgz
    version: %[2]s
`
