package backend

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubepkg/kubepkg/internal/api"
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

// HolderOf returns the release whose marks obj carries, or the zero Ref.
func HolderOf(obj *unstructured.Unstructured) Ref {
	annotations := obj.GetAnnotations()
	return Ref{Namespace: annotations[AnnotationReleaseNamespace], Name: annotations[AnnotationReleaseName]}
}

// IsKept reports whether obj asks to outlive its release.
func IsKept(obj *unstructured.Unstructured) bool {
	return strings.EqualFold(strings.TrimSpace(obj.GetAnnotations()[AnnotationResourcePolicy]), PolicyKeep)
}

// Labels returns the labels that a backend puts on the release.
func (s *Spec) Labels(group string) map[string]string {
	labels := map[string]string{api.LabelPackage: s.Package, LabelGroup: groupLabel(group), LabelDigest: s.Digest}
	if s.Component.Install != nil && s.Component.Install.Privileged {
		labels[group+"/privileged"] = "true"
	}
	return labels
}

// PackageOf returns the package that a release's labels name, or "" if they are not this API group's.
func PackageOf(labels map[string]string, group string) string {
	if have := labels[LabelGroup]; have == groupLabel(group) || have == "" && group == api.DefaultGroup {
		return labels[api.LabelPackage]
	}
	return ""
}

func groupLabel(group string) string {
	if len(group) > validation.LabelValueMaxLength {
		return fmt.Sprintf("%.16x", sha256.Sum256([]byte(group)))
	}
	return group
}
