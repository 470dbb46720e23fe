package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PackageSet puts the same Repositories and Packages on many Clusters.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=pkgset
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready Clusters",type=integer,JSONPath=`.status.readyClusters`
// +kubebuilder:printcolumn:name=Updated,type=integer,JSONPath=`.status.updatedClusters`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type PackageSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PackageSetSpec   `json:"spec,omitempty"`
	Status PackageSetStatus `json:"status,omitzero"`
}

// PackageSetList is a list of PackageSets.
//
// +kubebuilder:object:root=true
type PackageSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PackageSet `json:"items"`
}

// PackageSetSpec says what goes where, and how fast.
type PackageSetSpec struct {
	// The Clusters to write to. Empty means all.
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// The Repositories to write, ahead of the Packages.
	Repositories []SetRepository `json:"repositories,omitempty"`
	// The Packages to write.
	Packages []SetPackage `json:"packages,omitempty"`
	// The pace of a change. Without it all clusters get the change together.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// SetRepository is a Repository for each member.
type SetRepository struct {
	// Its name.
	Name string `json:"name"`
	// Its spec.
	Spec RepositorySpec `json:"spec"`
}

// SetPackage is a Package for each member.
type SetPackage struct {
	// Its name.
	Name string `json:"name"`
	// Its spec.
	// +optional
	Spec PackageSpec `json:"spec"`
}

// Rollout paces a change across the clusters.
type Rollout struct {
	// The clusters that go first. The rest wait until all of these are done.
	Canary *metav1.LabelSelector `json:"canary,omitempty"`
	// The most clusters that work on the change at one time. 0 sets no limit.
	// +kubebuilder:validation:Minimum=0
	MaxInProgress int32 `json:"maxInProgress,omitempty"`
	// Start no further cluster after one has failed, until the set changes again. True by default.
	PauseOnFailure *bool `json:"pauseOnFailure,omitempty"`
}

// PackageSetStatus is how far the current change has come.
type PackageSetStatus struct {
	// Ready and RolloutPaused.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// A hash of the set's repositories and packages.
	Change string `json:"change,omitempty"`
	// How many clusters have all their packages ready.
	ReadyClusters int32 `json:"readyClusters,omitempty"`
	// How many clusters were given the change.
	UpdatedClusters int32 `json:"updatedClusters,omitempty"`
	// Each selected cluster.
	Clusters []SetClusterStatus `json:"clusters,omitempty"`
}

// SetClusterStatus is a set's state on one cluster.
type SetClusterStatus struct {
	// The Cluster's name.
	Name string `json:"name"`
	// How many of the set's packages are ready there.
	Ready int32 `json:"ready"`
	// How many packages the set has.
	Total int32 `json:"total"`
	// The cluster was given the current change.
	Updated bool `json:"updated,omitempty"`
	// The version of each package there.
	Versions map[string]string `json:"versions,omitempty"`
	// What is wrong, or what the cluster waits for.
	Message string `json:"message,omitempty"`
}
