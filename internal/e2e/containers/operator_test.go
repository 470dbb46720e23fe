package containers

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// server is a component whose container runs command. With gated, its pod waits until the test lets it be scheduled.
func server(name, command string, gated bool, dependsOn ...string) fixture.Component {
	template := strings.Replace(fixture.Deployment, `image: "example.test/app:{{ .Chart.AppVersion }}"}`,
		`image: "`+nodeRegistry+`/pause:1", command: [`+command+`], env: [{name: VERSION, value: {{ .Chart.AppVersion }}}]}
      terminationGracePeriodSeconds: 1`, 1)
	if gated {
		template += "      schedulingGates: [{name: example.test/wait}]\n"
	}
	return fixture.Component{Name: name, Install: api.Install{DependsOn: dependsOn}, Files: map[string]string{"templates/deployment.yaml": template}}
}

func shopAt(version, command string, gated bool) fixture.Package {
	return fixture.Package{Name: "shop", Version: version, RollbackSafe: true, Components: []fixture.Component{server("db", "/pause", false), server("web", command, gated, "db")}}
}

func pods(w *world.World, namespace, selector string) []corev1.Pod {
	list, err := w.Kube.Typed.CoreV1().Pods(namespace).List(w.T.Context(), metav1.ListOptions{LabelSelector: selector})
	w.Must(err)
	return list.Items
}

func reallyRuns(w *world.World, version string) {
	w.T.Helper()
	w.Object("Package", "shop").Await(version, "status", "version")
	w.Eventually("containers of "+version, func() bool {
		running := 0
		for _, pod := range pods(w, w.ID, "app") {
			if statuses := pod.Status.ContainerStatuses; len(statuses) == 1 && statuses[0].State.Running != nil && pod.Spec.Containers[0].Env[0].Value == version {
				running++
			}
		}
		return running == 2
	})
}

func pushOperator(w *world.World) {
	image, err := crane.Load(operatorImage)
	w.Must(err)
	w.Must(crane.Push(image, nodeRegistry+"/kubepkg:test", crane.Insecure))
}

func TestTheOperatorAsAPod(t *testing.T) {
	w := newWorld(t)
	pushOperator(w)
	w.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: kubepkg-system, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	w.OK("operator", "install", "--image", nodeRegistry+"/kubepkg:test", "--set", "retry.backoff=10m")

	w.Offer(shopAt("1.0.0", "/pause", false))
	w.Object("Repository", "main").Patch(`{"spec":{"interval":"1s"}}`)
	w.OK("install", "shop", "--yes").StderrHas("The operator applies the plan")
	reallyRuns(w, "1.0.0")
	w.Publish(shopAt("1.0.1", "/pause", false))
	reallyRuns(w, "1.0.1")

	shop := w.Object("Package", "shop")
	shop.Patch(`{"spec":{"upgrade":{"timeout":"20s"}}}`)
	w.Publish(shopAt("1.0.2", "/missing", false))
	shop.Await(api.ReasonUpgradeRolledBack, "status", "conditions", "Ready", "reason")
	reallyRuns(w, "1.0.1")

	w.Publish(shopAt("1.0.3", "/pause", true))
	shop.Patch(`{"spec":{"version":"1.0.3","upgrade":null}}`)
	var gated string
	w.Eventually("the upgrade to be halfway", func() bool {
		for _, pod := range pods(w, w.ID, "app=web") {
			if len(pod.Spec.SchedulingGates) > 0 {
				gated = pod.Name
			}
		}
		return gated != ""
	})
	before := w.Releases()["db"]
	lock := w.Object("coordination.k8s.io/v1 Lease", "kubepkg-system/apply.%GROUP%")
	leader := lock.Field("spec", "holderIdentity")
	killLeader(w, leader)
	w.Eventually("another leader", func() bool {
		next, _ := lock.Lookup("spec", "holderIdentity")
		return next != "" && next != leader
	})
	w.Object("v1 Pod", gated).Patch(`{"spec":{"schedulingGates":null}}`)
	shop.Await(api.ReasonSucceeded, "status", "conditions", "Ready", "reason")
	reallyRuns(w, "1.0.3")
	if after := w.Releases()["db"]; after != before {
		t.Errorf("db went from %v to %v", before, after)
	}

	w.OK("operator", "uninstall")
	reallyRuns(w, "1.0.3")
	w.OK("remove", "shop", "--yes")
}

// killLeader has the runtime send SIGKILL, since a deleted pod would get the chance to hand over.
func killLeader(w *world.World, identity string) {
	for _, pod := range pods(w, api.SystemNamespace, "") {
		if strings.Contains(identity, pod.Name) {
			id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
			w.Launch(exec.Command("ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "KILL", id)).Wait().Exits(0)
			return
		}
	}
	w.T.Fatalf("no pod is the leader %q", identity)
}
