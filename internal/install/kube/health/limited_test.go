package health_test

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestTheRightToGetIsEnoughToWait(t *testing.T) {
	c, _ := start(t)
	watcher := health.NewWatcher(c.Limited("{apiGroups: [apps, batch], resources: [deployments, jobs], verbs: [get]}"))
	defer watcher.Close()
	Must(t, watcher.AwaitReady(t.Context(), c.Apply(Web("", "")+"---"+Job("a", "", "")+"---"+Job("b", "", "")), nil, nil))
	Is(t, c.Field(WebRef, "status", "readyReplicas"), "1")
	Says(t, watcher.AwaitReady(t.Context(), c.Apply(Job("c", "", Failing)), nil, nil), "BackoffLimitExceeded")
}

func TestAClaimThatWaitsForItsFirstConsumerIsReady(t *testing.T) {
	c, _ := start(t)
	for _, mode := range []string{"WaitForFirstConsumer", "Immediate"} {
		class := c.Apply(fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS-%d}, provisioner: example.test/none, volumeBindingMode: %s}", len(mode), mode))[0].GetName()
		t.Cleanup(func() { c.Delete("storage.k8s.io/v1 StorageClass " + class) })
		c.Apply(fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c%d}, spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", len(mode), class))
	}
	claims := c.Objects("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c20}}\n---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c9}}")
	// finds waits until the claim that binds at once is the only one that is not healthy.
	finds := func(as *kube.Cluster, warnings int) {
		t.Helper()
		Eventually(t, "the claims are told apart", func() bool {
			found, err := health.Check(t.Context(), as, claims, nil)
			Must(t, err)
			return len(found) == 1+warnings && found[0].Warning == (warnings > 0) && found[warnings].Object.Name == "c9" && !found[warnings].Warning
		})
	}
	finds(c.Cluster, 0)
	finds(c.Limited("{apiGroups: [''], resources: [persistentvolumeclaims, events], verbs: [get, list]}"), 0)
	finds(c.Limited("{apiGroups: [''], resources: [persistentvolumeclaims], verbs: [get]}"), 1)
}

func TestAStuckPodThatMayNotBeDeletedIsNamed(t *testing.T) {
	c, watcher := start(t)
	set := func(annotations string) string {
		return `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}, annotations: {` + annotations + `}}, spec: {containers: [{name: db, image: example.test/db}]}}}}`
	}
	c.Apply(set(Failing))
	Eventually(t, "the pod crashes", func() bool {
		phase, _ := Lookup(c.Live("v1 Pod db-0"), "status", "phase")
		return phase == "Running"
	})
	limited := c.Limited("{apiGroups: [''], resources: [pods], verbs: [list]}")
	ctx, timeOut := EndingWith(t, context.DeadlineExceeded)
	err := watcher.With(health.Options{
		Warn: when("may not be deleted", timeOut),
		DeletePod: func(ctx context.Context, pod *corev1.Pod) (bool, error) {
			err := limited.Typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
			return err == nil, err
		},
	}).AwaitReady(ctx, c.Apply(set("mended: x")), nil, nil)
	Says(t, hint.Of(err), "kubectl delete pod db-0 -n "+c.Namespace)

	c.Delete("v1 Pod db-0")
	Must(t, watcher.AwaitReady(t.Context(), c.Apply(set("mended: x")), nil, nil))
}
