package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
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

// offerRealCharts publishes every chart, and editions 1 and 2 of the meta package distro.
func offerRealCharts(w *world.World) {
	var packages []fixture.Package
	for _, c := range realCharts {
		for _, version := range c.versions {
			archive, err := os.ReadFile(c.archive(w.T, version))
			w.Must(err)
			packages = append(packages, fixture.Package{
				Name: c.name, Version: strings.TrimPrefix(version, "v"), Requires: c.requires, Provides: c.provides, RollbackSafe: true,
				Components: []fixture.Component{{Archive: archive, Install: api.Install{Namespace: c.name}}},
			})
		}
	}
	for edition := 1; edition <= 2; edition++ {
		packages = append(packages, fixture.Package{Name: "distro", Version: fmt.Sprint(edition, ".0.0"), Meta: true, Edit: func(spec *api.PackageSourceSpec) {
			for _, c := range realCharts {
				member := api.Requirement{Package: c.name, Version: strings.TrimPrefix(c.at(edition), "v")}
				if c.values != "" {
					member.Components = map[string]api.PassedValues{c.name: {Values: &apiextensionsv1.JSON{Raw: []byte(c.values)}}}
				}
				spec.Variants[0].Requires = append(spec.Variants[0].Requires, member)
			}
		}})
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
		if diff := cmp.Diff(installedObjects(theirs), installedObjects(ours)); diff != "" {
			t.Errorf("the objects of edition %d differ (-helm +kubepkg):\n%s", edition, diff)
		}
		for _, c := range realCharts {
			if diff := cmp.Diff(writesIn(theirProxy, c.name), writesIn(ourProxy, c.name)); diff != "" {
				t.Errorf("%s of edition %d was written in another order (-helm +kubepkg):\n%s", c.name, edition, diff)
			}
		}
		ours.OK("drift", "--exit-code")
		ours.OK("plan", "distro", "--exit-code")
	}
	for _, what := range []string{"manifest", "hooks", "notes", "values"} {
		get := []string{"get", what, "cert-manager", "-n", "cert-manager"}
		kubetest.Is(t, cmp.Diff(theirs.Tool("helm", get...).Stdout, ours.Tool("helm", get...).Stdout), "")
	}
	ours.Tool("helm", "history", "kagent-crds", "-n", "kagent-crds").Says("superseded", "kagent-crds-0.10.0")
	kubetest.Is(t, len(world.JSON[[]any](ours.Tool("helm", "list", "-A", "--deployed", "-o", "json"))), fmt.Sprint(len(realCharts)))

	adoptsRealCharts(theirs)
	keepsRealCustomResources(ours)
}

func adoptsRealCharts(w *world.World) {
	offerRealCharts(w)
	before := identities(w)
	for _, c := range realCharts {
		w.OK("adopt", c.name, "--yes")
	}
	kubetest.Is(w.T, cmp.Diff(before, identities(w)), "")
	w.OK("drift", "--exit-code")
	w.OK("plan", "cert-manager", "kagenti-operator-chart", "--exit-code")
}

func keepsRealCustomResources(w *world.World) {
	harness := charted("harness", "1.0.0", map[string]string{"templates/a.yaml": `
apiVersion: kagent.dev/v1alpha3
kind: Harness
metadata: {name: one}
spec:
  kagent: {}
  substrate: {workerPoolRef: {name: pool}, snapshotPolicy: {location: "s3://snapshots"}}
  workload: {image: "example.test/agent@sha256:` + strings.Repeat("0", 64) + `"}`},
		api.Install{ReadyWhen: []api.ReadyWhen{{APIVersion: "kagent.dev/v1alpha3", Kind: "Harness", Name: "one", Condition: "Ready"}}})
	runtime := charted("runtime", "1.0.0", map[string]string{"templates/a.yaml": `
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata: {name: one}
spec: {type: agent, targetRef: {apiVersion: apps/v1, kind: Deployment, name: agent}}`},
		api.Install{HealthCheckExprs: []api.HealthCheckExpr{{APIVersion: "agent.kagenti.dev/v1alpha1", Kind: "AgentRuntime", Current: "status.configuredPods > 0"}}})
	// They only come after the packages of their CRDs, so that those can be removed from under them.
	harness.Requires, runtime.Requires = []string{"?kagent-crds"}, []string{"?kagenti-operator-chart"}
	w.Offer(harness, runtime)
	harnessObject, runtimeObject := w.Object("kagent.dev/v1alpha3 Harness", "one"), w.Object("agent.kagenti.dev/v1alpha1 AgentRuntime", "one")

	install := w.Start("install", "harness", "runtime", "--yes")
	install.AwaitOutput("no condition Ready")
	install.AwaitOutput("is not true yet")
	harnessObject.Patch(`{"status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Up", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`, "status")
	runtimeObject.Patch(`{"status": {"configuredPods": 1}}`, "status")
	install.Wait().Exits(0)
	kept := uidsKept(harnessObject, runtimeObject)

	w.Fails("rollback", "kagent-crds").Says("distro")
	for _, c := range realCharts {
		if len(c.versions) > 1 {
			w.OK("rollback", c.name, "--force")
		}
	}
	w.OK("drift", "--exit-code")
	kept()
	w.Object("Package", "kagenti-operator-chart").Patch(`{"spec": {"components": {"kagenti-operator-chart": {"upgradeCRDs": "CreateReplace"}}}}`)
	w.OK("install", "kagent-crds@0.10.0", "kagenti-operator-chart", "--yes")
	kept()
	w.OK("remove", "distro", "kagent-crds", "kagenti-operator-chart", "--autoremove", "--yes")
	kept()
	kubetest.Is(w.T, w.Tool("helm", "list", "-A", "--all", "--short").Stdout, "harness\nruntime\n")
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
