package drift_test

import (
	"testing"

	"github.com/kubepkg/kubepkg/internal/install/inspect/drift"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestEntriesThatShareAMergeKey(t *testing.T) {
	c, release := install(t, "{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {ports: [{name: https, port: 443}, {name: quic, port: 443, protocol: UDP}]}}\n---"+
		Web("", "env: [{name: A, value: first}, {name: A, value: last}]"))
	reader := c.Limited("{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}")
	Is(t, find(t, c.Cluster, release), "[]")
	Is(t, find(t, reader, release), "[]")

	c.Patch("v1 Service edge", "person", "spec: {ports: [{$patch: replace}, {name: https, port: 443}]}")
	c.Patch(WebRef, "person", "spec: {template: {spec: {containers: [{name: app, env: [{$patch: replace}, {name: A, value: first}, {name: A, value: edited}]}]}}}")
	Says(t, find(t, reader, release), "spec.ports[quic]", "env[1].value")
	found := find(t, c.Cluster, release)
	Says(t, found, "spec.ports[quic]", "env[1].value")
	Must(t, drift.Fix(t.Context(), c.Cluster, found))
	Is(t, find(t, c.Cluster, release), "[]")
	Is(t, c.Field("v1 Service edge", "spec", "ports", "1", "protocol"), "UDP")
	Is(t, c.Field(WebRef, "spec", "template", "spec", "containers", "0", "env"), "[map[name:A value:first] map[name:A value:last]]")
}
