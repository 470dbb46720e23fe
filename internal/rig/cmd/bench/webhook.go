package main

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
)

const webhookObjects = `
{apiVersion: v1, kind: Service, metadata: {namespace: kubepkg-system, name: kubepkg-webhook}, spec: {type: ExternalName, externalName: localhost}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: judged, labels: {kubepkg.dev/image-policy: enforce}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: free}}
`

// webhook times dry runs of pods, in turn in a namespace that has the policy and in one that has not.
func (b *bench) webhook() {
	const sources, pinsEach = 100, 50
	rounds := 3000 / *shrink
	b.onNewCluster(func(c *cluster.Cluster) {
		s := storeOf(c)
		check(s.EnsureCRDs(b.ctx))
		image := func(n int) string { return fmt.Sprintf("example.test/team%d/app%d:1.0.0", n/pinsEach, n) }
		for i := range sources {
			source := &api.PackageSource{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", i)}}
			for n := i * pinsEach; n < (i+1)*pinsEach; n++ {
				source.Spec.Images = append(source.Spec.Images, image(n)+"@"+api.Digest([]byte(image(n))))
			}
			check(s.Create(b.ctx, source))
		}
		defer b.startPolicy(s).stop()
		admit := func(namespace string, n int) (_ time.Duration, pinned bool) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod"}}
			for i := range 3 {
				pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: fmt.Sprint("c", i), Image: image((n*3 + i) % (sources * pinsEach))})
			}
			started := time.Now()
			admitted, err := s.Cluster.Typed.CoreV1().Pods(namespace).Create(b.ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return time.Since(started), err == nil && strings.Contains(admitted.Spec.Containers[0].Image, "@")
		}
		await("the webhook", func() bool { _, pinned := admit("judged", 0); return pinned })
		var with, without []time.Duration
		for n := range rounds {
			judged, pinned := admit("judged", n)
			free, _ := admit("free", n)
			if with, without = append(with, judged), append(without, free); !pinned {
				check(errors.New("the webhook did not pin a pod's image"))
			}
		}
		milliseconds := func(times []time.Duration, percentile int) float64 {
			return ratio(slices.Sorted(slices.Values(times))[len(times)*percentile/100], time.Millisecond)
		}
		summary := func(times []time.Duration) string {
			return fmt.Sprintf("median %.1f ms, 99th percentile %.1f ms", milliseconds(times, 50), milliseconds(times, 99))
		}
		row(fmt.Sprintf("%d pods of three containers, with %d pinned images", rounds, sources*pinsEach), summary(with), "no webhook: "+summary(without),
			bound{"ms added at the 99th percentile", milliseconds(with, 99) - milliseconds(without, 99), 5})
	})
}

// startPolicy runs the operator behind the chart's webhook configuration.
func (b *bench) startPolicy(s *store.Store) *process {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	check(listener.Close())
	operator := b.startOperator(s, "--image-policy", "enforce", "--webhook-namespace", api.SystemNamespace, "--webhook-port", port)
	b.kubepkg("operator chart")
	helm := b.start(b.tool("helm"), strings.Fields("template kubepkg kubepkg-operator.tgz -n kubepkg-system --kube-version 1.34.0 --set imagePolicy=enforce -s templates/webhook.yaml")...)
	helm.wait()
	rendered := helm.output.String()
	b.write("webhook.yaml", webhookObjects+strings.ReplaceAll(rendered[strings.LastIndex(rendered, "---"):], "port: 443", "port: "+port))
	b.run(b.tool("kubectl"), "apply", "-f", "webhook.yaml")
	return operator
}
