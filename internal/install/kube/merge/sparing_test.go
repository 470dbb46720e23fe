package merge

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// merged gives one field of the result of a merge. The last two texts are the desired and the live object.
func merged(t *testing.T, change Change, format string, path []string, texts ...string) string {
	t.Helper()
	var objects []*unstructured.Unstructured
	for _, text := range texts {
		objects = append(objects, Parse(t, fmt.Sprintf(format, text))...)
	}
	last := len(objects) - 1
	change.Previous, change.Desired, change.Live = objects[:last-1], objects[last-1], objects[last]
	result, err := change.Predict()
	Must(t, err)
	value, _ := Lookup(result, path...)
	return fmt.Sprint(value)
}

func TestAnAutoscalersReplicas(t *testing.T) {
	scaler := Parse(t, "{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {scaleTargetRef: {name: web}}}")
	stays, comes, goes := Autoscalers(t.Context(), nil, scaler, scaler), Autoscalers(t.Context(), nil, nil, scaler), Autoscalers(t.Context(), nil, scaler, nil)
	for name, test := range map[string]struct {
		change      Change
		specs, want string
	}{
		"an unchanged number":           {Change{Autoscaled: stays}, "replicas: 3|replicas: 3|replicas: 6", "6"},
		"a dropped field":               {Change{Autoscaled: stays}, "replicas: 3||replicas: 6", "6"},
		"a null":                        {Change{Autoscaled: stays}, "replicas: null|replicas: null|replicas: 6", "6"},
		"a field that comes back":       {Change{Autoscaled: stays}, "|replicas: 3|replicas: 6", "6"},
		"a new number":                  {Change{Autoscaled: stays}, "replicas: 3|replicas: 4|replicas: 6", "4"},
		"a chart that stops it":         {Change{Autoscaled: stays}, "|replicas: 0|replicas: 6", "0"},
		"one that was stopped":          {Change{Autoscaled: stays}, "replicas: 3|replicas: 3|replicas: 0", "3"},
		"an autoscaler that takes over": {Change{Autoscaled: comes}, "replicas: 3||replicas: 3", "3"},
		"an autoscaler that goes":       {Change{Autoscaled: goes}, "replicas: 3|replicas: 3|replicas: 6", "3"},
		"another controller's write":    {Change{Autoscaled: stays, Verbatim: true}, "replicas: 3|replicas: 3|replicas: 6", "3"},
	} {
		t.Run(name, func(t *testing.T) {
			const web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {%s}}"
			Is(t, merged(t, test.change, web, []string{"spec", "replicas"}, strings.Split(test.specs, "|")...), test.want)
		})
	}
}

func TestAClaimsSize(t *testing.T) {
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, status: {capacity: {storage: 2Gi}}, spec: {resources: {requests: {storage: %s}}}}"
	for wanted, want := range map[string]string{"1Gi": "9Gi", "2048Mi": "9Gi", "3Gi": "3Gi", "10Gi": "10Gi"} {
		Is(t, merged(t, Change{}, claim, requestedSize, wanted, "9Gi"), want)
		Is(t, merged(t, Change{Verbatim: true}, claim, requestedSize, wanted, "9Gi"), wanted)
	}
}

func TestALowerRequestThatTheServerRefusesIsLeftOut(t *testing.T) {
	c := NewCorner(t)
	claim := func(size string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}}}"
	}
	c.Apply(claim("9Gi"))
	// No server lets an unbound claim change its request.
	c.Patch("v1 PersistentVolumeClaim data", "test", "status: {capacity: {storage: 1Gi}}", "status")
	change := Change{Desired: c.Objects(claim("3Gi"))[0], Live: c.Live("v1 PersistentVolumeClaim data")}
	result, err := Apply(t.Context(), c.Cluster, change)
	Must(t, err)
	Says(t, change.Warnings(result), "keeps its size of 9Gi, since a claim cannot shrink to 3Gi")
}

func TestFailedRevisions(t *testing.T) {
	for name, test := range map[string]struct{ specs, want string }{
		"one that was applied is undone":            {"|nodeSelector: {a: b}||nodeSelector: {a: b}", "map[]"},
		"one that was not takes nothing of others'": {"|nodeSelector: {a: b}||nodeSelector: {x: z}", "map[nodeSelector:map[x:z]]"},
		"a rewritten value is no proof":             {"|overhead: {cpu: 1000m}||overhead: {cpu: '1'}", "map[]"},
		"a null hides no earlier field":             {"hostname: a|hostname: null, subdomain: b||hostname: a, subdomain: b", "map[]"},
	} {
		t.Run(name, func(t *testing.T) {
			Is(t, merged(t, Change{}, "{apiVersion: v1, kind: Pod, spec: {%s}}", []string{"spec"}, strings.Split(test.specs, "|")...), test.want)
		})
	}
}

func TestWhatWasRemovedFromACustomResource(t *testing.T) {
	const widget = "{apiVersion: a.test/v1, kind: Widget, metadata: {annotations: {meta.helm.sh/release-name: r}, %s}"
	for name, test := range map[string]struct{ texts, field, want string }{
		"a field stays away":                {"}, spec: {a: 1, b: 1}|}, spec: {a: 1, b: 2}|}, spec: {b: 1}", "spec", "map[b:2]"},
		"so does a map":                     {"}, spec: {m: {a: 1}}|}, spec: {m: {a: 1}}|}, spec: {}", "spec", "map[]"},
		"but for what the chart changes":    {"}, spec: {m: {a: 1, b: 1}}|}, spec: {m: {a: 1, b: 2}}|}, spec: {}", "spec", "map[m:map[b:2]]"},
		"a list that changes is whole":      {"}, spec: [{name: a, b: 1}]|}, spec: [{name: a, b: 1}, {name: c}]|}, spec: [{name: a}]", "spec", "[map[b:1 name:a] map[name:c]]"},
		"a finalizer stays away":            {"finalizers: [a]}|finalizers: [a]}|finalizers: [b]}", "metadata.finalizers", "[b]"},
		"the release's mark comes back":     {"labels: {app.kubernetes.io/managed-by: Helm}}|labels: {app.kubernetes.io/managed-by: Helm}}|}", "metadata.labels", "map[app.kubernetes.io/managed-by:Helm]"},
		"without a past, as for drift, all": {"}, spec: {a: 1, m: {b: 1}}|}, spec: {}", "spec", "map[a:1 m:map[b:1]]"},
	} {
		t.Run(name, func(t *testing.T) {
			Is(t, merged(t, Change{}, widget, strings.Split(test.field, "."), strings.Split(test.texts, "|")...), test.want)
		})
	}
}
