// Package kubetest gives a test its own corner of the shared cluster, and short ways to fill it.
package kubetest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
)

// Corner is a namespace and an API group of one test. In all the YAML that it is given, $NS stands
// for the namespace, which makes $NS.test the group.
type Corner struct {
	*kube.Cluster
	Namespace  string
	Kubeconfig string

	t       testing.TB
	speller Speller
}

// NewCorner makes the namespace. When the test ends it goes, and so does every CRD, role and namespace with its name in theirs.
func NewCorner(t testing.TB) *Corner {
	t.Helper()
	return CornerIn(t, cluster.Shared(t))
}

// CornerIn is NewCorner in a given cluster.
func CornerIn(t testing.TB, running *cluster.Cluster) *Corner {
	t.Helper()
	connection, err := kube.Connect(running.RESTConfig())
	Must(t, err)
	c := &Corner{Cluster: connection, Namespace: cluster.UniqueName(), Kubeconfig: running.Kubeconfig, t: t}
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	t.Cleanup(c.clean)
	return c
}

func (c *Corner) clean() {
	for _, resource := range []schema.GroupVersionResource{
		{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterrolebindings"},
		{Version: "v1", Resource: "namespaces"},
	} {
		list, err := c.Metadata.Resource(resource).List(context.Background(), metav1.ListOptions{})
		Must(c.t, err)
		for _, item := range list.Items {
			if strings.Contains(item.Name, c.Namespace) {
				_ = c.Metadata.Resource(resource).Delete(context.Background(), item.Name, metav1.DeleteOptions{})
			}
		}
	}
}

// Parse reads YAML documents as objects.
func Parse(t testing.TB, text string) []*unstructured.Unstructured {
	t.Helper()
	var objects []*unstructured.Unstructured
	for document := range strings.SplitSeq(text, "\n---\n") {
		if strings.TrimSpace(document) != "" {
			obj := &unstructured.Unstructured{}
			Must(t, yaml.Unmarshal([]byte(document), obj))
			objects = append(objects, obj)
		}
	}
	return objects
}

// Expand fills in $NS.
func (c *Corner) Expand(text string) string { return strings.ReplaceAll(text, "$NS", c.Namespace) }

// Objects parses YAML documents, and puts those of namespaced or unknown kinds that name no namespace in the corner's.
func (c *Corner) Objects(text string) []*unstructured.Unstructured {
	c.t.Helper()
	objects := Parse(c.t, c.Expand(text))
	for _, obj := range objects {
		if mapping, _ := c.Mapping(c.t.Context(), obj.GroupVersionKind()); obj.GetNamespace() == "" && (mapping == nil || kube.Namespaced(mapping)) {
			obj.SetNamespace(c.Namespace)
		}
	}
	return objects
}

// Apply writes YAML documents as the field manager "test", and returns them as the server has them.
func (c *Corner) Apply(text string) []*unstructured.Unstructured {
	c.t.Helper()
	objects := c.Objects(text)
	for i, obj := range objects {
		live, err := c.client(obj).Apply(c.t.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "test", Force: true})
		Must(c.t, err)
		_, err = crd.AwaitServed(c.t.Context(), c.Cluster, live)
		Must(c.t, err)
		objects[i] = live
	}
	return objects
}

func (c *Corner) client(obj *unstructured.Unstructured) dynamic.ResourceInterface {
	c.t.Helper()
	client, err := c.Resource(context.Background(), obj.GroupVersionKind(), obj.GetNamespace())
	Must(c.t, err)
	return client
}

// named reads a reference such as "apps/v1 Deployment web" or "v1 Secret elsewhere/token".
func (c *Corner) named(reference string) *unstructured.Unstructured {
	words := strings.Fields(c.Expand(reference))
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": words[0], "kind": words[1]}}
	namespace, name, elsewhere := strings.Cut(words[2], "/")
	if !elsewhere {
		namespace, name = c.Namespace, namespace
	}
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

// Live returns the object that a reference such as "apps/v1 Deployment web" names, or nil.
func (c *Corner) Live(reference string) *unstructured.Unstructured {
	c.t.Helper()
	live, err := c.Get(context.Background(), c.named(reference))
	Must(c.t, err)
	c.speller.Saw(live)
	return live
}

// Field returns a field of a live object as text. Both must exist.
func (c *Corner) Field(reference string, path ...string) string {
	c.t.Helper()
	value, found := Lookup(c.existing(reference), path...)
	if !found {
		c.t.Fatalf("%s has no %s", reference, strings.Join(path, "."))
	}
	return fmt.Sprint(value)
}

// Lacks fails the test unless the object exists without the field, whose path a Speller must accept.
func (c *Corner) Lacks(reference string, path ...string) {
	c.t.Helper()
	live := c.existing(reference)
	Must(c.t, c.speller.Check(c.t.Context(), c.Cluster, live.GroupVersionKind(), path...))
	if value, found := Lookup(live, path...); found {
		c.t.Errorf("%s has %s = %v, want none", reference, strings.Join(path, "."), value)
	}
}

func (c *Corner) existing(reference string) *unstructured.Unstructured {
	c.t.Helper()
	live := c.Live(reference)
	if live == nil {
		c.t.Fatalf("%s does not exist", reference)
	}
	return live
}

// Patch merges YAML into a live object, or a subresource of it, as the given field manager.
func (c *Corner) Patch(reference, manager, patch string, subresource ...string) {
	c.t.Helper()
	obj := c.named(reference)
	asJSON, err := yaml.YAMLToJSON([]byte(c.Expand(patch)))
	Must(c.t, err)
	patchType := types.StrategicMergePatchType
	if kube.IsCustom(obj.GroupVersionKind().Group) || len(subresource) > 0 {
		patchType = types.MergePatchType
	}
	_, err = c.client(obj).Patch(context.Background(), obj.GetName(), patchType, asJSON, metav1.PatchOptions{FieldManager: manager}, subresource...)
	Must(c.t, err)
}

// Delete deletes a live object without waiting.
func (c *Corner) Delete(reference string) {
	c.t.Helper()
	obj := c.named(reference)
	Must(c.t, c.client(obj).Delete(context.Background(), obj.GetName(), metav1.DeleteOptions{}))
}

// Limited connects as a user who has only the given RBAC rules, in YAML and joined by commas, in all namespaces.
func (c *Corner) Limited(rules string) *kube.Cluster {
	c.t.Helper()
	c.Apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-limited}, rules: [{verbs: [get], nonResourceURLs: [/in-force]}, ` + rules + `]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS-limited}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS-limited}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: $NS}]`)
	config := rest.CopyConfig(c.Config)
	config.WrapTransport, config.Impersonate.UserName = nil, c.Namespace
	limited, err := kube.Connect(config)
	Must(c.t, err)
	Eventually(c.t, "the role is in force", func() bool {
		review, err := limited.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(c.t.Context(), &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/in-force"}},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed
	})
	return limited
}
