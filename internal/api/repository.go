package api

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultInterval is how often an index is refreshed unless its Repository says otherwise.
const DefaultInterval = 10 * time.Minute

// Repository is an index that the cluster takes packages from.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=pkgrepo
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=URL,type=string,JSONPath=`.spec.url`
// +kubebuilder:printcolumn:name=Priority,type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name=Packages,type=integer,JSONPath=`.status.packages`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Repository struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RepositorySpec   `json:"spec"`
	Status RepositoryStatus `json:"status,omitzero"`
}

// RepositoryList is a list of Repositories.
//
// +kubebuilder:object:root=true
type RepositoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Repository `json:"items"`
}

// RepositorySpec locates an index and says how it is trusted.
type RepositorySpec struct {
	// The index's address: https://, http:// or oci://.
	URL string `json:"url"`
	// Of the repositories that carry a package, only the highest is looked at. 0 by default.
	Priority int32 `json:"priority,omitempty"`
	// How often the operator refreshes the index; 10m by default.
	// +kubebuilder:validation:Pattern=`^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$`
	// +kubebuilder:validation:Type=string
	Interval *metav1.Duration `json:"interval,omitempty"`
	// Ed25519 keys in PEM. One of them must have signed the index, in the file at url + ".sig".
	PublicKeys []string `json:"publicKeys,omitempty"`
	// Trust through a root of keys that can rotate. It takes the place of publicKeys.
	Trust *Trust `json:"trust,omitempty"`
	// With no keys given, believe whatever the server says. For tests only.
	AllowUnsigned bool `json:"allowUnsigned,omitempty"`
	// Registries, as host or host:port, to reach without TLS.
	// +kubebuilder:validation:items:Pattern=`^(\[[0-9a-fA-F:]+\]|[A-Za-z0-9.-]+)(:[0-9]+)?$`
	PlainHTTPRegistries []string `json:"plainHTTPRegistries,omitempty"`
	// A Secret with credentials and a CA for the index and its artifacts.
	SecretRef *SecretReference `json:"secretRef,omitempty"`
	// How long after its expiry the index is still accepted.
	// +kubebuilder:validation:Pattern=`^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$`
	// +kubebuilder:validation:Type=string
	AllowExpired *metav1.Duration `json:"allowExpired,omitempty"`
}

// TrustFormatTUF selects a standard TUF repository.
const TrustFormatTUF = "TUF"

// Trust pins the first root of a repository.
type Trust struct {
	// The ed25519 keys of root version 1, in PEM.
	// +kubebuilder:validation:MinItems=1
	RootKeys []string `json:"rootKeys"`
	// How many of them must have signed that root; 1 by default.
	// +kubebuilder:validation:Minimum=1
	RootThreshold int32 `json:"rootThreshold,omitempty"`
	// TUF for a standard TUF repository. Empty means kubepkg's chain of root/N.yaml files.
	// +kubebuilder:validation:Enum=TUF
	Format string `json:"format,omitempty"`
}

// SecretReference names a Secret.
type SecretReference struct {
	// The Secret's namespace.
	Namespace string `json:"namespace"`
	// The Secret's name.
	Name string `json:"name"`
}

// RepositoryStatus is the cluster's memory of what it accepted last.
type RepositoryStatus struct {
	// Ready says whether the last refresh succeeded.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The hash of the accepted index.
	IndexDigest string `json:"indexDigest,omitempty"`
	// When the accepted index was made. No older one is taken.
	IndexGenerated *metav1.Time `json:"indexGenerated,omitempty"`
	// When a refresh last succeeded.
	LastFetched *metav1.Time `json:"lastFetched,omitempty"`
	// How many packages the index has.
	Packages int32 `json:"packages,omitempty"`
	// The accepted root's version. No lower one is taken.
	RootVersion int64 `json:"rootVersion,omitempty"`
	// The accepted root's hash. No other root with its version is taken.
	RootDigest string `json:"rootDigest,omitempty"`
	// The versions of the accepted TUF metadata. No lower ones are taken.
	TUF *TUFVersions `json:"tuf,omitempty"`
	// When the accepted metadata expires, by role: index, root, timestamp, snapshot or targets.
	Expires map[string]metav1.Time `json:"expires,omitempty"`
}

// TUFVersions are the versions of a TUF repository's roles below the root.
type TUFVersions struct {
	// The version of timestamp.json.
	Timestamp int64 `json:"timestamp,omitempty"`
	// The version of snapshot.json.
	Snapshot int64 `json:"snapshot,omitempty"`
	// The version of targets.json.
	Targets int64 `json:"targets,omitempty"`
}
