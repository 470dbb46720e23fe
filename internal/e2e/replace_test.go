//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const (
	jobKind         = "batch/v1 Job"
	statefulSetKind = "apps/v1 StatefulSet"
	bindingKind     = "rbac.authorization.k8s.io/v1 RoleBinding"

	// versionedBinding has a roleRef, which cannot change, for each version.
	versionedBinding = `apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "role-{{ .Chart.Version }}"}
`
	// versionedService has a name for each version, and always asks for the value port.
	versionedService = `apiVersion: v1
kind: Service
metadata: {name: "edge-{{ substr 0 1 .Chart.Version }}"}
spec: {type: NodePort, ports: [{port: 80, nodePort: {{ .Values.port }}}]}
`
)

var versionedJob = strings.Replace(kubetest.Job("setup", "", ""), "job:1", "job:{{ .Chart.Version }}", 1)

func TestWhatCannotChangeInPlaceIsReplacedOnRequest(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		db := made("db", versionedBinding, versionedJob, versionedService, failingJob)
		w.Offer(dbAt("1.0.0", db), dbAt("2.0.0", db))
		w.OK("install", "db@1", "--yes")
		port := w.Object("v1 Service", "edge-1").Field("spec", "ports", "0", "nodePort")
		binding, job := w.Object(bindingKind, "reader"), w.Object(jobKind, "setup")
		runsVersion := func(version string) {
			w.T.Helper()
			binding.Has("role-"+version, "roleRef", "name")
			job.Has("example.test/job:"+version, "spec", "template", "spec", "containers", "0", "image")
		}

		untouched := uidsKept(binding, job)
		w.Fails("install", "db@2", "--set", "port="+port, "--yes").
			StderrHas("2 problems", "cannot change roleRef", "--replace", "if the conflict is with Service %ID%/edge-1")
		untouched()

		w.Fails("install", "db@2", "--replace", "--set", "fail=true", "--yes").StderrHas("rolled back to 1.0.0")
		runsVersion("1.0.0")

		port = w.Object("v1 Service", "edge-1").Field("spec", "ports", "0", "nodePort")
		w.OK("install", "db@2", "--replace", "--set", "fail=false,port="+port, "--yes").
			StdoutHas("deletes first  Service %ID%/edge-1", "replaces       RoleBinding %ID%/reader", "Job %ID%/setup")
		runsVersion("2.0.0")
		w.Object("v1 Service", "edge-2").Has(port, "spec", "ports", "0", "nodePort")
		w.Object("v1 Service", "edge-1").IsAbsent()

		w.Fails("rollback", "db").StderrHas("roleRef", "--replace")
		w.Object("Package", "db").Patch(`{"spec": {"upgrade": {"replace": true}}}`)
		w.OK("install", "db", "--yes")
		w.OK("rollback", "db", "--to", "1").StdoutHas("replaces")
		runsVersion("1.0.0")
	})
}

const growingSet = `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: pg}
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: {{ .Values.app | default "pg" }} }}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: "%ID%", accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size | default "1Gi" }} }}}
  template:
    metadata: {labels: {app: {{ .Values.app | default "pg" }} }}
    spec: {containers: [{name: pg, image: example.test/pg:1}]}
`

func TestAReplacedStatefulSetKeepsItsPodsAndGrowsItsClaims(t *testing.T) {
	w := world.New(t)
	w.Apply(`
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: "%ID%"}, provisioner: example.test/none}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: "%ID%"}
spec: {storageClassName: "%ID%", capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /nowhere}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-pg-0}
spec: {storageClassName: "%ID%", volumeName: "%ID%", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
	w.Object(claimKind, "data-pg-0").Await("Bound", "status", "phase")
	spareClaim := strings.Replace(dataClaim, "[ReadWriteOnce]", `[{{ .Values.mode | default "ReadWriteOnce" }}]`, 1)
	w.Offer(dbAt("1.0.0", made("db", growingSet, spareClaim)))
	w.OK("install", "db", "--yes")
	set, pod, claim := w.Object(statefulSetKind, "pg"), w.Object("v1 Pod", "pg-0"), w.Object(claimKind, "data-pg-0")
	claim.Await(set.UID(), "metadata", "ownerReferences", "0", "uid")
	kept := uidsKept(pod, claim, w.Object(claimKind, "data"))

	w.Fails("install", "db", "--set", "mode=ReadWriteMany", "--replace", "--yes").StderrHas("PersistentVolumeClaim %ID%/data", "will not recreate it")
	w.Fails("install", "db", "--set", "size=2Gi,app=db", "--yes").StderrHas("spec.selector and spec.volumeClaimTemplates cannot be changed", "--replace")
	w.OK("plan", "db", "--set", "size=2Gi", "--replace").StderrHas("data-pg-0 stays at 1Gi")

	w.Object("storage.k8s.io/v1 StorageClass", "%ID%").Patch(`{"allowVolumeExpansion": true}`)
	w.OK("install", "db", "--set", "size=2Gi,app=db", "--replace", "--yes").StdoutHas("replaces  StatefulSet %ID%/pg", "grows     PersistentVolumeClaim %ID%/data-pg-0")
	kept()
	claim.Has("2Gi", "spec", "resources", "requests", "storage")
	pod.Await(set.UID(), "metadata", "ownerReferences", "0", "uid")
}

func TestAHookMayRemoveWhatCannotChange(t *testing.T) {
	w := world.New(t)
	hook := strings.Replace(kubetest.Job("recreate", "helm.sh/hook: pre-upgrade", ""), "spec:\n", "spec:\n  suspend: {{ .Values.held | default false }}\n", 1)
	db := made("db", versionedBinding, hook)
	w.Offer(dbAt("1.0.0", db), dbAt("2.0.0", db))
	w.OK("install", "db@1", "--yes")
	binding, written := w.Object(bindingKind, "reader"), w.ConfigMap("db").Field("metadata", "resourceVersion")

	w.Fails("install", "db@2", "--yes").StderrHas("unless a hook fixes that", "cannot change roleRef", "--replace")
	w.ConfigMap("db").Has(written, "metadata", "resourceVersion")

	upgrade := w.Start("install", "db@2", "--set", "held=true", "--yes")
	w.Object(jobKind, "recreate").Await("true", "spec", "suspend")
	binding.Delete()
	w.Object(jobKind, "recreate").Patch(`{"spec": {"suspend": false}}`)
	upgrade.Wait().Exits(0)
	binding.Has("role-2.0.0", "roleRef", "name")
}
