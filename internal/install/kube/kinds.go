package kube

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// IsFailedJob reports whether obj, which may be nil, is a Job that has given up.
func IsFailedJob(obj *unstructured.Unstructured) bool {
	if obj == nil || !object.IsJob(obj) {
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
