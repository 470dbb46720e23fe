package backend

import (
	"cmp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
)

// Helm's marks on the objects of a release.
const (
	LabelManagedBy             = "app.kubernetes.io/managed-by"
	AnnotationReleaseName      = "meta.helm.sh/release-name"
	AnnotationReleaseNamespace = "meta.helm.sh/release-namespace"
	AnnotationResourcePolicy   = "helm.sh/resource-policy"
	PolicyKeep                 = "keep"
)

// Our labels on a release, besides api.LabelPackage.
const (
	LabelGroup  = "kubepkg.dev/group"
	LabelDigest = "kubepkg.dev/digest"
)

// AnnotationRelease reads NAMESPACE/NAME on an object that serves a release but is no part of its chart.
const AnnotationRelease = "kubepkg.dev/release"

// AnnotationTakenAt is the revision at which a release took over an object that existed before.
const AnnotationTakenAt = "kubepkg.dev/taken-at"

// TakenAfter reports whether obj's release took it over, and did so after the given revision.
func TakenAfter(obj *unstructured.Unstructured, revision int) bool {
	at, err := strconv.Atoi(obj.GetAnnotations()[AnnotationTakenAt])
	return err == nil && at > revision
}

// HolderOf returns the release whose marks obj carries, or the zero Ref.
func HolderOf(obj *unstructured.Unstructured) Ref {
	annotations := obj.GetAnnotations()
	if namespace, name, found := strings.Cut(annotations[AnnotationRelease], "/"); found {
		return Ref{Namespace: namespace, Name: name}
	}
	if annotations[AnnotationReleaseName] == "" && kube.IsHelmRelease(obj) && obj.GetLabels()[api.LabelPackage] != "" {
		return Ref{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	}
	return Ref{Namespace: annotations[AnnotationReleaseNamespace], Name: annotations[AnnotationReleaseName]}
}

// IsKept reports whether obj asks to outlive its release.
func IsKept(obj *unstructured.Unstructured) bool {
	return strings.EqualFold(strings.TrimSpace(obj.GetAnnotations()[AnnotationResourcePolicy]), PolicyKeep)
}

// Labels returns the labels that a backend puts on the release.
func (s *Spec) Labels(group string) map[string]string {
	labels := map[string]string{api.LabelPackage: s.Package, LabelGroup: group, LabelDigest: s.Digest}
	if s.Component.Install != nil && s.Component.Install.Privileged {
		labels[group+"/privileged"] = "true"
	}
	return labels
}

// PackageOf returns the package that a release's labels name, or "" if they are not this API group's.
func PackageOf(labels map[string]string, group string) string {
	if have := labels[LabelGroup]; have == group || have == "" && group == api.DefaultGroup {
		return labels[api.LabelPackage]
	}
	return ""
}

// Compare orders releases by namespace and name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name))
}
