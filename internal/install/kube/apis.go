package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// APIs is what a cluster served at one moment. It never changes, so equal pointers mean equal contents.
type APIs struct {
	served map[schema.GroupVersion]kinds
	// broken holds the aggregated APIs whose discovery failed.
	broken map[schema.GroupVersion]error
}

// kinds has no mapping for a kind that only a subresource has, such as Scale.
type kinds map[string]*meta.RESTMapping

// GroupVersions lists the served API versions, such as "v1" and "apps/v1", sorted.
func (a *APIs) GroupVersions() []string {
	names := make([]string, 0, len(a.served))
	for gv := range a.served {
		names = append(names, gv.String())
	}
	slices.Sort(names)
	return names
}

// Kinds lists the served kinds, sorted.
func (a *APIs) Kinds() []schema.GroupVersionKind {
	var all []schema.GroupVersionKind
	for _, served := range a.served {
		for _, mapping := range served {
			if mapping != nil {
				all = append(all, mapping.GroupVersionKind)
			}
		}
	}
	slices.SortFunc(all, func(x, y schema.GroupVersionKind) int {
		return cmp.Or(cmp.Compare(x.Group, y.Group), cmp.Compare(x.Version, y.Version), cmp.Compare(x.Kind, y.Kind))
	})
	return all
}

// SubresourceKinds lists the kinds that only subresources have, each in the API version of its resource.
func (a *APIs) SubresourceKinds() []schema.GroupVersionKind {
	var all []schema.GroupVersionKind
	for gv, served := range a.served {
		for kind, mapping := range served {
			if mapping == nil {
				all = append(all, gv.WithKind(kind))
			}
		}
	}
	return all
}

// Mapping returns a kind's resource and scope, or nil if it is not served. An empty version stands
// for the most stable and recent one.
func (a *APIs) Mapping(gvk schema.GroupVersionKind) *meta.RESTMapping {
	if gvk.Version == "" {
		versions := a.versionsOf(gvk.GroupKind())
		if len(versions) == 0 {
			return nil
		}
		gvk.Version = versions[0]
	}
	return a.served[gvk.GroupVersion()][gvk.Kind]
}

// versionsOf lists the versions that serve a kind, best first.
func (a *APIs) versionsOf(kind schema.GroupKind) []string {
	var versions []string
	for gv, served := range a.served {
		if gv.Group == kind.Group && served[kind.Kind] != nil {
			versions = append(versions, gv.Version)
		}
	}
	slices.SortFunc(versions, func(x, y string) int { return version.CompareKubeAwareVersionStrings(y, x) })
	return versions
}

func (a *APIs) with(gv schema.GroupVersion, served kinds) *APIs {
	next := &APIs{served: maps.Clone(a.served), broken: maps.Clone(a.broken)}
	next.served[gv] = served
	delete(next.broken, gv)
	return next
}

func kindsOf(gv schema.GroupVersion, list *metav1.APIResourceList) kinds {
	served := kinds{}
	for _, resource := range list.APIResources {
		if strings.Contains(resource.Name, "/") {
			if _, known := served[resource.Kind]; !known {
				served[resource.Kind] = nil
			}
			continue
		}
		mapping := &meta.RESTMapping{
			Resource: gv.WithResource(resource.Name), GroupVersionKind: gv.WithKind(resource.Kind), Scope: meta.RESTScopeRoot,
		}
		if resource.Namespaced {
			mapping.Scope = meta.RESTScopeNamespace
		}
		served[resource.Kind] = mapping
	}
	return served
}
