package crd_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestWhatACreateAcceptsIsWritten(t *testing.T) {
	t.Parallel()
	c := NewCorner(t)
	apply := func(edits ...string) {
		t.Helper()
		const twice = "a: {type: string, x-kubernetes-validations: [{rule: self != 'x', message: one}, {rule: self != 'x', message: two}]}"
		desired := c.Objects(strings.NewReplacer(edits...).Replace(WidgetCRD(twice)))
		_, err := crd.DryRun(t.Context(), c.Cluster, desired[0], c.Live(WidgetCRDRef))
		Must(t, err)
		Must(t, crd.Apply(t.Context(), c.Cluster, desired, api.CRDsCreateReplace, false))
	}
	apply("plural: widgets", "plural: widgets, shortNames: [w$NS]", "metadata: {", "metadata: {resourceVersion: '7', unknown: field, ")
	Says(t, c.Field(WidgetCRDRef, "spec"), "message:two", "shortNames")
	apply("served: true", "served: true\n      selectableFields: [{jsonPath: .spec.a}]", "two", "three")
	Says(t, c.Field(WidgetCRDRef, "spec"), "message:three")
	c.Lacks(WidgetCRDRef, "spec", "names", "shortNames")
}

func TestAConversionGoesOnlyIfAChartWroteIt(t *testing.T) {
	t.Parallel()
	c := NewCorner(t)
	const conversion = "conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: hook}}}}"
	apply := func(field, more string) {
		t.Helper()
		Must(t, crd.Apply(t.Context(), c.Cluster, c.Objects(WidgetCRD(field+": {type: string}")+"  "+more), api.CRDsCreateReplace, false))
	}
	apply("a", conversion)
	apply("b", "")
	Is(t, c.Field(WidgetCRDRef, "spec", "conversion", "strategy"), "None")
	c.Patch(WidgetCRDRef, "its-operator", "spec: {"+conversion+"}")
	apply("c", "")
	Is(t, c.Field(WidgetCRDRef, "spec", "conversion", "strategy"), "Webhook")
}

func TestAnInjectedCertificateIsNoDifference(t *testing.T) {
	with := func(caBundle string) *unstructured.Unstructured {
		obj := crd.Named("widgets.example.org")
		Must(t, unstructured.SetNestedField(obj.Object, caBundle, "spec", "conversion", "webhook", "clientConfig", "caBundle"))
		return obj
	}
	for inChart, want := range map[string]string{"": "true", "Cg==": "true", "eA==": "true", "eQ==": "false"} {
		Is(t, crd.Equal(with(inChart), with("eA==")), want)
	}
}
