package importer

import (
	"cmp"
	"context"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// managers is what the objects of Flux and Argo CD say about charts and releases.
type managers struct {
	// repositories has the places of each chart, by its name.
	repositories map[string][]string
	// flux names the HelmRelease that is at work on a release.
	flux map[release.Ref]string
}

func readManagers(ctx context.Context, cluster *kube.Cluster, d *Draft) *managers {
	list := func(group, kind string) []unstructured.Unstructured {
		var found *unstructured.UnstructuredList
		resource, err := cluster.Resource(ctx, schema.GroupVersionKind{Group: group, Kind: kind}, metav1.NamespaceAll)
		if err == nil {
			found, err = resource.List(ctx, metav1.ListOptions{})
		}
		if err == nil {
			return found.Items
		}
		if !kube.IsNotServed(err) {
			d.notef(kind+" objects", "they could not be read, so it is not known which releases they manage: %v", err)
		}
		return nil
	}
	const sources = "source.toolkit.fluxcd.io"
	return managersOf(list("helm.toolkit.fluxcd.io", "HelmRelease"), append(list(sources, "HelmRepository"), list(sources, "OCIRepository")...), list("argoproj.io", "Application"))
}

func managersOf(helmReleases, sources, applications []unstructured.Unstructured) *managers {
	m := &managers{repositories: map[string][]string{}, flux: map[release.Ref]string{}}
	text := func(fields map[string]any, path ...string) string {
		found, _, _ := unstructured.NestedString(fields, path...)
		return found
	}
	add := func(chart, address string) {
		if chart != "" && address != "" {
			m.repositories[chart] = append(m.repositories[chart], artifact.Redact(address))
		}
	}
	addresses := map[string]string{}
	for _, source := range sources {
		address := text(source.Object, "spec", "url")
		if addresses[source.GetNamespace()+"/"+source.GetName()+"/"+source.GetKind()] = address; source.GetKind() == "OCIRepository" {
			above, chart := path.Split(address)
			add(chart, above)
		}
	}
	for _, hr := range helmReleases {
		spec, _ := hr.Object["spec"].(map[string]any)
		ref, _, _ := unstructured.NestedStringMap(spec, "chart", "spec", "sourceRef")
		add(text(spec, "chart", "spec", "chart"), addresses[cmp.Or(ref["namespace"], hr.GetNamespace())+"/"+ref["name"]+"/"+ref["kind"]])
		name := cmp.Or(text(spec, "releaseName"), strings.TrimPrefix(text(spec, "targetNamespace")+"-"+hr.GetName(), "-"))
		if spec["suspend"] != true {
			m.flux[release.Ref{Namespace: cmp.Or(text(spec, "storageNamespace"), hr.GetNamespace()), Name: name}] = hr.GetNamespace() + "/" + hr.GetName()
		}
	}
	for _, application := range applications {
		spec, _ := application.Object["spec"].(map[string]any)
		several, _ := spec["sources"].([]any)
		for _, source := range append(several, spec["source"]) {
			fields, _ := source.(map[string]any)
			address := text(fields, "repoURL")
			if address != "" && !strings.Contains(address, "://") {
				address = "oci://" + address
			}
			add(text(fields, "chart"), address)
		}
	}
	return m
}
