package world

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
)

var (
	crdResource = v1("apiextensions.k8s.io", "customresourcedefinitions")
	plurals     = []string{store.PackageSets, store.Clusters, store.Packages, store.Revisions, store.Sources, store.Repositories}
)

func v1(group, plural string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}
}

// pool lends the API groups of the shared cluster to one test after another.
type pool struct {
	mu   sync.Mutex
	idle []string
	// made gives, for each group, a World that has had it.
	made map[string]*World
}

var groups = pool{made: map[string]*World{}}

func (p *pool) take() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return cluster.UniqueName() + ".kubepkg.dev"
	}
	group := p.idle[0]
	p.idle = p.idle[1:]
	return group
}

func (p *pool) giveBack(group string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, group)
}

// prepare makes the CRDs of a group that is new.
func (p *pool) prepare(ctx context.Context, w *World) error {
	p.mu.Lock()
	known := p.made[w.Group] != nil
	p.made[w.Group] = w
	p.mu.Unlock()
	crds, err := api.CRDs(w.Group)
	if known || err != nil {
		return err
	}
	for _, crd := range crds {
		crd.Spec.Versions = crd.Spec.Versions[:1]
		text, err := json.Marshal(crd)
		if err == nil {
			_, err = w.Kube.Dynamic.Resource(crdResource).Patch(ctx, crd.Name, types.ApplyPatchType, text, metav1.PatchOptions{FieldManager: kube.FieldManager})
		}
		if err != nil {
			return fmt.Errorf("make the CRD %s: %w", crd.Name, err)
		}
	}
	for _, crd := range crds {
		err := kube.Follow(ctx, w.Kube.Dynamic.Resource(crdResource), kube.Named(crd.Name), func(found []*unstructured.Unstructured) bool {
			if len(found) == 0 {
				return false
			}
			established, _ := kube.ConditionOf(found[0], "Established")
			return established.Status == "True"
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pool) close() {
	for group, w := range p.made {
		if w.Cluster.Attached() {
			for _, plural := range plurals {
				_ = w.Kube.Metadata.Resource(crdResource).Delete(context.Background(), plural+"."+group, metav1.DeleteOptions{})
			}
		}
	}
}

// each calls do for the objects of a resource, and reports whether all went well.
func (w *World) each(resource schema.GroupVersionResource, namespace, selector string, do func(obj *metav1.PartialObjectMetadata) error) bool {
	ctx, cancel := context.WithTimeout(context.Background(), Patience/4)
	defer cancel()
	options := metav1.ListOptions{LabelSelector: selector}
	if resource == crdResource || resource.Group == "rbac.authorization.k8s.io" {
		options.ResourceVersion = "0" // These lists are long, and the server's cache is fresh enough.
	}
	list, err := w.Kube.Metadata.Resource(resource).Namespace(namespace).List(ctx, options)
	if apierrors.IsNotFound(err) && resource.Group == "admissionregistration.k8s.io" {
		return true // An older Kubernetes has no admission policies.
	}
	for i := 0; err == nil && i < len(list.Items); i++ {
		err = client.IgnoreNotFound(do(&list.Items[i]))
	}
	return err == nil
}

// destroy deletes an object, whatever finalizers it has.
func (w *World) destroy(resource schema.GroupVersionResource) func(*metav1.PartialObjectMetadata) error {
	return func(obj *metav1.PartialObjectMetadata) error {
		objects := w.Kube.Metadata.Resource(resource).Namespace(obj.Namespace)
		if len(obj.Finalizers) > 0 && resource != crdResource {
			if _, err := objects.Patch(context.Background(), obj.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		return objects.Delete(context.Background(), obj.Name, metav1.DeleteOptions{})
	}
}

// sweep deletes the objects outside the test's namespaces that have one of the marks in their names.
func (w *World) sweep(marks ...string) (clean bool) {
	clean = true
	remove := func(namespace string, resource schema.GroupVersionResource) {
		clean = w.each(resource, namespace, "", func(obj *metav1.PartialObjectMetadata) error {
			if !slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(obj.Name, mark) }) {
				return nil
			}
			if plural, group, _ := strings.Cut(obj.Name, "."); resource == crdResource {
				if group == w.Group && slices.Contains(plurals, plural) && slices.Contains(marks, group) {
					return nil
				}
				w.each(v1(group, plural), "", "", w.destroy(v1(group, plural)))
			}
			return w.destroy(resource)(obj)
		}) && clean
	}
	for _, plural := range []string{"validatingwebhookconfigurations", "mutatingwebhookconfigurations", "validatingadmissionpolicybindings", "validatingadmissionpolicies"} {
		remove("", v1("admissionregistration.k8s.io", plural))
	}
	remove("", crdResource)
	remove("", v1("rbac.authorization.k8s.io", "clusterrolebindings"))
	remove("", v1("rbac.authorization.k8s.io", "clusterroles"))
	remove("", v1("coordination.k8s.io", "leases"))
	remove(api.SystemNamespace, v1("", "configmaps"))
	remove(api.SystemNamespace, v1("", "secrets"))
	return clean
}

// emptyGroup deletes the group's objects and its releases' records, and reports whether it is fit for another test.
func (w *World) emptyGroup() bool {
	for _, plural := range plurals {
		if !w.each(v1(w.Group, plural), "", "", w.destroy(v1(w.Group, plural))) {
			return false
		}
	}
	return w.each(v1("", "secrets"), "", release.LabelGroup+"="+w.Group, w.destroy(v1("", "secrets"))) && !w.T.Failed()
}
