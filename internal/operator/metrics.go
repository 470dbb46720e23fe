package operator

import (
	"cmp"
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/apply"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

const scrapeTimeout = 5 * time.Second

var (
	packageReady     = prometheus.NewDesc("kubepkg_package_ready", "Whether a package runs as asked.", []string{"package"}, nil)
	packageInfo      = prometheus.NewDesc("kubepkg_package_info", "The version and revision that a package runs.", []string{"package", "version", "revision"}, nil)
	packageHealthy   = prometheus.NewDesc("kubepkg_package_healthy", "Whether a package's live objects are healthy. It is absent during a change.", []string{"package"}, nil)
	packageDrifted   = prometheus.NewDesc("kubepkg_package_drifted", "Whether a package's objects were changed by hand.", []string{"package"}, nil)
	packageAdvisory  = prometheus.NewDesc("kubepkg_package_advisory", "The version that runs is withdrawn, deprecated or under an advisory.", []string{"package", "reason"}, nil)
	upgradeAvailable = prometheus.NewDesc("kubepkg_package_upgrade_available", "A newer version that the operator does not take now.", []string{"package", "version", "reason"}, nil)
	trustExpiry      = prometheus.NewDesc("kubepkg_repository_expiry_timestamp_seconds", "When a part of a repository's accepted metadata expires.", []string{"repository", "role"}, nil)
	setClusters      = prometheus.NewDesc("kubepkg_set_clusters", "How many of a set's clusters are in each phase.", []string{"set", "phase"}, nil)
	setPaused        = prometheus.NewDesc("kubepkg_set_paused", "Whether a set's rollout stands still, and why.", []string{"set", "reason"}, nil)
	repositoryReady  = prometheus.NewDesc("kubepkg_repository_ready", "Whether a repository's last refresh succeeded.", []string{"repository"}, nil)
	indexGenerated   = prometheus.NewDesc("kubepkg_repository_index_generated_timestamp_seconds", "When a repository's accepted index was made.", []string{"repository"}, nil)
)

// metrics reads its gauges from the cache at each scrape, so none outlives its object. A standby has none.
type metrics struct {
	revisions    *prometheus.CounterVec
	failedPasses prometheus.Counter
	cache        atomic.Pointer[client.Reader]
}

func newMetrics() *metrics {
	return &metrics{
		revisions:    prometheus.NewCounterVec(prometheus.CounterOpts{Name: "kubepkg_revisions_total", Help: "Revisions that ended, by outcome."}, []string{"package", "outcome"}),
		failedPasses: prometheus.NewCounter(prometheus.CounterOpts{Name: "kubepkg_failed_passes_total", Help: "Passes over the Packages that ended in an error."}),
	}
}

func (m *metrics) read(cache client.Reader) { m.cache.Store(&cache) }

func (m *metrics) count(outcome apply.Outcome) {
	add := func(label string) { m.revisions.WithLabelValues(outcome.Change.Package, label).Inc() }
	switch result := outcome.Result; {
	case result == status.Removed:
		m.revisions.DeletePartialMatch(prometheus.Labels{"package": outcome.Change.Package})
	case result == status.Applied:
		add("applied")
	case result == status.Failed && outcome.Change.Action != plan.Remove:
		add("failed")
	case result == status.RolledBack:
		add("failed")
		add("rolled_back")
	case result == status.Restored:
		add("rolled_back")
	}
}

func (m *metrics) Describe(descriptions chan<- *prometheus.Desc) {
	m.revisions.Describe(descriptions)
	m.failedPasses.Describe(descriptions)
	for _, description := range []*prometheus.Desc{
		packageReady, packageInfo, packageHealthy, packageDrifted, packageAdvisory, upgradeAvailable, repositoryReady, indexGenerated, trustExpiry, setClusters, setPaused,
	} {
		descriptions <- description
	}
}

func (m *metrics) Collect(samples chan<- prometheus.Metric) {
	m.revisions.Collect(samples)
	m.failedPasses.Collect(samples)
	cache := m.cache.Load()
	if cache == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var packages api.PackageList
	var repositories api.RepositoryList
	var sets api.PackageSetList
	for _, list := range []client.ObjectList{&packages, &repositories, &sets} {
		if (*cache).List(ctx, list, client.UnsafeDisableDeepCopy) != nil {
			return // The cache is still filling.
		}
	}
	for i := range packages.Items {
		gauges(samples).ofPackage(&packages.Items[i])
	}
	for i := range repositories.Items {
		gauges(samples).ofRepository(&repositories.Items[i])
	}
	for i := range sets.Items {
		gauges(samples).ofSet(&sets.Items[i])
	}
}

type gauges chan<- prometheus.Metric

func (g gauges) set(description *prometheus.Desc, value float64, labels ...string) {
	g <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
}

func (g gauges) ofPackage(pkg *api.Package) {
	conditions := pkg.Status.Conditions
	g.set(packageReady, holds(conditions, api.ConditionReady), pkg.Name)
	g.set(packageDrifted, holds(conditions, api.ConditionDrifted), pkg.Name)
	if meta.FindStatusCondition(conditions, api.ConditionHealthy) != nil {
		g.set(packageHealthy, holds(conditions, api.ConditionHealthy), pkg.Name)
	}
	if advisory := meta.FindStatusCondition(conditions, api.ConditionAdvisory); advisory != nil {
		g.set(packageAdvisory, 1, pkg.Name, advisory.Reason)
	}
	if pkg.Status.CurrentRevision > 0 {
		g.set(packageInfo, 1, pkg.Name, pkg.Status.Version, strconv.FormatInt(pkg.Status.CurrentRevision, 10))
	}
	if version := pkg.Status.AvailableVersion; version != "" {
		held := cmp.Or(meta.FindStatusCondition(conditions, api.ConditionHeldBack), &metav1.Condition{Reason: reasonNewVersion})
		g.set(upgradeAvailable, 1, pkg.Name, version, held.Reason)
	}
}

func (g gauges) ofRepository(repository *api.Repository) {
	g.set(repositoryReady, holds(repository.Status.Conditions, api.ConditionReady), repository.Name)
	if generated := repository.Status.IndexGenerated; generated != nil {
		g.set(indexGenerated, float64(generated.Unix()), repository.Name)
	}
	for role, at := range repository.Status.Expires {
		g.set(trustExpiry, float64(at.Unix()), repository.Name, role)
	}
}

func (g gauges) ofSet(set *api.PackageSet) {
	counts := map[api.ClusterPhase]float64{}
	for _, cluster := range set.Status.Clusters {
		counts[cluster.Phase]++
	}
	for _, phase := range []api.ClusterPhase{
		api.ClusterWaiting, api.ClusterUpdating, api.ClusterSoaking, api.ClusterDone, api.ClusterFailed,
		api.ClusterBlocked, api.ClusterUnreachable, api.ClusterHeld, api.ClusterLeaving,
	} {
		g.set(setClusters, counts[phase], set.Name, string(phase))
	}
	if paused := meta.FindStatusCondition(set.Status.Conditions, api.ConditionRolloutPaused); paused != nil {
		g.set(setPaused, holds(set.Status.Conditions, api.ConditionRolloutPaused), set.Name, paused.Reason)
	}
}

func holds(conditions []metav1.Condition, conditionType string) float64 {
	if meta.IsStatusConditionTrue(conditions, conditionType) {
		return 1
	}
	return 0
}
