// Package crd applies CustomResourceDefinitions, checks their upgrades and records which package owns them.
//
// CRDs as a chart renders them go in, and served kinds, or the data that a change would lose, come out.
// Nothing here deletes a CRD, since that deletes all its objects.
package crd

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

var (
	kind     = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	resource = kube.CRDResource
)

// Kinds lists a CRD's kind in each version that it serves.
func Kinds(crd *unstructured.Unstructured) []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, v := range versionsOf(crd) {
		if v.served {
			kinds = append(kinds, object.DefinedKind(crd).WithVersion(v.name))
		}
	}
	return kinds
}

// Namespaced reports whether a CRD's objects live in namespaces.
func Namespaced(crd *unstructured.Unstructured) bool { return text(crd, "spec", "scope") != "Cluster" }

// Resource is the resource that a CRD defines.
func Resource(crd *unstructured.Unstructured) schema.GroupResource {
	return schema.GroupResource{Group: text(crd, "spec", "group"), Resource: text(crd, "spec", "names", "plural")}
}

type version struct {
	name            string
	served, storage bool
	schema          node
}

// versionsOf lists a CRD's versions. It does not copy their schemas, which can be megabytes.
func versionsOf(crd *unstructured.Unstructured) []version {
	entries, _ := node(crd.Object).child("spec")["versions"].([]any)
	versions := make([]version, 0, len(entries))
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		name, _ := fields["name"].(string)
		versions = append(versions, version{
			name: name, served: fields["served"] == true, storage: fields["storage"] == true,
			schema: node(fields).child("schema").child("openAPIV3Schema"),
		})
	}
	return versions
}

// node is a JSON object, such as one level of a schema.
type node map[string]any

func (n node) child(name string) node {
	inner, _ := n[name].(map[string]any)
	return inner
}

func text(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}

// Named returns a CRD that has only its identity.
func Named(name string) *unstructured.Unstructured { return object.Named(kind, "", name) }
