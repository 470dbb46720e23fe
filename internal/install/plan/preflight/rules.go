package preflight

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// admissionRules are the kinds by which the server admits other objects, and which Helm writes before those.
var admissionRules = []schema.GroupKind{
	{Kind: object.KindNamespace}, {Kind: "LimitRange"}, {Kind: "ResourceQuota"}, {Group: "storage.k8s.io", Kind: "StorageClass"},
}

// isRule reports whether other objects are judged by this one.
func (k *check) isRule() bool {
	return object.IsCRD(k.object) || slices.Contains(admissionRules, k.object.GroupVersionKind().GroupKind())
}

// noteRules takes the checks of all rules, once they have run.
func (c *checker) noteRules(rules []*check) {
	c.definitions, c.newRules = map[schema.GroupKind]*unstructured.Unstructured{}, map[string]bool{}
	for _, k := range rules {
		unchanged := k.outcome.Live != nil && object.SameContent(k.outcome.Live, k.outcome.After)
		switch {
		case k.redefines:
			c.definitions[object.DefinedKind(k.object)] = k.object
		case object.IsCRD(k.object), k.role == dropped, unchanged:
		case object.IsNamespace(k.object):
			c.newRules[k.object.GetName()] = true
		default:
			c.newRules[k.object.GetNamespace()] = true
		}
	}
}

// judgedAnew reports whether the plan changes a rule that an object is admitted by.
func (c *checker) judgedAnew(obj *unstructured.Unstructured) bool {
	return obj.GetNamespace() != "" && c.newRules[obj.GetNamespace()] || obj.GetKind() == object.KindClaim && c.newRules[""]
}
