package kube

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// IsSecret reports whether obj is a core Secret.
func IsSecret(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "Secret" && obj.GetAPIVersion() == "v1"
}

// IsHelmRelease reports whether obj is one of Flux's.
func IsHelmRelease(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "HelmRelease" && obj.GroupVersionKind().Group == "helm.toolkit.fluxcd.io"
}

// IsFailedJob reports whether obj, which may be nil, is a Job that has given up.
func IsFailedJob(obj *unstructured.Unstructured) bool {
	if obj == nil || obj.GetKind() != "Job" || obj.GroupVersionKind().Group != "batch" {
		return false
	}
	failed, _ := ConditionOf(obj, "Failed")
	return failed.Status == "True"
}

// IsCustom reports whether an API group is an extension, and so not part of Kubernetes itself.
func IsCustom(group string) bool {
	switch {
	case !strings.Contains(group, "."), group == "apiextensions.k8s.io", group == "apiregistration.k8s.io":
		return false
	case strings.HasSuffix(group, ".k8s.io"):
		return !scheme.Scheme.IsGroupRegistered(group)
	}
	return true
}
