package e2e

import (
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// growingVolume is a storage class that lets claims grow, with one free volume.
const growingVolume = `
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %ID%}, provisioner: kubernetes.io/no-provisioner, allowVolumeExpansion: true}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %ID%}, spec: {storageClassName: %ID%, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /none}}}`

func TestWhatHasGrownStaysSo(t *testing.T) {
	w := world.New(t)
	w.Apply(growingVolume)
	w.Offer(fixture.Package{Name: "app", RollbackSafe: true, Components: []fixture.Component{{
		Values: "{size: 1Gi, replicas: 1, autoscaled: false, tag: a}",
		Files: map[string]string{"templates/all.yaml": `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, labels: {tag: {{ .Values.tag }} }},
  spec: {storageClassName: %ID%, accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size }} }}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  {{ with .Values.replicas }}replicas: {{ . }}{{ end }}
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "example.test/app:1"}]}}
{{- if .Values.autoscaled }}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
{{- end }}`},
	}}})
	claim, web := w.Object("v1 PersistentVolumeClaim", "data"), w.Object("apps/v1 Deployment", "web")
	const stays = "PersistentVolumeClaim %ID%/data keeps its size of 2Gi, since a claim cannot shrink to 1Gi"
	w.OK("install", "app", "--set", "autoscaled=true", "--yes")
	web.Patch(`{"spec":{"replicas":2}}`, "scale")

	w.OK("install", "app", "--set", "size=2Gi,tag=b,replicas=0", "--yes").Omits("keeps its size")
	web.Has("2", "spec", "replicas")
	w.OK("rollback", "app", "--yes").StderrHas(stays)
	web.Has("2", "spec", "replicas")
	claim.Has("2Gi", "spec", "resources", "requests", "storage")
	claim.Has("a", "metadata", "labels", "tag")
	w.OK("drift", "--exit-code")

	w.OK("install", "app", "--set", "size=1Gi,tag=c,replicas=1,autoscaled=false", "--yes").StderrHas(stays)
	web.Has("1", "spec", "replicas")
	claim.Has("c", "metadata", "labels", "tag")
}

func TestAnUpgradeGoesOnAfterItsHookHasFailed(t *testing.T) {
	w := world.New(t)
	version := func(version, variable, labels string) fixture.Package {
		web := kubetest.Web("", "env: [{name: PASSWORD, "+variable+"}]")
		return fixture.Package{Name: "app", Version: version, Components: []fixture.Component{{Files: map[string]string{
			"templates/web.yaml":  strings.Replace(web, "{name: web}", "{name: web, labels: {"+labels+"}}", 1),
			"templates/hook.yaml": kubetest.Job("migrate", "helm.sh/hook: pre-upgrade", `sim.test/fail: "{{ .Values.fail | default false }}"`),
		}}}}
	}
	const fromSecret = "valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}"
	w.Offer(version("1.0.0", "value: plain", ""), version("2.0.0", fromSecret, "tier: new"), version("2.0.1", fromSecret, ""))
	web := w.Object("apps/v1 Deployment", "web")
	w.OK("install", "app@1.0.0", "--yes")
	web.Patch(`{"metadata":{"labels":{"tier":"theirs"}}}`)
	w.Fails("install", "app@2.0.0", "--set", "fail=true", "--yes").StderrHas("pre-upgrade hook")
	w.Fails("install", "app@2.0.0", "--yes").StderrHas("pre-upgrade hook")
	w.OK("install", "app@2.0.1", "--set", "fail=false", "--yes")
	web.Has(`{"name":"PASSWORD","valueFrom":{"secretKeyRef":{"key":"k","name":"s","optional":true}}}`, "spec", "template", "spec", "containers", "0", "env", "0")
	web.Has("theirs", "metadata", "labels", "tier")
}
