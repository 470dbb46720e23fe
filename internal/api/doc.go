// Package api holds the six kinds that kubepkg keeps in a cluster, their CRDs, and
// the labels, annotations and digests that go with them.
//
// The order of the fields in PackageSourceSpec, PackageSpec and RepositorySpec is
// part of the format: their JSON is hashed into published digests.
//
// +kubebuilder:object:generate=true
// +groupName=kubepkg.dev
// +versionName=v1
package api

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.22.0 object crd paths=. output:crd:dir=crds
