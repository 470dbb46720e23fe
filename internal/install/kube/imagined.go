package kube

import (
	"context"
	"path"
	"strconv"
	"unicode"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Imagined is an empty cluster to render charts for. It has no clients, and answers only for its version and its APIs,
// each of which is GROUP/VERSION or GROUP/VERSION/KIND.
func Imagined(kubernetes *utilversion.Version, served []string) *Cluster {
	apis := &APIs{served: map[schema.GroupVersion]kinds{}}
	for _, name := range served {
		groupVersion, kind := name, ""
		if last := path.Base(name); unicode.IsUpper(rune(last[0])) {
			groupVersion, kind = path.Dir(name), last
		}
		gv, _ := schema.ParseGroupVersion(groupVersion) // What is no API matches no question about one.
		if apis.served[gv] == nil {
			apis.served[gv] = kinds{}
		}
		if kind != "" {
			apis.served[gv][kind] = &meta.RESTMapping{GroupVersionKind: gv.WithKind(kind), Scope: meta.RESTScopeNamespace}
			if openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: groupVersion, Kind: kind}) {
				apis.served[gv][kind].Scope = meta.RESTScopeRoot
			}
		}
	}
	c := &Cluster{}
	_, _ = c.apis.get(context.Background(), func(context.Context) (*APIs, error) { return apis, nil })
	_, _ = c.version.get(context.Background(), func(context.Context) (*version.Info, error) {
		return &version.Info{GitVersion: "v" + kubernetes.WithPatch(kubernetes.Patch()).String(), Major: "1", Minor: strconv.Itoa(int(kubernetes.Minor()))}, nil
	})
	return c
}

// IsImagined reports whether there is no server to ask.
func (c *Cluster) IsImagined() bool { return c.Config == nil }
