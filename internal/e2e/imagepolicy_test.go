//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// startPolicy runs the operator outside the cluster, behind the chart's own webhook configuration.
func startPolicy(w *world.World, mode string) *world.Process {
	operator := runOperator(w, strings.Fields("--image-policy "+mode+" --health-probe-bind-address 127.0.0.1:0 --webhook-port 0 --webhook-namespace kubepkg-system"+
		" --webhook-service %ID%-webhook --webhook-secret %ID%-tls --webhook-config %ID%-images")...)
	port := regexp.MustCompile(`"serving the image policy","address":"[^"]*:(\d+)"`).FindStringSubmatch(operator.Stderr())[1]
	w.OK("operator", "chart")
	rendered := w.Tool("helm", "template", "%ID%", "kubepkg-operator.tgz", "-n", "kubepkg-system", "--kube-version", "1.34.0", "--set", "imagePolicy="+mode, "-s", "templates/webhook.yaml").Stdout
	w.Apply("{apiVersion: v1, kind: Service, metadata: {namespace: kubepkg-system, name: %ID%-webhook}, spec: {type: ExternalName, externalName: localhost}}\n" +
		strings.ReplaceAll(rendered[strings.LastIndex(rendered, "---"):], "port: 443", "port: "+port))
	w.Eventually("the webhook to be ready", func() bool { return served(w, operator, "probes", "/readyz") == "ok\n" })
	return operator
}

// This is one test, since every webhook is called for every labelled namespace of the cluster.
func TestTheImagePolicy(t *testing.T) {
	w := world.New(t)
	ctx, pods := t.Context(), w.Kube.Typed.CoreV1().Pods(w.ID)
	pinned := "example.test/app:1@sha256:" + strings.Repeat("a", 64)
	create := func(name, image string, dryRun ...string) (*corev1.Pod, error) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: image}}}}
		return pods.Create(ctx, pod, metav1.CreateOptions{DryRun: dryRun})
	}
	pinsTags := func() bool {
		pod, err := create("probe", "example.test/app:1", metav1.DryRunAll)
		return err == nil && pod.Spec.Containers[0].Image == pinned
	}
	events := func() string { return w.Tool("kubectl", "get", "events", "-n", "%ID%", "-o", "wide").Stdout }
	namespace := w.Object("v1 Namespace", w.ID)
	label := []string{"metadata", "labels", api.LabelImagePolicy}
	w.Offer(running("app", "1.0.0", "example.test/app:1", pinned), running("loose", "1.0.0", "example.test/loose:1"))
	operator := startPolicy(w, "enforce")
	w.OK("install", "app", "--yes")
	namespace.Has("enforce", label...)
	w.Eventually("tags to be pinned", pinsTags)

	_, err := create("dry", "example.test/dry:1", metav1.DryRunAll)
	kubetest.Says(t, err, "no package pins the image example.test/dry:1")
	_, err = create("bad", "example.test/bad:1")
	kubetest.Says(t, err, "pods.images.kubepkg.dev", "denied")
	w.Eventually("an Event", func() bool { return strings.Contains(events(), "ImageRefused") })
	kubetest.Says(t, events(), "kubepkg-image-policy", "namespace/"+w.ID)
	kubetest.Omits(t, events(), "example.test/dry")

	got(create("good", "example.test/app:1"))
	kubectl := func(line string) world.Result {
		return w.Launch(w.ToolCommand("kubectl", strings.Fields(line+" -n %ID%")...)).Wait()
	}
	kubectl("set image pod/good a=example.test/bad:1").Exits(1).StderrHas("no package pins")
	kubectl("debug good --profile general --image example.test/shell:1").Exits(1).StderrHas("no package pins the image example.test/shell:1")

	secret := w.Object("v1 Secret", "kubepkg-system/%ID%-tls")
	secret.Delete()
	w.Eventually("a new certificate", func() bool {
		if !pinsTags() {
			t.Error("a pod was not admitted during the renewal")
		}
		return strings.Count(operator.Stderr(), "serving a certificate") == 2
	})

	w.OK("images", "--cluster", "--audit", "-n", "%ID%").StdoutHas("Every image")
	w.OK("install", "loose", "--yes")
	namespace.Await("warn", label...)
	kubectl("run warned --image example.test/warned:1").Exits(0).StderrHas("Warning: no package pins the image example.test/warned:1")
	w.Fails("images", "--cluster", "--audit", "-n", "%ID%").StdoutHas("app,loose", "ReplicaSet/loose-", "Pod/warned").StderrHas("2 images that no package pins")
	w.OK("images", "--cluster", "-n", "%ID%").StdoutHas("example.test/app:1").StderrHas("kubepkg 1.3 would fail here")
	w.OK("remove", "loose", "--yes")
	namespace.Await("enforce", label...)

	stopOperator(operator)
	_, err = create("alone", pinned)
	kubetest.Says(t, err, "failed calling webhook")
	kubectl("label pod good other=update").Exits(0)
	runOperator(w)
	namespace.AwaitLacks(label...)
	got(create("free", "example.test/bad:1"))
}
