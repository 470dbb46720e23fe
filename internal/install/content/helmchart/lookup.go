package helmchart

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// lookups serves the lookup function of one rendering. Templates see the cluster with the objects
// that earlier steps of the plan will write.
type lookups struct {
	ctx     context.Context
	cluster *kube.Cluster
	// earlier is as in content.Options.
	earlier func() []*unstructured.Unstructured

	// namespace is the release's. Once it was found missing it stays so, since Helm renders before it creates that.
	namespace        string
	namespaceMissing bool

	// review is as in content.Options, and forbidden says that it has made a difference.
	review, forbidden bool

	used bool
	// open has the lookups that found nothing, or found what an earlier step writes. A list has no name.
	open []object.Key
}

// GetClientFor returns a reader even for a kind that is not served, since the plan may be about to add it.
func (l *lookups) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	l.used = true
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	mapping, err := l.cluster.Mapping(l.ctx, gvk)
	if kube.IsNotServed(err) || l.cluster.IsImagined() {
		return &reader{lookups: l, kind: gvk}, true, nil
	}
	if err != nil {
		return nil, false, err
	}
	all := l.cluster.Dynamic.Resource(mapping.Resource)
	return &reader{ResourceInterface: all, all: all, lookups: l, kind: gvk}, kube.Namespaced(mapping), nil
}

func (l *lookups) excuses(err error) bool {
	excused := l.review && apierrors.IsForbidden(err)
	l.forbidden = l.forbidden || excused
	return excused
}

// awaited names the open lookups, without those of the release's own objects, which no earlier step makes.
func (l *lookups) awaited(own []*unstructured.Unstructured) []string {
	if l.earlier == nil {
		return nil
	}
	var names []string
	rendered := object.ByKey(own)
	for _, key := range l.open {
		if rendered[key] == nil {
			names = append(names, strings.TrimRight(key.String(), "/ "))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// reader uses the rendering's context, as Helm passes none. Without a client it finds nothing live.
type reader struct {
	dynamic.ResourceInterface
	all       dynamic.NamespaceableResourceInterface
	lookups   *lookups
	kind      schema.GroupVersionKind
	namespace string
}

func (r *reader) Namespace(namespace string) dynamic.ResourceInterface {
	within := *r
	if within.namespace = namespace; r.all != nil {
		within.ResourceInterface = r.all.Namespace(namespace)
	}
	return &within
}

func (r *reader) Get(_ context.Context, name string, options metav1.GetOptions, subresources ...string) (*unstructured.Unstructured, error) {
	var found []unstructured.Unstructured
	if r.all != nil {
		live, err := r.ResourceInterface.Get(r.lookups.ctx, name, options, subresources...)
		if err == nil {
			found = append(found, *live)
		} else if !apierrors.IsNotFound(err) && !r.lookups.excuses(err) {
			return nil, err
		}
	}
	if found = r.withEarlier(r.withoutNewNamespace(found, name), name); len(found) == 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: r.kind.Group, Resource: r.kind.Kind}, name)
	}
	return &found[0], nil
}

func (r *reader) List(_ context.Context, options metav1.ListOptions) (list *unstructured.UnstructuredList, err error) {
	if r.all == nil {
		list = &unstructured.UnstructuredList{}
	} else if list, err = r.ResourceInterface.List(r.lookups.ctx, options); r.lookups.excuses(err) {
		list = &unstructured.UnstructuredList{}
	} else if err != nil {
		return nil, err
	}
	list.Items = r.withEarlier(r.withoutNewNamespace(list.Items, ""), "")
	return list, nil
}

func (r *reader) withoutNewNamespace(found []unstructured.Unstructured, name string) []unstructured.Unstructured {
	l, own := r.lookups, object.NamespaceKey(r.lookups.namespace)
	if r.kind.GroupKind() != own.GroupKind() || name != "" && name != own.Name {
		return found
	}
	isOwn := func(live unstructured.Unstructured) bool { return live.GetName() == own.Name }
	if l.namespaceMissing = l.namespaceMissing || !slices.ContainsFunc(found, isOwn); l.namespaceMissing {
		return slices.DeleteFunc(found, isOwn)
	}
	return found
}

// withEarlier lays what earlier steps write over the live objects that were found by a name, or by none.
func (r *reader) withEarlier(found []unstructured.Unstructured, name string) []unstructured.Unstructured {
	if r.lookups.earlier == nil {
		return found
	}
	open := len(found) == 0
	for _, planned := range r.lookups.earlier() {
		inNamespace := r.namespace == "" || planned.GetNamespace() == "" || planned.GetNamespace() == r.namespace
		if planned.GroupVersionKind().GroupKind() != r.kind.GroupKind() || !inNamespace || name != "" && planned.GetName() != name {
			continue
		}
		open = true
		i := slices.IndexFunc(found, func(live unstructured.Unstructured) bool { return object.KeyOf(&live) == object.KeyOf(planned) })
		if i < 0 {
			i, found = len(found), append(found, unstructured.Unstructured{})
		}
		found[i].Object = values.Merge(found[i].Object, merge.WithSecretData(planned).Object)
	}
	if open {
		r.lookups.open = append(r.lookups.open, object.KeyOf(object.Named(r.kind, r.namespace, name)))
	}
	return found
}
