package merge

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// managerOf is the field manager under which a manifest is written: Helm's, if it comes from a chart.
func managerOf(manifest *unstructured.Unstructured) string {
	if manifest.GetAnnotations()[release.AnnotationReleaseName] != "" || release.IsHook(manifest) {
		return kube.ChartFieldManager
	}
	return kube.FieldManager
}

// wasWritten reports whether Helm or kubepkg has set any field of a live object.
func wasWritten(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return kube.IsOwnManager(entry.Manager) })
}

// handFieldsToHelm gives Helm's field manager what the first release of kubepkg wrote under its own name.
// It writes nothing to an object that has no such fields.
func handFieldsToHelm(ctx context.Context, resource dynamic.ResourceInterface, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(kube.FieldManager), kube.ChartFieldManager)
	if err != nil || patch == nil {
		return live, err
	}
	return resource.Patch(ctx, live.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: kube.ChartFieldManager})
}
