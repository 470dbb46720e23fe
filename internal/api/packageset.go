package api

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
	// What differs on some clusters, merged over the packages in order.
	Overrides []SetOverride `json:"overrides,omitempty"`
	// Start no further cluster until this is unset. A rollback goes on.
	Paused bool `json:"paused,omitempty"`
}

// SetOverride changes packages of a set on some of its clusters.
type SetOverride struct {
	// The Clusters that it is for. Empty means all.
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// Packages of the set. Maps are merged into theirs, and any other field that is given replaces theirs.
	Packages []SetPackage `json:"packages"`
}

// SetContent is the part of a set's spec whose edit is a change. Its JSON is hashed, so the names of its keys stay.
//
// +kubebuilder:object:generate=false
type SetContent struct {
	Repositories []SetRepository
	Packages     []SetPackage
	Overrides    []SetOverride `json:",omitempty"`
}

// Content is what the set writes to its clusters.
func (s *PackageSetSpec) Content() SetContent {
	return SetContent{s.Repositories, s.Packages, s.Overrides}
}

// SetContent replaces that.
func (s *PackageSetSpec) SetContent(content SetContent) {
	s.Repositories, s.Packages, s.Overrides = content.Repositories, content.Packages, content.Overrides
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
	// Start no further cluster after one has failed, until it recovers or the set changes. True by default.
	PauseOnFailure *bool `json:"pauseOnFailure,omitempty"`
	// What must open, in order, before the clusters after the canaries get a change.
	// +kubebuilder:validation:MaxItems=16
	Gates []Gate `json:"gates,omitempty"`
	// How long a cluster must stay healthy before it counts as done.
	// +kubebuilder:validation:Pattern=`^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$`
	// +kubebuilder:validation:Type=string
	Soak *metav1.Duration `json:"soak,omitempty"`
}

// Gate holds a change back. It opens for one change only.
//
// +kubebuilder:validation:XValidation:rule="[has(self.approval), has(self.window), has(self.job)].exists_one(x, x)",message="set one of approval, window and job"
type Gate struct {
	// What statuses call it. Its kind and place in the list by default.
	Name string `json:"name,omitempty"`
	// Wait for `kubepkg set approve`.
	Approval *ApprovalGate `json:"approval,omitempty"`
	// Start clusters only at certain times of the week.
	Window *WindowGate `json:"window,omitempty"`
	// Run a Job on the hub, which must succeed.
	Job *JobGate `json:"job,omitempty"`
}

// ApprovalGate has no settings.
type ApprovalGate struct{}

// WindowGate is a span of time that comes back every week.
type WindowGate struct {
	// The days on which it opens. Every day by default.
	// +kubebuilder:validation:items:Enum=Mon;Tue;Wed;Thu;Fri;Sat;Sun
	Days []string `json:"days,omitempty"`
	// When it opens, as HH:MM.
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
	Start string `json:"start"`
	// When it closes, as HH:MM. A time that is not after start is on the next day.
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
	End string `json:"end"`
	// An IANA zone such as Europe/Berlin. UTC by default.
	TimeZone string `json:"timeZone,omitempty"`
}

// JobGate is a Job that is run once for each change.
type JobGate struct {
	// The Job's namespace on the hub.
	Namespace string `json:"namespace"`
	// The spec of a batch/v1 Job. Its containers get KUBEPKG_SET and KUBEPKG_CHANGE in their environment.
	Spec apiextensionsv1.JSON `json:"spec"`
}

// PackageSetStatus is how far the current change has come.
type PackageSetStatus struct {
	// Ready and RolloutPaused.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// A hash of the set's repositories, packages and overrides, and of the upgrades that have come since their last edit.
	Change string `json:"change,omitempty"`
	// How many clusters have all their packages ready.
	ReadyClusters int32 `json:"readyClusters,omitempty"`
	// How many clusters were given the change.
	UpdatedClusters int32 `json:"updatedClusters,omitempty"`
	// Each selected cluster, and each that is leaving.
	Clusters []SetClusterStatus `json:"clusters,omitempty"`
	// The generation of the set that brought the change. It tells a change from the same one made again.
	ChangeGeneration int64 `json:"changeGeneration,omitempty"`
	// The gates that the change has come to.
	Gates []GateStatus `json:"gates,omitempty"`
	// Set while the set waits for a person, who copies it to the kubepkg.dev/approved annotation.
	PendingApproval string `json:"pendingApproval,omitempty"`
	// A person has agreed that every cluster leaves the set.
	DropApproved bool `json:"dropApproved,omitempty"`

	SetCourse `json:",inline"`

	// The last two changes that every cluster in reach has taken, newest first.
	Finished []FinishedChange `json:"finished,omitempty"`
}

// SetCourse is what the current change consists of, besides the spec.
type SetCourse struct {
	// A hash of the set's repositories, packages and overrides alone.
	Content string `json:"content,omitempty"`
	// The newer versions and builds that began the change, if no edit did.
	Upgrades []Pin `json:"upgrades,omitempty"`
	// What the first canary ran with the change, dependencies included. The other clusters get just that.
	Pins []Pin `json:"pins,omitempty"`
	// What a rollback has given up. It begins no change again.
	Rejected []Pin `json:"rejected,omitempty"`
	// If the change is a rollback, the one that it gives up.
	RolledBackFrom string `json:"rolledBackFrom,omitempty"`
	// That rollback may leave versions that are not rollback-safe.
	Forced bool `json:"forced,omitempty"`
}

// FinishedChange is a change that a rollback can return to.
type FinishedChange struct {
	// Its hash.
	Change string `json:"change"`
	// The set's repositories, packages and overrides at the time.
	Content apiextensionsv1.JSON `json:"content"`
	// What it ran.
	Pins []Pin `json:"pins,omitempty"`
}

// GateStatus is how a gate stands for the current change.
type GateStatus struct {
	// The gate's name.
	Name string `json:"name"`
	// The change may pass.
	Open bool `json:"open"`
	// What it waits for.
	Message string `json:"message,omitempty"`
}

// ClusterPhase is where a cluster stands in a rollout.
type ClusterPhase string

// The phases of a cluster in a set.
const (
	ClusterWaiting     ClusterPhase = "Waiting"     // its turn has not come
	ClusterUpdating    ClusterPhase = "Updating"    // it has the change, and is not ready
	ClusterSoaking     ClusterPhase = "Soaking"     // it is ready, but not yet for long enough
	ClusterDone        ClusterPhase = "Done"        // it is ready with the change
	ClusterFailed      ClusterPhase = "Failed"      // the change failed or was rolled back there
	ClusterBlocked     ClusterPhase = "Blocked"     // an object that is not the set's is in the way
	ClusterUnreachable ClusterPhase = "Unreachable" // the hub cannot see it
	ClusterHeld        ClusterPhase = "Held"        // it would leave, but that needs approval
	ClusterLeaving     ClusterPhase = "Leaving"     // it is losing what the set wrote
)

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
	// Waiting, Updating, Soaking, Done, Failed, Blocked, Unreachable, Held or Leaving.
	Phase ClusterPhase `json:"phase,omitempty"`
	// The change that the cluster was given last.
	Change string `json:"change,omitempty"`
	// That change failed there, and the cluster has not been seen to recover.
	Failed bool `json:"failed,omitempty"`
	// Since when the cluster has been ready with that change, if the set soaks.
	HealthySince *metav1.Time `json:"healthySince,omitempty"`
	// The set's packages that are not ready there.
	NotReady []string `json:"notReady,omitempty"`
	// The build of each package there, unless it is 0.
	Builds map[string]int32 `json:"builds,omitempty"`
	// What a rollback of the set would undo there although it is not rollback-safe, each as a name and a version.
	Unsafe []string `json:"unsafe,omitempty"`
}
