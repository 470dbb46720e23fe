package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// DefaultGroup is the API group unless a platform chooses another.
	DefaultGroup = "kubepkg.dev"
	// Version is the API version that kubepkg stores and writes.
	Version = "v1"
	// SystemNamespace holds the Leases and the settings.
	SystemNamespace = "kubepkg-system"
)

// DeprecatedVersions are served beside Version, with the same schema.
var DeprecatedVersions = []string{"v1beta1", "v1alpha1"}

// GroupVersion is the version that kubepkg writes, in the given group.
func GroupVersion(group string) schema.GroupVersion {
	return schema.GroupVersion{Group: group, Version: Version}
}

// AddToScheme registers the six kinds under the given group.
func AddToScheme(scheme *runtime.Scheme, group string) {
	version := GroupVersion(group)
	scheme.AddKnownTypes(version,
		&Package{}, &PackageList{},
		&PackageSource{}, &PackageSourceList{},
		&PackageRevision{}, &PackageRevisionList{},
		&Repository{}, &RepositoryList{},
		&Cluster{}, &ClusterList{},
		&PackageSet{}, &PackageSetList{},
	)
	metav1.AddToGroupVersion(scheme, version)
}
