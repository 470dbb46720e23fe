package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/release"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// realChart is a package, its release and its namespace, which all have its name.
type realChart struct {
	name string
	// versions end the names of its archives, oldest first.
	versions           []string
	requires, provides []string
	// values is JSON.
	values string
}

// Simulated pods serve no webhooks, so those that other charts would meet are pointed at no namespace.
const noWebhooks = `{"webhook": {"validatingWebhookConfiguration": {"namespaceSelector": {"matchLabels": {"none": "true"}}}}}`

var realCharts = []realChart{
	{name: "cert-manager-crds", versions: []string{"1.19.3", "1.20.2"}, provides: []string{"api:cert-manager.io/v1"}},
	{name: "cert-manager", versions: []string{"v1.19.3", "v1.20.2"}, requires: []string{"cert-manager-crds"}, values: noWebhooks},
	{name: "coredns", versions: []string{"1.46.0"}},
	{name: "external-dns", versions: []string{"1.15.0", "1.20.0"}},
	{name: "ingress-nginx", versions: []string{"4.11.2"}},
	{name: "kagent-crds", versions: []string{"0.9.0", "0.10.0"}},
	{name: "kagenti-operator-chart", versions: []string{"0.2.0-alpha.24"}, requires: []string{"api:cert-manager.io/v1"}},
	{name: "kube-state-metrics", versions: []string{"5.30.1"}},
	{name: "metallb", versions: []string{"0.16.1"}},
	{name: "prometheus-operator-crds", versions: []string{"25.0.0"}},
}

func (c realChart) archive(t testing.TB, version string) string {
	return world.Data(t, "charts/"+c.name+"-"+version+".tgz")
}

// at is the chart's version in the first or the second edition of the distribution.
func (c realChart) at(edition int) string { return c.versions[min(edition, len(c.versions))-1] }

func (c realChart) asPackage(version string, archive []byte) fixture.Package {
	return fixture.Package{
		Name: c.name, Version: strings.TrimPrefix(version, "v"), Requires: c.requires, Provides: c.provides, RollbackSafe: true,
		Components: []fixture.Component{{Archive: archive, Install: api.Install{Namespace: c.name}}},
	}
}

// distro is an edition of the meta package that requires every chart, at the version that versionOf gives.
func distro(edition int, versionOf func(realChart) string) fixture.Package {
	return fixture.Package{Name: "distro", Version: fmt.Sprint(edition, ".0.0"), Meta: true, Edit: func(spec *api.PackageSourceSpec) {
		for _, c := range realCharts {
			member := api.Requirement{Package: c.name, Version: strings.TrimPrefix(versionOf(c), "v")}
			if c.values != "" {
				member.Components = map[string]api.PassedValues{c.name: {Values: &apiextensionsv1.JSON{Raw: []byte(c.values)}}}
			}
			spec.Variants[0].Requires = append(spec.Variants[0].Requires, member)
		}
	}}
}

// offerRealCharts publishes every chart, and editions 1 and 2 of distro.
func offerRealCharts(w *world.World) {
	var packages []fixture.Package
	for _, c := range realCharts {
		for _, version := range c.versions {
			archive, err := os.ReadFile(c.archive(w.T, version))
			w.Must(err)
			packages = append(packages, c.asPackage(version, archive))
		}
	}
	if all, _ := filepath.Glob(world.Data(w.T, "charts/*.tgz")); len(all) != len(packages) {
		w.T.Errorf("realCharts has %d of the %d charts in the data folder", len(packages), len(all))
	}
	for edition := 1; edition <= 2; edition++ {
		packages = append(packages, distro(edition, func(c realChart) string { return c.at(edition) }))
	}
	w.Offer(packages...)
}

func helmInstalls(w *world.World, edition int) {
	for _, c := range realCharts {
		if edition <= len(c.versions) {
			w.Tool("helm", "upgrade", "--install", c.name, c.archive(w.T, c.at(edition)), "-n", c.name, "--create-namespace", "-f", w.Write("values.json", c.values))
		}
	}
}

// TestRealCharts gives one cluster to the helm command and one to kubepkg.
func TestRealCharts(t *testing.T) {
	tools.NeedKubernetes(t, 30, "one chart has a ValidatingAdmissionPolicy")
	t.Parallel()
	world.Data(t, "charts")
	theirs, ours := world.On(t, cluster.New(t, cluster.Options{})), world.On(t, cluster.New(t, cluster.Options{}))
	offerRealCharts(ours)
	theirProxy, ourProxy := theirs.Proxy(), ours.Proxy()
	for edition := 1; edition <= 2; edition++ {
		theirProxy.Reset()
		ourProxy.Reset()
		install := ours.Start("install", fmt.Sprint("distro@", edition), "--yes")
		helmInstalls(theirs, edition)
		install.Wait().Exits(0)
		sameAsHelm(t, fmt.Sprint("the objects of edition ", edition), installedObjects(theirs), installedObjects(ours))
		for _, c := range realCharts {
			if edition <= len(c.versions) {
				sameAsHelm(t, "the release "+c.name+" "+c.at(edition), asHelmReadsIt(theirs, c.name), asHelmReadsIt(ours, c.name))
			}
			sameAsHelm(t, "the order of writes for "+c.name+" "+c.at(edition), writesIn(theirProxy, c.name), writesIn(ourProxy, c.name))
		}
		ours.OK("drift", "--exit-code")
		ours.OK("plan", "distro", "--exit-code")
	}
	kubetest.Says(t, asHelmReadsIt(ours, "ingress-nginx").HooksRun, "ClusterRole ingress-nginx-admission", "Job ingress-nginx-admission-patch")
	for _, what := range []string{"manifest", "hooks", "notes", "values"} {
		get := []string{"get", what, "cert-manager", "-n", "cert-manager"}
		sameAsHelm(t, "helm get "+what, theirs.Tool("helm", get...).Stdout, ours.Tool("helm", get...).Stdout)
	}
	upgraded := installedObjects(theirs)

	rollsBackAsHelmDoes(theirs, ours)

	// From here on each cluster goes its own way.
	t.Run("adoption", func(t *testing.T) {
		t.Parallel()
		theirs.T = t
		adoptsAndUpgrades(theirs, upgraded)
	})
	t.Run("custom resources", func(t *testing.T) {
		t.Parallel()
		ours.T = t
		keepsRealCustomResources(ours)
	})
}

func sameAsHelm[T any](t testing.TB, what string, theirs, ours T) {
	t.Helper()
	if diff := cmp.Diff(theirs, ours); diff != "" {
		t.Errorf("%s (-helm +kubepkg):\n%s", what, diff)
	}
}

// rollsBackAsHelmDoes returns both clusters to the first edition's charts.
func rollsBackAsHelmDoes(theirs, ours *world.World) {
	type listed struct {
		Name, Namespace, Revision, Status, Chart string
	}
	type revision struct {
		Revision                   int
		Status, Chart, Description string
	}
	ours.Fails("rollback", "kagent-crds").StderrHas("distro")
	for _, c := range realCharts {
		if len(c.versions) > 1 {
			rollback := ours.Start("rollback", c.name, "--force")
			theirs.Tool("helm", "rollback", c.name, "-n", c.name)
			rollback.Wait().Exits(0)
			history := []string{"history", c.name, "-n", c.name, "-o", "json"}
			sameAsHelm(ours.T, "helm history "+c.name, world.JSON[[]revision](theirs.Tool("helm", history...)), world.JSON[[]revision](ours.Tool("helm", history...)))
		}
	}
	list := []string{"list", "-A", "-o", "json"}
	releases := world.JSON[[]listed](ours.Tool("helm", list...))
	kubetest.Is(ours.T, len(releases), fmt.Sprint(len(realCharts)))
	sameAsHelm(ours.T, "helm list", world.JSON[[]listed](theirs.Tool("helm", list...)), releases)
	ours.OK("drift", "--exit-code")

	// Helm deletes the CRDs that the older chart lacks, and kubepkg does not.
	theirs.Eventually("Helm's CRDs to go", func() bool {
		return !slices.ContainsFunc(chartObjects(theirs), func(obj *unstructured.Unstructured) bool { return obj.GetDeletionTimestamp() != nil })
	})
	want, have := installedObjects(theirs), installedObjects(ours)
	maps.DeleteFunc(have, func(key string, _ map[string]any) bool {
		return want[key] == nil && strings.HasPrefix(key, "CustomResourceDefinition ")
	})
	sameAsHelm(ours.T, "the objects after a rollback", want, have)
}

// adoptsAndUpgrades takes over Helm's releases of the first edition, and must end where Helm's own upgrade did.
func adoptsAndUpgrades(w *world.World, upgraded map[string]map[string]any) {
	offerRealCharts(w)
	before := identities(w)
	var first, second []string
	for _, c := range realCharts {
		w.OK("adopt", c.name, "--yes")
		first, second = append(first, c.name+" "+strings.TrimPrefix(c.at(1), "v")), append(second, c.name+" "+strings.TrimPrefix(c.at(2), "v"))
	}
	inOrder := func(packages []string) []string { return slices.Sorted(slices.Values(packages)) }
	runs(w, inOrder(first)...)
	kubetest.Is(w.T, cmp.Diff(before, identities(w)), "")
	w.OK("drift", "--exit-code")
	w.OK("plan", "cert-manager", "kagenti-operator-chart", "--exit-code")

	w.OK("upgrade", "--latest", "--yes")
	runs(w, inOrder(second)...)
	after := installedObjects(w)
	for _, objects := range []map[string]map[string]any{upgraded, after} {
		for _, obj := range objects {
			unstructured.RemoveNestedField(obj, "metadata", "generation") // The rollback has raised it.
		}
	}
	sameAsHelm(w.T, "the objects after adopting and upgrading", upgraded, after)
}

// helmRelease is what the helm command reads in a release's record.
type helmRelease struct {
	Version  int
	Manifest string
	Config   map[string]any
	Info     struct{ Status, Description, Notes string }
	// HooksRun are in the order of their last runs.
	HooksRun []string
}

func asHelmReadsIt(w *world.World, name string) helmRelease {
	status := w.Tool("helm", "status", name, "-n", name, "-o", "json")
	record, hooks := world.JSON[helmRelease](status), world.JSON[release.Release](status).Hooks
	slices.SortStableFunc(hooks, func(a, b *release.Hook) int { return a.LastRun.StartedAt.Time.Compare(b.LastRun.StartedAt.Time) })
	for _, hook := range hooks {
		record.HooksRun = append(record.HooksRun, fmt.Sprint(hook.Kind, " ", hook.Name, " ", hook.LastRun.Phase))
	}
	return record
}

// writesIn lists what was created and deleted in a namespace, in order. A deletion that only makes
// room for a hook is left out: Helm sends it even if there is nothing to delete.
func writesIn(p *proxy.Proxy, namespace string) []string {
	var writes []string
	for _, r := range p.Writes() {
		_, what, found := strings.Cut(r.Path, "/namespaces/"+namespace+"/")
		if !found || strings.HasPrefix(what, "secrets") || r.Method != http.MethodPost && r.Method != http.MethodDelete {
			continue
		}
		if last := len(writes) - 1; r.Method == http.MethodPost && last >= 0 && path.Dir(writes[last]) == "DELETE "+what {
			writes = slices.Delete(writes, last, last+1)
		}
		// ConfigMaps and Services that are neighbours are written at once, so they come in either order.
		at := len(writes)
		for what == "configmaps" && at > 0 && writes[at-1] == "POST services" {
			at--
		}
		writes = slices.Insert(writes, at, r.Method+" "+what)
	}
	return writes
}
