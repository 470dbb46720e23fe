package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DefaultKubeconfigKey is the key of a member's kubeconfig in its Secret, unless another is named.
const DefaultKubeconfigKey = "kubeconfig"

// Cluster is a member of a fleet. PackageSets select it by its labels.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Kubernetes,type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterSpec   `json:"spec"`
	Status ClusterStatus `json:"status,omitzero"`
}

// ClusterList is a list of Clusters.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Cluster `json:"items"`
}

// ClusterSpec says how the hub reaches a member.
type ClusterSpec struct {
	// The Secret with the member's kubeconfig, whose current context is used.
	KubeconfigSecretRef SecretKeyReference `json:"kubeconfigSecretRef"`
}

// SecretKeyReference names one key of a Secret.
type SecretKeyReference struct {
	// The Secret's namespace.
	Namespace string `json:"namespace"`
	// The Secret's name.
	Name string `json:"name"`
	// The key in its data. kubeconfig by default.
	Key string `json:"key,omitempty"`
}

// ClusterStatus is what the hub sees of a member.
type ClusterStatus struct {
	// Ready says whether the member answers.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The version that the member's API server reports.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
}
