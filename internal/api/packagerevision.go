package api

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PackageRevision records one attempt to bring a package to a state. Its spec never changes.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=pkgrev
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Package,type=string,JSONPath=`.spec.package`
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=`.spec.revision`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
type PackageRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a revision's spec is immutable"
	Spec   PackageRevisionSpec   `json:"spec"`
	Status PackageRevisionStatus `json:"status,omitzero"`
}

// PackageRevisionList is a list of PackageRevisions.
//
// +kubebuilder:object:root=true
type PackageRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PackageRevision `json:"items"`
}

// PackageRevisionSpec is the state that a revision aims at.
type PackageRevisionSpec struct {
	// The package's name.
	Package string `json:"package"`
	// The revision's number, from 1.
	Revision int64 `json:"revision"`
	// The package's version.
	Version string `json:"version,omitempty"`
	// The package's variant.
	Variant string `json:"variant,omitempty"`
	// The version's rollback.safe.
	RollbackSafe bool `json:"rollbackSafe,omitempty"`
	// For a rollback, the revision that it brings back.
	RestoredFrom int64 `json:"restoredFrom,omitempty"`
	// The releases, each after those it depends on. Hooks are left out.
	Components []RevisionComponent `json:"components,omitempty"`
	// The backend that applied it. No other will touch the package.
	Backend string `json:"backend,omitempty"`
	// What it was made from, so that it needs no repository later.
	Snapshot *Snapshot `json:"snapshot,omitempty"`
}

// RevisionComponent is one release of a revision.
type RevisionComponent struct {
	// The component's name.
	Name string `json:"name"`
	// The release's name.
	ReleaseName string `json:"releaseName"`
	// The release's namespace.
	Namespace string `json:"namespace"`
	// The hash of the chart that was fetched.
	ChartDigest string `json:"chartDigest,omitempty"`
	// The hash of the passed and the inline values.
	ValuesDigest string `json:"valuesDigest,omitempty"`
	// The components that it waited for.
	DependsOn []string `json:"dependsOn,omitempty"`
}

// Snapshot is a revision's input. Secrets appear only as references.
type Snapshot struct {
	// The PackageSource's spec.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Source PackageSourceSpec `json:"source"`
	// The Package's spec.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Package PackageSpec `json:"package"`
	// The values that requirers passed, by component.
	Passed map[string]apiextensionsv1.JSON `json:"passed,omitempty"`
	// The repository that the source came from; empty if it was written by hand.
	Repository string `json:"repository,omitempty"`
	// The source's kubepkg.dev annotations.
	SourceAnnotations map[string]string `json:"sourceAnnotations,omitempty"`
}

// Phase is how far a revision got.
type Phase string

// The phases of a revision. Pending is read but never written.
const (
	PhasePending    Phase = "Pending"
	PhaseApplying   Phase = "Applying"
	PhaseApplied    Phase = "Applied"
	PhaseFailed     Phase = "Failed"
	PhaseSuperseded Phase = "Superseded"
)

// PackageRevisionStatus is what became of a revision.
type PackageRevisionStatus struct {
	// Applying, then Applied or Failed. An Applied revision is Superseded by the next.
	Phase Phase `json:"phase,omitempty"`
	// Why it failed, or what it restored.
	Message string `json:"message,omitempty"`
	// Where each release stood when the revision ended.
	Components []ComponentStatus `json:"components,omitempty"`
}

// ComponentStatus ties a component to its backend's history.
type ComponentStatus struct {
	// The component's name.
	Name string `json:"name"`
	// The Helm revision that a rollback returns to.
	BackendRevision int `json:"backendRevision,omitempty"`
}

// Good reports whether the revision was once applied in full.
func (r *PackageRevision) Good() bool {
	return r.Status.Phase == PhaseApplied || r.Status.Phase == PhaseSuperseded
}

// Unfinished reports whether the revision has neither succeeded nor failed yet.
func (r *PackageRevision) Unfinished() bool {
	return r.Status.Phase == "" || r.Status.Phase == PhasePending || r.Status.Phase == PhaseApplying
}

// BackendRevision is where the named component stood when the revision ended, or 0.
func (r *PackageRevision) BackendRevision(component string) int {
	for _, c := range r.Status.Components {
		if c.Name == component {
			return c.BackendRevision
		}
	}
	return 0
}
