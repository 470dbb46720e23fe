//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestAnInterruptedReplacementShrinksNoStatefulSet(t *testing.T) {
	t.Parallel()
	const statefulSet = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: pg}
spec:
  serviceName: v{{ .Chart.Version | trunc 1 }}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: pg}}
  template: {metadata: {labels: {app: pg}}, spec: {containers: [{name: main, image: example.test/pg}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`
	for name, next := range map[string][]string{
		"the same command": {"install", "db@2", "--replace", "--yes"},
		"a rollback":       {"rollback", "db", "--force", "--yes"},
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			w.Offer(dbAt("1.0.0", made("db", statefulSet)), dbAt("2.0.0", made("db", statefulSet)))
			w.OK("install", "db@1", "--wait", "never", "--yes")
			set := w.Object("apps/v1 StatefulSet", "pg")
			set.Patch(`{"spec": {"replicas": 3}}`)
			w.Object("v1 Pod", "pg-2").AwaitField("metadata", "uid")
			kept := uidsKept(w.Object(claimKind, "data-pg-2"))

			createsIt := func(r proxy.Request) bool {
				return r.Method == http.MethodPost && strings.HasSuffix(r.Path, "/statefulsets")
			}
			trap := w.SetTrap(w.Proxy(), createsIt, false, func() *world.Process { return w.Start("install", "db@2", "--replace", "--yes") })
			if !trap.Await(trap.Victim) {
				t.Fatal("the StatefulSet was not made anew")
			}
			set.IsAbsent()
			w.OK(next...)
			set.Has("3", "spec", "replicas")
			kept()
		})
	}
}
