package oracle

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// change is something that a person or a controller does to an object.
type change struct {
	name string
	// kinds are those that it suits, or nil for all.
	kinds []string
	// patch is a JSON patch if it is a list, and else a merge patch. Both are written in YAML.
	patch string
	// manager is the writer's name in managedFields.
	manager string
	// scale sends the patch to the scale subresource.
	scale bool
}

const (
	person, controller, autoscaler = "kubectl-edit", "controller", "kube-controller-manager"

	deletion, replacement, finalizing = "deleted", "replaced", "a finalizer added"

	finalizer = customGroup + "/cleanup"
	container = "/spec/template/spec/containers/0"
)

var (
	keyed     = []string{"ConfigMap", "Secret"}
	workloads = []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"}
	scalable  = []string{"Deployment", "StatefulSet", "ReplicaSet"}
	widgets   = []string{"Widget"}
)

var changes = []change{
	{name: deletion},
	{name: replacement},
	{name: finalizing, patch: "metadata: {finalizers: [" + finalizer + "]}", manager: controller, kinds: []string{"ConfigMap", "Secret", "Deployment", "Widget"}},
	{name: "a label changed", patch: "metadata: {labels: {tier: edited}}", manager: person},
	{name: "a label removed", patch: "metadata: {labels: {tier: null}}", manager: person},
	{name: "an annotation added", patch: "metadata: {annotations: {added: here}}", manager: controller},
	{name: "marked to be kept", patch: "metadata: {annotations: {helm.sh/resource-policy: keep}}", manager: person},
	{name: "stripped of its annotations", patch: "metadata: {annotations: null}", manager: person},

	{name: "a key changed", kinds: keyed, patch: "data: {plain: ZWRpdGVk}", manager: person},
	{name: "a key removed", kinds: keyed, patch: "data: {plain: null, user: null}", manager: person},
	{name: "a key added", kinds: keyed, patch: "data: {added: YWRkZWQ=}", manager: controller},
	{name: "a blank key filled in", kinds: keyed, patch: "data: {blank: ZmlsbGVk}", manager: controller},

	{name: "an image changed", kinds: workloads, patch: "[{op: replace, path: " + container + "/image, value: example.test/debug}]", manager: person},
	{name: "a variable added", kinds: workloads, patch: "[{op: add, path: " + container + "/env/-, value: {name: ADDED, value: here}}]", manager: person},
	{name: "the variables removed", kinds: workloads, patch: "[{op: remove, path: " + container + "/env}]", manager: person},
	{name: "a container added", kinds: workloads, patch: "[{op: add, path: /spec/template/spec/containers/-, value: {name: added, image: example.test/added}}]", manager: controller},
	{name: "scaled by hand", kinds: scalable, patch: "spec: {replicas: 3}", manager: "kubectl", scale: true},
	{name: "scaled by a controller", kinds: scalable, patch: "spec: {replicas: 4}", manager: autoscaler, scale: true},

	{name: "a port added", kinds: []string{"Service"}, patch: "[{op: add, path: /spec/ports/-, value: {name: added, port: 9090}}]", manager: person},
	{name: "a pull secret added", kinds: []string{"ServiceAccount"}, patch: "[{op: add, path: /imagePullSecrets/-, value: {name: added}}]", manager: controller},
	{name: "a claim grown", kinds: []string{"PersistentVolumeClaim"}, patch: "spec: {resources: {requests: {storage: 5Gi}}}", manager: person},

	{name: "a custom field changed", kinds: widgets, patch: "spec: {plain: edited, nested: {a: 7}}", manager: person},
	{name: "a custom field removed", kinds: widgets, patch: "spec: {plain: null, nested: null}", manager: person},
	{name: "a custom field added", kinds: widgets, patch: "spec: {added: here, nested: {added: here}}", manager: controller},
	{name: "a field added to a list's entry", kinds: widgets, patch: "[{op: add, path: /spec/parts/0/added, value: here}]", manager: controller},
	{name: "an entry added to a list", kinds: widgets, patch: "[{op: add, path: /spec/parts/-, value: {name: added}}]", manager: controller},
}

// edit is a change to one object.
type edit struct {
	key key
	change
}

func (e edit) String() string { return fmt.Sprintf("%s: %s", e.key, e.name) }

func newEdits(d dice, c *chart) (edits []edit) {
	for i := range pick(d, "edits", 0, 0, 1, 2, 3) {
		d := d.of("edit ", i)
		r := pick(d, "resource", c.resources...)
		var suited []change
		for _, c := range changes {
			switch {
			case c.kinds == nil:
				suited = append(suited, c)
			case slices.Contains(c.kinds, r.kind.name):
				suited = append(suited, c, c)
			}
		}
		edits = append(edits, edit{key{r.kind.name, r.name}, pick(d, "change", suited...)})
	}
	return edits
}

// edit reports whether there was something to change.
func (s *side) edit(e edit) bool {
	live := s.now.objects[e.key]
	switch {
	case live == nil:
		return false
	case e.name == deletion:
		s.delete(e.key)
		return true
	case e.name == replacement:
		s.delete(e.key)
		s.create(live)
		return true
	}
	patch, err := yaml.YAMLToJSON([]byte(e.patch))
	s.Must(err)
	patchType := types.MergePatchType
	if patch[0] == '[' {
		patchType = types.JSONPatchType
	}
	var subresources []string
	if e.scale {
		subresources = []string{"scale"}
	}
	_, err = s.resource(e.key.kind).Patch(s.T.Context(), e.key.name, patchType, patch, metav1.PatchOptions{FieldManager: e.manager}, subresources...)
	if apierrors.IsInvalid(err) || apierrors.IsNotFound(err) {
		return false
	}
	s.Must(err)
	return true
}
