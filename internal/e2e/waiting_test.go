//go:build unix

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// inBothModes runs a test with the CLI as the writer, and again with the operator, which lead starts.
func inBothModes(t *testing.T, test func(w *world.World, lead func() *world.Process)) {
	t.Parallel()
	t.Run("CLI", func(t *testing.T) { test(world.New(t), func() *world.Process { return nil }) })
	t.Run("operator", func(t *testing.T) {
		w := world.New(t)
		test(w, func() *world.Process { return runOperator(w, "--retry-backoff", "1h", "--retry-backoff-max", "1h") })
	})
}

func workloadOf(kind, name, spec, annotations string) string {
	return "\n{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: " + name + "}, spec: {" + spec + " selector: {matchLabels: {app: " + name + `}},
  template: {metadata: {labels: {app: ` + name + "}, annotations: {" + annotations + `}}, spec: {containers: [{name: app, image: "example.test/app:{{ .Chart.AppVersion }}"}]}}}}
`
}

func TestWhatNeverTurnsReadyByItselfIsNotWaitedFor(t *testing.T) {
	inBothModes(t, func(w *world.World, lead func() *world.Process) {
		idle := func(version string) fixture.Package {
			return charted("app", version, map[string]string{"templates/all.yaml": workloadOf("DaemonSet", "agent", "updateStrategy: {type: OnDelete},", "") + `---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: agent}, spec: {maxUnavailable: ` + version[:1] + `, selector: {matchLabels: {app: agent}}}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.test/none, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: backups}, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: LoadBalancer, loadBalancerClass: example.test/none, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}}`})
		}
		w.Offer(idle("1.0.0"), idle("2.0.0"))
		operator := lead()
		const warning = "Service %ID%/front: its load balancer has no address yet"
		w.OK("install", "app@1", "--yes").StderrHas("warning: app: " + warning)
		defer w.Object("storage.k8s.io/v1 StorageClass", "%ID%").Delete()
		w.OK("install", "app@2", "--yes")
		w.OK("status", "app").StdoutHas("healthy", "warning: "+warning).Omits("not healthy")
		if operator != nil {
			operator.AwaitStderr(warning)
		}
	})
}

func TestAStatefulSetsBrokenPodIsReplaced(t *testing.T) {
	w := world.New(t)
	db := func(version, annotations, more string) fixture.Package {
		return charted("db", version, map[string]string{"templates/db.yaml": workloadOf("StatefulSet", "db", "", annotations) + more})
	}
	// The Job fails the upgrade when the test says so.
	w.Offer(db("1.0.0", kubetest.Failing, ""), db("2.0.0", "", ""), db("3.0.0", kubetest.Failing, "---"+kubetest.Job("check", "", "sim.test/ready-after: 1h")))
	pod := w.Object("v1 Pod", "db-0")
	crashes := func() {
		pod.Await("CrashLoopBackOff", "status", "containerStatuses", "0", "state", "waiting", "reason")
	}
	const replaced = "pod db-0 of an outdated revision was deleted"

	first := w.Start("install", "db@1", "--yes")
	crashes()
	first.Kill()
	first.FreeLeases()
	w.OK("install", "db@2", "--yes").StderrHas(replaced)

	upgrade := w.Start("install", "db@3", "--yes")
	crashes()
	w.Object("batch/v1 Job", "check").AwaitField("status", "active")
	w.Object("batch/v1 Job", "check").Patch(`{"spec": {"activeDeadlineSeconds": 1}}`)
	upgrade.Wait().Exits(1).StderrHas(replaced, "rolled back to 2.0.0")
	pod.Has("example.test/app:2.0.0", "spec", "containers", "0", "image")
}

// gatedApp's Widget turns ready when the test says so.
func gatedApp(version string) fixture.Package {
	return charted("app", version, map[string]string{
		"crds/crd.yaml": kubetest.WidgetCRD("note: {type: string}"), "templates/widget.yaml": kubetest.Widget("note: '" + version + "'"),
	}, api.Install{HealthCheckExprs: []api.HealthCheckExpr{{APIVersion: "%ID%.test/v1", Kind: "Widget", Current: "spec.note == '1.0.0' || status.phase == spec.note"}}})
}

func TestAnOutageFailsNoRevision(t *testing.T) {
	inBothModes(t, func(w *world.World, lead func() *world.Process) {
		w.Offer(gatedApp("1.0.0"), gatedApp("2.0.0"), gatedApp("3.0.0"))
		w.OK("install", "app@1", "--yes")
		p, widget := w.Proxy(), w.Object(widgetKind, "one")
		operator := lead()
		awaitRequest := func(path string, watch bool) {
			w.Eventually("a request for "+path, func() bool {
				return slices.ContainsFunc(p.Requests(), func(r proxy.Request) bool { return strings.HasSuffix(r.Path, path) && r.Query.Has("watch") == watch })
			})
		}
		cutDuring := func(version string, flags ...string) *world.Process {
			upgrade := w.Start(append([]string{"install", "app@" + version, "--yes"}, flags...)...)
			widget.Await(version, "spec", "note")
			awaitRequest("/widgets", true)
			p.Cut()
			p.Reset()
			return upgrade
		}

		upgrade := cutDuring("2.0.0")
		// Once the writer has given the watch up, it says so.
		if operator == nil {
			upgrade.AwaitStderr("it cannot be read")
		} else {
			awaitRequest("/packages/app/status", false)
		}
		widget.Patch(`{"status": {"phase": "2.0.0"}}`, "status")
		p.Inject(nil)
		upgrade.Wait().Exits(0)

		p.Reset()
		upgrade = cutDuring("3.0.0", "--timeout", "3s")
		if operator == nil {
			upgrade.Wait().Exits(1).StderrHas("the cluster is unreachable", "run the same command again")
			upgrade.FreeLeases()
		} else {
			operator.AwaitStderr("the cluster is unreachable")
		}
		w.Object("PackageRevision", "app-3").Has("Applying", "status", "phase")
		kubetest.Is(w.T, w.Releases()["app"], "{3 pending-upgrade}")
		widget.Patch(`{"status": {"phase": "3.0.0"}}`, "status")
		p.Inject(nil)
		if operator == nil {
			upgrade = w.Start("install", "app@3.0.0", "--yes")
		}
		upgrade.Wait().Exits(0)
		hasHistory(w, "app", "3.0.0 Applied", "2.0.0 Superseded", "1.0.0 Superseded")
		kubetest.Is(w.T, w.Releases()["app"], "{3 deployed}")
	})
}
