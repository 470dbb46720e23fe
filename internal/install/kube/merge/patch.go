// Package merge writes an object as Helm does, by a three-way merge.
//
// The earlier manifests, the desired one and the live object go in, and the object as the server has it
// comes out. A write sets the desired fields, removes those that only earlier manifests set, and leaves
// all others alone. What a manifest leaves blank for a controller stays, and so does a custom resource's
// field that the manifests agree on. An autoscaler's replicas and the size of a grown claim stay too.
package merge

import (
	"encoding/json"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Change holds the three sides of one object's merge.
type Change struct {
	// Previous are the object's earlier manifests that may have been applied, oldest first.
	Previous []*unstructured.Unstructured
	Desired  *unstructured.Unstructured
	// Live is nil if the object is not known to exist.
	Live *unstructured.Unstructured
	// IfFound, if set, gives annotations to add when the object turns out to exist.
	IfFound func(live *unstructured.Unstructured) map[string]string
	// Autoscaled, if set, keeps the replicas of an autoscaler, unless the manifest has a new number.
	Autoscaled Autoscaled
	// Verbatim predicts another controller's write, which spares neither replicas nor the size of a claim.
	Verbatim bool
	// SparesKept leaves a custom resource as it is if its resource policy has kept it, and its release now takes it back.
	SparesKept bool

	// shrinkRefused says that the server has refused a smaller size for a claim.
	shrinkRefused bool
}

func (c Change) sides() sides[*unstructured.Unstructured] {
	return sides[*unstructured.Unstructured]{live: c.Live, desired: c.Desired, previous: c.Previous}
}

// Predict merges locally, so the result lacks the server's defaults and normalisation.
func (c Change) Predict() (*unstructured.Unstructured, error) {
	if c.Live == nil {
		return c.Desired, nil
	}
	patch, patchType, err := c.patch()
	if err != nil || patch == nil {
		return c.Live, err
	}
	content, err := json.Marshal(c.Live.Object)
	if err != nil {
		return nil, err
	}
	if patchType == types.MergePatchType {
		content, err = jsonpatch.MergePatch(content, patch)
	} else {
		content, err = strategicpatch.StrategicMergePatchUsingLookupPatchMeta(content, patch, strategyOf(c.Desired.GroupVersionKind()))
	}
	if err != nil {
		return nil, err
	}
	result := &unstructured.Unstructured{}
	return result, utiljson.Unmarshal(content, &result.Object)
}

// Overlay lays a strategic merge patch over the JSON of an object. For a kind that has no strategy, it is a JSON merge patch.
func Overlay(kind schema.GroupVersionKind, content []byte, overlay map[string]any) ([]byte, error) {
	patch, err := json.Marshal(overlay)
	if err != nil {
		return nil, err
	}
	if strategy := strategyOf(kind); strategy != nil {
		return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(content, patch, strategy)
	}
	return jsonpatch.MergePatch(content, patch)
}

// patch returns nil if there is nothing to change.
func (c Change) patch() ([]byte, types.PatchType, error) {
	c.Previous = maybeApplied(c.Previous, c.Live)
	c, err := c.sparing()
	if err != nil {
		return nil, "", err
	}
	desired := c.withOthersData(WithoutInjected(object.WithSecretData(c.Desired)))
	if c.IfFound != nil {
		for key, value := range c.IfFound(c.Live) {
			desired = desired.DeepCopy()
			if err := unstructured.SetNestedField(desired.Object, value, "metadata", "annotations", key); err != nil {
				return nil, "", err
			}
		}
	}
	if c.SparesKept && !c.Verbatim && len(c.Previous) == 0 && release.HasResourcePolicy(c.Live) {
		// Helm takes the new manifest for the earlier one too, and so finds nothing to write to a custom resource.
		c.Previous = []*unstructured.Unstructured{c.Desired}
	}
	c.Previous, c.Desired = c.removable(), desired
	if strategy := strategyOf(desired.GroupVersionKind()); strategy != nil {
		return strategicPatch(c.sides(), strategy)
	}
	return mergePatch(customPatch(c.Previous, desired, c.Live))
}

// sparing returns the change without what would undo the scaling of a workload or of a claim.
func (c Change) sparing() (Change, error) {
	if c.keepsSize() {
		return c.withLiveSize()
	}
	keeps, err := c.keepsReplicas()
	if keeps {
		return c.withoutReplicas(), nil
	}
	return c, err
}

// mergePatch encodes a JSON merge patch, and returns nil for an empty one.
func mergePatch(changes fields) ([]byte, types.PatchType, error) {
	if len(changes) == 0 {
		return nil, "", nil
	}
	patch, err := json.Marshal(changes)
	return patch, types.MergePatchType, err
}

// ifUnchanged is for a patch that holds something read from the live object. The server then refuses it if a
// controller has written since, and Apply reads again.
func ifUnchanged(live *unstructured.Unstructured, changes fields) fields {
	if len(changes) > 0 {
		(&unstructured.Unstructured{Object: changes}).SetResourceVersion(live.GetResourceVersion())
	}
	return changes
}

// removable returns the earlier manifests with only the fields that go when a manifest drops them.
// The keys of stringData stay, as with Helm: charts render a generated password there on install only.
func (c Change) removable() []*unstructured.Unstructured {
	manifests := make([]*unstructured.Unstructured, len(c.Previous))
	for i, obj := range c.Previous {
		if object.IsSecret(obj) {
			obj = obj.DeepCopy()
			delete(obj.Object, "stringData")
		}
		manifests[i] = WithoutInjected(obj)
	}
	return manifests
}
