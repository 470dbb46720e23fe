package replace

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// lossOf says what would be lost if the live object were made anew, or "" if nothing. after is the object as
// a change in place would leave it, and owned is the data that Kubernetes would delete with it.
func lossOf(write merge.Change, after *unstructured.Unstructured, owned []object.Key) string {
	live := write.Live
	switch keys := keysBeyond(after, object.WithSecretData(write.Desired)); {
	case object.IsData(live) && !object.IsStatefulSet(live), object.IsCRD(live):
		return "that would lose what it holds"
	case len(owned) > 0:
		return fmt.Sprintf("%s would go with it", owned[0])
	case release.IsKept(live):
		return "its resource policy says to keep it"
	case len(keys) > 0:
		return "the chart would not bring back its keys " + strings.Join(keys, ", ")
	case kube.IsCustom(live.GroupVersionKind().Group) && len(live.GetFinalizers()) > 0:
		return "its finalizer " + live.GetFinalizers()[0] + " may delete what it stands for"
	}
	return ""
}

// keysBeyond names the keys of a Secret or a ConfigMap whose values do not come from its manifest.
func keysBeyond(merged, manifest *unstructured.Unstructured) (keys []string) {
	if merged.GetAPIVersion() != "v1" {
		return nil
	}
	for _, field := range []string{"data", "binaryData"} {
		have, _, _ := unstructured.NestedNullCoercingStringMap(merged.Object, field)
		brings, _, _ := unstructured.NestedNullCoercingStringMap(manifest.Object, field)
		for _, key := range slices.Sorted(maps.Keys(have)) {
			if have[key] != brings[key] {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
