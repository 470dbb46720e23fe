package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"

	"github.com/kubepkg/kubepkg/internal/rig/workload"
)

func (b *bench) catalog() {
	packages := 2000 / *shrink
	smallCold, smallWarm := b.planCatalog(packages / 10)
	cold, warm := b.planCatalog(packages)

	dir := b.path(fmt.Sprint(packages))
	b.write("helm/repositories.yaml", "repositories: [{name: main, url: 'https://registry.example'}]\n")
	check(os.Rename(dir+"/helm-index.yaml", b.path("helm/main-index.yaml")))
	helm := peer(func() usage {
		return median(func() usage { return b.run(b.tool("helm"), "search", "repo", "pkg00001") })
	})
	var libsolv usage
	if testsolv, err := exec.LookPath("testsolv"); err != nil {
		log.Print("testsolv is not on PATH; Debian has it in libsolv-tools")
	} else {
		libsolv = peer(func() usage { return median(func() usage { return b.run(testsolv, dir+"/libsolv.t") }) })
	}
	row(fmt.Sprintf("plan among %d packages, cold cache", packages), cold, "helm search repo: "+helm.String(),
		bound{"time / peer's", ratio(cold.Wall, helm.Wall), 0.5}, bound{"memory / peer's", ratio(cold.Peak, helm.Peak), 0.25})
	row("the same, warm cache", warm, "testsolv: "+libsolv.String(), bound{"time / peer's", ratio(warm.Wall, libsolv.Wall), 0.2})
	row("a tenth of the packages, cold", smallCold, "", bound{"growth of time", ratio(cold.Wall, smallCold.Wall), 10}, bound{"of memory", ratio(cold.Peak, smallCold.Peak), 10})
	row("a tenth of the packages, warm", smallWarm, "", bound{"growth of time", ratio(warm.Wall, smallWarm.Wall), 10}, bound{"of memory", ratio(warm.Peak, smallWarm.Peak), 10})
}

func (b *bench) planCatalog(packages int) (cold, warm usage) {
	dir := fmt.Sprint(packages)
	check(workload.Catalog(b.path(dir), packages))
	check(os.RemoveAll(b.path("site")))
	b.kubepkg("repo index " + dir + "/sources -o site/index.yaml --sign-key release.key")
	site := httptest.NewServer(http.FileServer(http.Dir(b.path("site"))))
	defer site.Close()
	plan := func() usage {
		return b.kubepkg("plan distro --no-cluster --public-key release.pub --repo " + site.URL + "/index.yaml")
	}
	cold = median(func() usage {
		check(os.RemoveAll(b.path("cache")))
		return plan()
	})
	return cold, median(plan)
}
