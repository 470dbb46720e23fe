package merge

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

var (
	requestedSize = []string{"spec", "resources", "requests", "storage"}
	providedSize  = []string{"status", "capacity", "storage"}
)

// sizeOf returns nil unless obj is a volume claim with a size at the path.
func sizeOf(obj *unstructured.Unstructured, path []string) *resource.Quantity {
	if obj == nil || obj.GetKind() != object.KindClaim || obj.GetAPIVersion() != "v1" {
		return nil
	}
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	size, err := resource.ParseQuantity(textOf(value))
	if err != nil {
		return nil
	}
	return &size
}

func isLess(x, y *resource.Quantity) bool { return x != nil && y != nil && x.Cmp(*y) < 0 }

// shrinksClaim reports whether the manifest asks for less than the live claim does.
func (c Change) shrinksClaim() bool {
	return !c.Verbatim && isLess(sizeOf(c.Desired, requestedSize), sizeOf(c.Live, requestedSize))
}

// keepsSize reports whether the manifest asks for a size that the claim cannot go back to. Newer servers let
// a request be lowered as long as it stays above what the volume has, so that is tried first.
func (c Change) keepsSize() bool {
	return c.shrinksClaim() && (c.shrinkRefused || !isLess(sizeOf(c.Live, providedSize), sizeOf(c.Desired, requestedSize)))
}

func (c Change) withLiveSize() (Change, error) {
	size, _, _ := unstructured.NestedFieldNoCopy(c.Live.Object, requestedSize...)
	c.Desired = c.Desired.DeepCopy()
	return c, unstructured.SetNestedField(c.Desired.Object, size, requestedSize...)
}

// Warnings say in which ways the result of the change is not what the manifest asks for.
func (c Change) Warnings(result *unstructured.Unstructured) []string {
	wanted, kept := sizeOf(c.Desired, requestedSize), sizeOf(result, requestedSize)
	if !c.shrinksClaim() || !isLess(wanted, kept) {
		return nil
	}
	return []string{fmt.Sprintf("%s keeps its size of %s, since a claim cannot shrink to %s", object.KeyOf(c.Desired), kept, wanted)}
}
