package render

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
)

func sourceOf(t *testing.T, text string) *api.PackageSourceSpec {
	t.Helper()
	source := &api.PackageSourceSpec{}
	if err := yaml.UnmarshalStrict([]byte(text), source); err != nil {
		t.Fatal(err)
	}
	return source
}

// testdata/flux.yaml is what render prints. People commit that output, so any difference shows up in their
// repositories, and the manual must name it as a corrected default.
func TestFluxOutputDoesNotChangeUnnoticed(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	packages := []Package{{
		Name: "base", Variant: "default", PlainHTTP: func(location string) bool { return artifact.RegistryOf(location) == "plain.test" },
		Source: sourceOf(t, `
variants:
  - name: default
    components:
      - name: crds
        chart: {repository: "oci://plain.test/charts", name: crds, version: 1.0.0+build}
        install: {namespace: base, privileged: true, upgradeCRDs: CreateReplace}
      - name: operator
        chart: {repository: "https://charts.test/stable", name: operator, version: 2.0.0}
        install:
          namespace: base
          releaseName: base-operator
          dependsOn: [crds]
          waitStrategy: poller
          healthCheckExprs:
            - {apiVersion: example.test/v1, kind: Widget, current: has(status.up)}
            - {apiVersion: example.test/v1, kind: Gadget, current: spec.a && spec.b, inProgress: spec.c < 1, failed: spec.d}`),
		Passed: map[string][]byte{
			"crds":     []byte(`{"big": 18446744073709551615, "float": 1.0, "empty": {}, "list": [null], "text": "<a&b>", "interval": "10m0s"}`),
			"operator": []byte(`{"limits": {"cpu": null}}`),
		},
	}, {
		Name: "pinned", Variant: "default", After: []string{"base"},
		Source: sourceOf(t, `
variants:
  - name: default
    components:
      - name: db
        chart: {repository: "oci://registry.test/charts/", name: db, version: 3.0.0, digest: "`+digest+`"}
        install: {namespace: default}`),
		Pin: func(artifact.ChartRef) (*artifact.Pin, error) {
			return &artifact.Pin{Reference: artifact.Reference{Registry: "registry.test", Path: "charts/db", Digest: "sha256:" + strings.Repeat("b", 64)}, LayerType: artifact.ChartLayerType}, nil
		},
	}, {
		Name: "shop", Variant: "default", After: []string{"base", "pinned"},
		Source: sourceOf(t, `
sourceRef: {kind: GitRepository, namespace: flux-system, name: platform}
variants:
  - name: default
    components:
      - {name: web, path: web, valuesFiles: [base.yaml, env/prod.yaml], install: {namespace: shop}}
      - {name: worker, path: jobs/worker, install: {namespace: shop}}`),
	}}
	got, warnings, err := Render(packages, Options{Format: Flux})
	if err != nil || len(warnings) > 0 {
		t.Fatalf("got the warnings %q and the error %v", warnings, err)
	}
	want, err := os.ReadFile("testdata/flux.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("the output differs (-released +now):\n%s", diff)
	}
}
