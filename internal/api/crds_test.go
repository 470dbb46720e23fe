package api_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/manifest"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestTheServerAndTheCLIApplyTheSameRules(t *testing.T) {
	w := world.On(t, cluster.SharedAPIServer(t))
	w.Must(w.Store.EnsureCRDs(t.Context()))
	create := func(version, kind, spec string, dryRun ...string) (text string, err error) {
		text = fmt.Sprintf("{apiVersion: %s/%s, kind: %s, metadata: {name: x}, spec: %s}", w.Group, version, kind, spec)
		obj := &unstructured.Unstructured{}
		w.Must(yaml.Unmarshal([]byte(text), obj))
		resource := schema.GroupVersionResource{Group: w.Group, Version: version, Resource: strings.Replace(strings.ToLower(kind)+"s", "ys", "ies", 1)}
		_, err = w.Kube.Dynamic.Resource(resource).Create(context.Background(), obj, metav1.CreateOptions{DryRun: dryRun, FieldValidation: "Strict"})
		return text, err
	}
	const chart = "chart: {repository: 'oci://r', name: c, version: 1.0.0}"
	variant := func(body string) string { return "{variants: [{name: default, " + body + "}]}" }
	for _, c := range []struct {
		kind, spec string
		valid      bool
	}{
		{"PackageSource", variant("requires: [{package: a, variant: ha}, {capability: b}], components: [{name: c, " + chart + "}]"), true},
		{"PackageSource", variant("requires: [{package: a, capability: b}]"), false},
		{"PackageSource", variant("requires: [{optional: true}]"), false},
		{"PackageSource", variant("requires: [{capability: b, variant: ha}]"), false},
		{"PackageSource", variant("components: [{name: c}]"), false},
		{"PackageSource", variant("components: [{name: c, path: p, " + chart + "}]"), false},
		{"PackageSource", variant("components: [{name: c, valuesFiles: [v], " + chart + "}]"), false},
		{"PackageSource", variant("components: [{name: c, chart: {repository: 'ftp://r', name: c, version: 1.0.0}}]"), false},
		{"PackageSource", variant("components: [{name: c, chart: {repository: 'oci://r', name: c, version: 1.0.0, digest: abc}}]"), false},
		{"PackageSource", "{sourceRef: {kind: GitRepository, name: a, namespace: b}}", true},
		{"PackageSource", "{sourceRef: {kind: GitRepository, name: a}}", false},
		{"PackageSource", "{sourceRef: {kind: OCIArtifact}}", false},
		{"PackageSource", "{build: -1}", false},
		{"Package", "{components: {a: {values: {any: [thing]}, nullPaths: [/a]}}, upgrade: {timeout: 90s}}", true},
		{"Package", "{revisionHistoryLimit: 0}", false},
		{"Package", "{crdPolicy: Keep}", false},
		{"Package", "{upgrade: {timeout: soon}}", false},
		{"Repository", "{url: 'https://r', plainHTTPRegistries: ['[::1]:5000'], trust: {rootKeys: [k]}}", true},
		{"Repository", "{url: 'https://r', plainHTTPRegistries: ['http://r']}", false},
		{"Repository", "{url: 'https://r', trust: {rootKeys: []}}", false},
		{"Repository", "{url: 'https://r', trust: {rootKeys: [k], format: tuf}}", false},
	} {
		for _, version := range append([]string{api.Version}, api.DeprecatedVersions...) {
			text, serverErr := create(version, c.kind, c.spec, metav1.DryRunAll)
			_, ownErr := manifest.Parse("file", []byte(text), manifest.Options{Group: w.Group})
			if (serverErr == nil) != c.valid || (ownErr == nil) != c.valid {
				t.Errorf("%s\nthe server says: %v\nkubepkg says: %v", text, serverErr, ownErr)
			}
		}
	}

	_, err := create(api.Version, "PackageRevision", "{package: a, revision: 1, snapshot: {source: {}, package: {}}}")
	w.Must(err)
	_, err = w.Store.Resource("packagerevisions").Patch(t.Context(), "x", types.MergePatchType, []byte(`{"spec":{"version":"2.0.0"}}`), metav1.PatchOptions{})
	if err == nil {
		t.Error("a revision's spec could be changed")
	}
}
