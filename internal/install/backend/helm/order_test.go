package helm

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestBatches(t *testing.T) {
	for kinds, want := range map[string]string{
		"":                                    "[]",
		"Role Role Deployment":                "[[Role Role] [Deployment]]",
		"Secret ConfigMap Service Deployment": "[[Secret ConfigMap Service] [Deployment]]",
		"ConfigMap Role Service":              "[[ConfigMap] [Role] [Service]]",
		"ServiceAccount Secret":               "[[ServiceAccount] [Secret]]",
		"ConfigMap serving.knative.dev/v1:Service": "[[ConfigMap] [Service]]",
	} {
		var objects []*unstructured.Unstructured
		for kind := range strings.FieldsSeq(kinds) {
			apiVersion := "v1"
			if given, rest, has := strings.Cut(kind, ":"); has {
				apiVersion, kind = given, rest
			}
			objects = append(objects, &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}})
		}
		var got [][]string
		for _, batch := range byKind(objects) {
			var names []string
			for _, obj := range batch {
				names = append(names, obj.GetKind())
			}
			got = append(got, names)
		}
		Is(t, got, want)
	}
}
