package replace

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

func TestWhatReplacingWouldLose(t *testing.T) {
	parsed := func(text string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{"+text+"}"), obj); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	const secret, widget = "apiVersion: v1, kind: Secret, metadata: {name: a}, ", "apiVersion: a.test/v1, kind: Widget, "
	claim := []object.Key{{Kind: object.KindClaim, Namespace: "n", Name: "data"}}
	for _, c := range []struct {
		live, desired string
		owned         []object.Key
		want          string
	}{
		{live: "apiVersion: v1, kind: Service"},
		{live: "apiVersion: apps/v1, kind: StatefulSet, spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}"},
		{live: "apiVersion: v1, kind: PersistentVolumeClaim", want: "what it holds"},
		{live: "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition", want: "what it holds"},
		{live: "apiVersion: v1, kind: Service, metadata: {annotations: {helm.sh/resource-policy: keep}}", want: "resource policy"},
		{live: widget + "spec: {}"},
		{live: widget + "spec: {}", owned: claim, want: "PersistentVolumeClaim n/data"},
		{live: widget + "metadata: {finalizers: [a.test/drop]}", want: "a.test/drop"},
		{live: secret + "data: {a: YQ==}", desired: secret + "stringData: {a: b}"},
		{live: secret + "data: {a: YQ==, theirs: YQ==}", desired: secret + "stringData: {a: b}", want: "keys theirs"},
	} {
		write := merge.Change{Live: parsed(c.live), Desired: parsed(c.live)}
		if c.desired != "" {
			write.Desired = parsed(c.desired)
		}
		after, err := write.Predict()
		if err != nil {
			t.Fatal(err)
		}
		if got := lossOf(write, after, c.owned); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.live, got, c.want)
		}
	}
}
