package release

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Helm's labels and annotations on the objects of a release.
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

// The labels by which a Secret names the release that it records, under the helm and the flux backend.
const (
	LabelRecordOwner = "owner"
	LabelHelmRecord  = "name"
	LabelFluxRecord  = "kubepkg.dev/flux-release"
)

// AnnotationRelease reads NAMESPACE/NAME on an object that serves a release but is no part of its chart.
const AnnotationRelease = "kubepkg.dev/release"

// AnnotationTakenAt is the revision at which a release took over an object that existed before.
const AnnotationTakenAt = "kubepkg.dev/taken-at"

// AnnotationGuarded says that an object's resource policy is ours, and only keeps a backend's controller from deleting it.
const AnnotationGuarded = "kubepkg.dev/guarded"

// Describes reports whether obj is part of a backend's description of a release, and not of its chart.
func Describes(obj *unstructured.Unstructured) bool {
	return obj.GetAnnotations()[AnnotationRelease] != "" || obj.GetAnnotations()[AnnotationReleaseName] == "" && object.IsHelmRelease(obj)
}

// TakenAfter reports whether obj's release took it over, and did so after the given revision.
func TakenAfter(obj *unstructured.Unstructured, revision int) bool {
	at, err := strconv.Atoi(obj.GetAnnotations()[AnnotationTakenAt])
	return err == nil && at > revision
}

// HolderOf returns the release that owns obj according to its annotations and labels, or the zero Ref.
func HolderOf(obj *unstructured.Unstructured) Ref {
	annotations := obj.GetAnnotations()
	if namespace, name, found := strings.Cut(annotations[AnnotationRelease], "/"); found {
		return Ref{Namespace: namespace, Name: name}
	}
	if annotations[AnnotationReleaseName] == "" && object.IsHelmRelease(obj) && obj.GetLabels()[api.LabelPackage] != "" {
		return Ref{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	}
	return Ref{Namespace: annotations[AnnotationReleaseNamespace], Name: annotations[AnnotationReleaseName]}
}

// RecordOf returns the release of which obj stores a revision, or the zero Ref.
func RecordOf(obj *unstructured.Unstructured) Ref {
	labels := obj.GetLabels()
	name := labels[LabelFluxRecord]
	if labels[LabelRecordOwner] != "" {
		name = labels[LabelHelmRecord]
	}
	if name == "" || !object.IsSecret(obj) {
		return Ref{}
	}
	return Ref{Namespace: obj.GetNamespace(), Name: name}
}

// IsKept reports whether obj asks to outlive its release.
func IsKept(obj *unstructured.Unstructured) bool {
	annotations := obj.GetAnnotations()
	return strings.EqualFold(strings.TrimSpace(annotations[AnnotationResourcePolicy]), PolicyKeep) && annotations[AnnotationGuarded] == ""
}

// HasResourcePolicy reports whether obj outlives an uninstall, which takes any policy to mean keep.
func HasResourcePolicy(obj *unstructured.Unstructured) bool {
	_, has := obj.GetAnnotations()[AnnotationResourcePolicy]
	return has && obj.GetAnnotations()[AnnotationGuarded] == ""
}

// PackageOf returns the package that a release's labels name, or "" if they are not this API group's.
func PackageOf(labels map[string]string, group string) string {
	if have := labels[LabelGroup]; have == group || have == "" && group == api.DefaultGroup {
		return labels[api.LabelPackage]
	}
	return ""
}

// LabelLeftBy names the package that left a CRD behind. It goes when a package owns the CRD again.
const LabelLeftBy = "kubepkg.dev/left-by"

// AnnotationKeptFor is on the data and the Secrets that a removal leaves. No revision is left to list them,
// and the version that is installed next may give them to a release of another name.
const AnnotationKeptFor = "kubepkg.dev/kept-for"

// KeptFor is the value of AnnotationKeptFor. It names the holder, so it lapses once another release has the object.
func KeptFor(group, pkg string, holder Ref) string {
	return group + "/" + pkg + " from " + holder.String()
}

// IsKeptFor reports whether a removal of the package has left obj, and no other release has had it since.
func IsKeptFor(obj *unstructured.Unstructured, group, pkg string) bool {
	return obj.GetAnnotations()[AnnotationKeptFor] == KeptFor(group, pkg, HolderOf(obj))
}

// CRDOwner is the package that owns a CRD. It includes the API group, since two groups in a cluster can
// use the same package name.
type CRDOwner struct{ Group, Package string }

// Unlabel is a merge patch that takes our labels, and those named, from an object. It is then no package's.
func Unlabel(group string, more ...string) []byte {
	labels := map[string]*string{}
	for _, key := range append(more, ourLabels(group)...) {
		labels[key] = nil
	}
	// Maps of strings always encode.
	patch, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": labels, "annotations": {AnnotationRelease: nil}}})
	return patch
}

// IsOurLabel reports whether a label of a release is one that Spec.Labels decides.
func IsOurLabel(group, key string) bool { return slices.Contains(ourLabels(group), key) }

func ourLabels(group string) []string {
	return []string{api.LabelPackage, LabelGroup, LabelDigest, privilegedLabel(group)}
}

func privilegedLabel(group string) string { return group + "/privileged" }
