package main

import (
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/workload"
)

// publishPlatform returns the packages' names and the time on their critical path.
func (b *bench) publishPlatform(packages int) ([]string, time.Duration) {
	names, limit, err := workload.Platform(b.dir, fixture.Host(b.repo.Registry), max(2, packages / *shrink))
	check(err)
	check(b.repo.PushCharts(b.ctx, b.path("charts")))
	check(b.repo.Publish(b.ctx))
	return names, limit
}

// onNewCluster runs do with a cold cache on a cluster that has seen nothing.
func (b *bench) onNewCluster(do func(*cluster.Cluster)) {
	c := must(cluster.Start(b.ctx, cluster.Options{}))
	defer c.Stop()
	check(os.RemoveAll(b.path("cache")))
	b.kubeconfig = c.Kubeconfig
	do(c)
}

// throughProxy sends the next commands through a proxy, which the caller closes.
func (b *bench) throughProxy(c *cluster.Cluster) *proxy.Proxy {
	p := must(proxy.Start(c.RESTConfig()))
	b.kubeconfig = b.path("proxied-kubeconfig")
	check(cluster.WriteKubeconfig(b.kubeconfig, p.RESTConfig()))
	return p
}

// install includes kubepkg's CRDs and the first fetch of the index.
func (b *bench) install() usage {
	return b.kubepkg("install platform --yes --repo "+b.repo.URL(), b.repo.TrustFlags()...)
}

// helmfile takes 0 for no limit on its concurrency.
func (b *bench) helmfile(concurrency int) usage {
	b.tool("helm")
	return b.run(b.tool("helmfile"), "sync", "--concurrency", fmt.Sprint(concurrency))
}

func (b *bench) helmfileOnNewCluster(concurrency int) usage {
	return peer(func() (u usage) {
		b.onNewCluster(func(*cluster.Cluster) { u = b.helmfile(concurrency) })
		return u
	})
}

func (b *bench) platform() {
	names, limit := b.publishPlatform(30)
	var first, again, theirFirst, theirAgain usage
	b.onNewCluster(func(*cluster.Cluster) { first, again = b.install(), median(b.install) })
	if !*noPeers {
		b.onNewCluster(func(*cluster.Cluster) { theirFirst, theirAgain = b.helmfile(0), b.helmfile(0) })
	}
	row(fmt.Sprintf("install %d packages; critical path %s", len(names), limit), first, "helmfile: "+theirFirst.String(),
		bound{"time / critical path", ratio(first.Wall, limit), 1.15}, bound{"CPU / peer's", ratio(first.CPU, theirFirst.CPU), 1.0 / 3})
	row("the same command again", again, "helmfile: "+theirAgain.String(), bound{"time / peer's", ratio(again.Wall, theirAgain.Wall), 0.05})
}

func (b *bench) latency() {
	const roundTrip = 50 * time.Millisecond
	names, _ := b.publishPlatform(30)
	far := func(run func() usage) (u usage, requests []proxy.Request) {
		b.onNewCluster(func(c *cluster.Cluster) {
			p := b.throughProxy(c)
			defer p.Close()
			p.Delay(roundTrip)
			u = run()
			requests = p.Requests()
		})
		return u, requests
	}
	// helmfile's time varies by more than the margin, so one run of each would say little.
	var ourRuns, theirRuns [3]usage
	var ourRequests, theirRequests []proxy.Request
	for i := range ourRuns {
		ourRuns[i], ourRequests = far(b.install)
		if !*noPeers {
			theirRuns[i], theirRequests = far(func() usage { return b.helmfile(0) })
		}
	}
	if *timeline != "" {
		writeTimeline(*timeline, ourRequests)
	}
	ours, theirs := byTime(ourRuns), byTime(theirRuns)
	row(fmt.Sprintf("install %d packages at a round trip of %s, median of 3", len(names), roundTrip), ours[1], "helmfile: "+theirs[1].String(),
		bound{"time / peer's", ratio(ours[1].Wall, theirs[1].Wall), 0.5})
	spread := func(runs [3]usage) string {
		return fmt.Sprintf("%.1f to %.1f s", runs[0].Wall.Seconds(), runs[2].Wall.Seconds())
	}
	row("fastest and slowest", spread(ours), "helmfile: "+spread(theirs))
	row("API requests for each package", len(ourRequests)/len(names), fmt.Sprintf("helmfile: %d", len(theirRequests)/len(names)))
}

// writeTimeline shows which requests wait for one another.
func writeTimeline(file string, requests []proxy.Request) {
	text := []byte("  at ms    took  request\n")
	for _, r := range requests {
		query, _ := url.QueryUnescape(r.Query.Encode()) // It was just escaped.
		text = fmt.Appendf(text, "%7d %7d  %s %s\n", r.Arrived.Sub(requests[0].Arrived).Milliseconds(), max(0, r.Answered.Sub(r.Arrived).Milliseconds()), r, query)
	}
	check(os.WriteFile(file, text, 0o600))
}

// bestConcurrency is helmfile's for hundreds of releases.
const bestConcurrency = 16

func (b *bench) large() {
	names, limit := b.publishPlatform(300)
	var ours usage
	b.onNewCluster(func(*cluster.Cluster) { ours = b.install() })
	theirs := b.helmfileOnNewCluster(bestConcurrency)
	row(fmt.Sprintf("install %d packages; critical path %s", len(names), limit), ours, "helmfile: "+theirs.String(),
		bound{"time / peer's", ratio(ours.Wall, theirs.Wall), 1.0 / 3}, bound{"MiB", ours.mebibytes(), 300})
}
