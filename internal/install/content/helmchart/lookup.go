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
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// lookups serves the lookup function of one rendering. Templates see the cluster with the objects
// that earlier steps of the plan will write.
type lookups struct {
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

// find is a sandbox.Lookup. It goes on even for a kind that is not served, since the plan may be about to add it.
func (l *lookups) find(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (map[string]any, error) {
	l.used = true
	r, list := &reader{lookups: l, kind: kind, namespace: namespace}, &unstructured.UnstructuredList{}
	switch mapping, err := l.cluster.Mapping(ctx, kind); {
	case kube.IsNotServed(err) || l.cluster.IsImagined():
	case err != nil:
		return nil, err
	default:
		if !kube.Namespaced(mapping) {
			r.namespace = ""
		}
		live, err := readLive(ctx, l.cluster.Dynamic.Resource(mapping.Resource).Namespace(r.namespace), name)
		switch {
		case err == nil:
			list = live
		case apierrors.IsNotFound(err) && name == "":
			return nil, nil
		case !apierrors.IsNotFound(err) && !l.excuses(err):
			return nil, err
		}
	}
	switch list.Items = r.withEarlier(r.withoutNewNamespace(list.Items, name), name); {
	case name == "":
		return list.UnstructuredContent(), nil
	case len(list.Items) == 0:
		return nil, nil
	}
	return list.Items[0].Object, nil
}

// readLive lists the object of a name, or all objects if that is "".
func readLive(ctx context.Context, resource dynamic.ResourceInterface, name string) (*unstructured.UnstructuredList, error) {
	if name == "" {
		return resource.List(ctx, metav1.ListOptions{})
	}
	live, err := resource.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return &unstructured.UnstructuredList{Items: []unstructured.Unstructured{*live}}, nil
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

// reader corrects what one lookup has found live.
type reader struct {
	lookups   *lookups
	kind      schema.GroupVersionKind
	namespace string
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
		found[i].Object = values.Merge(found[i].Object, object.WithSecretData(planned).Object)
	}
	if open {
		r.lookups.open = append(r.lookups.open, object.KeyOf(object.Named(r.kind, r.namespace, name)))
	}
	return found
}
