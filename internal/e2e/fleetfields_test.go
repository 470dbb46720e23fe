//go:build unix

package e2e

import (
	"encoding/base64"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// The hub is its own member in these tests.

func TestAFailedListingRemovesNothing(t *testing.T) {
	w := world.New(t)
	w.Publish(fixture.Package{Name: "app"})
	direct := w.Kubeconfig
	memberLink := w.Proxy()
	w.OK("cluster", "add", "self", "--kubeconfig", w.Kubeconfig)
	w.Kubeconfig = direct
	hubLink := w.Proxy()
	operator := runOperator(w)
	w.Apply(setManifest(w, "base", "REPOSITORIES, packages: [{name: app}]"))
	awaitPhases(w, "base", "Done")
	kept := uidsKept(w.Object("Package", "app"), w.Object("Repository", "main"), w.ConfigMap("app"))
	refuse := func(link *proxy.Proxy, plural string) *atomic.Int32 {
		var listings atomic.Int32
		link.Reset()
		link.Inject(func(r proxy.Request) proxy.Fault {
			if r.Method != http.MethodGet || !strings.HasSuffix(r.Path, "/"+plural) {
				return proxy.Fault{}
			}
			if !r.Query.Has("watch") {
				listings.Add(1)
			}
			return proxy.Fault{Status: http.StatusForbidden}
		})
		return &listings
	}

	// Four tries outlast the grace that the hub gives an object before it deletes it.
	stopOperator(operator)
	listings := refuse(hubLink, "clusters")
	operator = runOperator(w)
	w.Eventually("the hub has tried four times to list its Clusters", func() bool { return listings.Load() >= 4 })
	kubetest.Is(t, firstWrite(hubLink, "/packagesets"), "-1")
	kept()

	refuse(memberLink, "packages")
	hubLink.Inject(nil)
	stopOperator(operator)
	runOperator(w)
	awaitPhases(w, "base", "Unreachable")
	memberLink.Inject(nil)
	awaitPhases(w, "base", "Done")
	kubetest.Is(t, memberLink.Writes(), "[]")
	kept()
}

func TestAMembersKubeconfigComesFromTheSecretThatItNames(t *testing.T) {
	w := world.New(t)
	config, err := clientcmd.LoadFromFile(w.Kubeconfig)
	w.Must(err)
	store := func(key string) {
		text, err := clientcmd.Write(*config)
		w.Must(err)
		w.Apply("{apiVersion: v1, kind: Secret, metadata: {name: " + key + "}, data: {" + key + ": " + base64.StdEncoding.EncodeToString(text) + "}}")
	}
	store("kubeconfig")
	store("value")
	user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]
	user.TokenFile, user.Token = w.Path(w.Write("token", user.Token)), ""
	store("unsafe")
	for name, ref := range map[string]string{"default": "name: kubeconfig", "keyed": "name: value, key: value", "keyless": "name: value", "unsafe": "name: unsafe, key: unsafe"} {
		w.Apply("{apiVersion: %GROUP%/v1, kind: Cluster, metadata: {name: " + name + "}, spec: {kubeconfigSecretRef: {namespace: %ID%, " + ref + "}}}")
	}
	runOperator(w, "--allow-unsafe-kubeconfigs")
	for _, name := range []string{"default", "keyed", "unsafe"} {
		w.Object("Cluster", name).Await(api.ReasonReachable, "status", "conditions", "Ready", "reason")
	}
	explains(w, w.Object("Cluster", "keyless"), "Ready", "%ID%/value has no key kubeconfig")

	w.OK("cluster", "add", "edge", "--kubeconfig", w.Kubeconfig, "--label", "env=test", "--label", "ring=1")
	w.OK("cluster", "add", "edge", "--kubeconfig", w.Kubeconfig, "--label", "env=prod").StdoutHas("Updated")
	w.Object("Cluster", "edge").Has(`{"env":"prod","ring":"1"}`, "metadata", "labels")
	stored := w.Object("v1 Secret", "kubepkg-system/cluster.edge.%GROUP%")
	stored.UID()
	w.OK("cluster", "add", "edge", "--kubeconfig", w.Kubeconfig, "-n", w.ID)
	stored.IsAbsent()
	stored = w.Object("v1 Secret", "%ID%/cluster.edge.%GROUP%")
	stored.UID()
	typeIn(w, "cluster remove edge", "cluster rm keyed", "cluster ls").StdoutHas("keyless").Omits("edge", "keyed")
	stored.IsAbsent()
	w.Object("v1 Secret", "value").UID()
}

func TestASetWritesWholeSpecsAndReportsItsGates(t *testing.T) {
	w := world.New(t)
	w.OK("cluster", "add", "self", "--kubeconfig", w.Kubeconfig)
	runOperator(w)
	w.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: %ID%}}")
	w.Apply(setManifest(w, "base", `
  repositories: [{name: main, spec: {url: "%SITE%/index.yaml", priority: 3, interval: 1h0m0s, allowExpired: 2h0m0s, allowUnsigned: true, publicKeys: [a],
    trust: {rootKeys: [a, b], rootThreshold: 2, format: TUF}, plainHTTPRegistries: ["%REGISTRY%"], secretRef: {namespace: "%ID%", name: login}}}],
  packages: [{name: app, spec: {version: ^1, variant: ha, repository: main, ignoreDependencies: [db], crdPolicy: Delete, revisionHistoryLimit: 3,
    upgrade: {atomic: false, timeout: 1m0s}, suspend: true, drift: Report, installRequirements: true, components: {web: {enabled: false, values: {a: 1},
    releaseName: front, namespace: shop, upgradeCRDs: Create, nullPaths: [/b], valuesFrom: [{kind: Secret, name: web}]}}}}],
  rollout: {gates: [{name: smoke, job: {namespace: "%ID%", spec: {template: {spec: {containers: [{name: smoke, image: example.test/smoke}]}}}}}, {name: review, approval: {}}]}`))
	set := w.Object("PackageSet", "base")
	set.Await(api.ReasonAwaitingApproval, "status", "conditions", "RolloutPaused", "reason")
	report := world.JSON[struct {
		Change        string
		NeedsApproval bool
		Gates         []api.GateStatus
		Clusters      []api.SetClusterStatus
	}](w.OK("set", "status", "base", "-o", "json"))
	kubetest.Is(t, report.Gates, "[{smoke true } {review false waiting for `kubepkg set approve base`}]")
	set.Has("true", "status", "gates", "0", "open")
	kubetest.Is(t, []any{report.NeedsApproval, report.Clusters[0].Message}, "[true waiting at the gate review]")
	w.Tool("kubectl", "get", "jobs", "-n", "%ID%", "-o", "jsonpath={.items[*].spec.template.spec.containers[*].env}").
		StdoutHas(`{"name":"KUBEPKG_SET","value":"base"}`, `{"name":"KUBEPKG_CHANGE","value":"`+report.Change+`"}`)

	w.OK("set", "approve", "base", "--change", report.Change)
	w.Object("Package", "app").Await(set.Field("spec", "packages", "0", "spec"), "spec")
	w.Object("Repository", "main").Has(set.Field("spec", "repositories", "0", "spec"), "spec")
	set.Await(report.Change, "status", "clusters", "0", "change")
	set.Await(`["app"]`, "status", "clusters", "0", "notReady")
	w.OK("set", "ls").StdoutHas("base", "1/1", "0/1")
}
