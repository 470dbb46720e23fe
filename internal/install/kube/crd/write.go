package crd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// DryRun returns what the server would make of an object that Apply writes. live is nil if there is none.
func DryRun(ctx context.Context, cluster *kube.Cluster, desired, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return write(ctx, cluster, desired, live, []string{metav1.DryRunAll})
}

// write creates or patches. A server-side apply would refuse valid CRDs, such as one that has a validation rule twice.
func write(ctx context.Context, cluster *kube.Cluster, desired, live *unstructured.Unstructured, dryRun []string) (written *unstructured.Unstructured, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", object.KeyOf(desired), err)
		}
	}()
	client, err := cluster.Resource(ctx, desired.GroupVersionKind(), desired.GetNamespace())
	if err != nil {
		return nil, err
	}
	desired = withoutServerFields(desired)
	if live == nil {
		return client.Create(ctx, desired, metav1.CreateOptions{FieldManager: kube.ChartFieldManager, DryRun: dryRun})
	}
	patch, err := patchOf(desired, live)
	if err != nil {
		return nil, err
	}
	return client.Patch(ctx, desired.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.ChartFieldManager, DryRun: dryRun})
}

// withoutServerFields drops what a CRD brings along if it was exported from a cluster.
func withoutServerFields(obj *unstructured.Unstructured) *unstructured.Unstructured {
	metadata := maps.Clone(node(obj.Object).child("metadata"))
	maps.DeleteFunc(metadata, func(name string, value any) bool {
		return value == nil || slices.Contains([]string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"}, name)
	})
	content := maps.Clone(obj.Object)
	content["metadata"] = map[string]any(metadata)
	delete(content, "status")
	return &unstructured.Unstructured{Object: content}
}

// patchOf replaces a CRD's spec and adds to its metadata. Any other object of crds/ only gets the manifest's fields.
func patchOf(desired, live *unstructured.Unstructured) ([]byte, error) {
	if !object.IsCRD(desired) {
		return json.Marshal(desired.Object)
	}
	before, errBefore := json.Marshal(node{"spec": live.Object["spec"]})
	after, errAfter := json.Marshal(node{"metadata": desired.Object["metadata"], "spec": specAfter(desired, live)})
	if err := errors.Join(errBefore, errAfter); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(before, after)
}

// specAfter is the chart's spec with the conversion, or the CA for it, that a controller has filled in.
func specAfter(desired, live *unstructured.Unstructured) node {
	spec, had := maps.Clone(node(desired.Object).child("spec")), node(live.Object).child("spec").child("conversion")
	wanted := spec.child("conversion")
	if spec != nil && wanted == nil && !wroteConversion(live) {
		spec["conversion"] = had
	}
	ca := had.child("webhook").child("clientConfig")["caBundle"]
	// Older API servers refused an empty caBundle, so charts write a line break in base64.
	blanks := []any{nil, "", "Cg=="}
	if client := wanted.child("webhook").child("clientConfig"); client != nil && ca != nil && slices.Contains(blanks, client["caBundle"]) {
		wanted = runtime.DeepCopyJSON(wanted)
		wanted.child("webhook").child("clientConfig")["caBundle"], spec["conversion"] = ca, wanted
	}
	return spec
}

// wroteConversion reports whether a live CRD has its conversion from a chart.
func wroteConversion(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		var owned node
		return kube.IsOwnManager(entry.Manager) && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil &&
			owned.child("f:spec").child("f:conversion")["f:strategy"] != nil
	})
}
