package api

import (
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Defaults of a PackageSpec. The schema has none, so that digests cover only what was written.
const (
	DefaultTimeout      = 10 * time.Minute
	DefaultHistoryLimit = 10
	DefaultMaxAttempts  = 3
)

// Package asks for the package that it is named after to be installed.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=pkg;pkgs
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Variant,type=string,JSONPath=`.spec.variant`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=`.status.currentRevision`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Healthy,type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name=Available,type=string,priority=1,JSONPath=`.status.availableVersion`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Package struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PackageSpec   `json:"spec,omitempty"`
	Status PackageStatus `json:"status,omitzero"`
}

// PackageList is a list of Packages.
//
// +kubebuilder:object:root=true
type PackageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Package `json:"items"`
}

// CRDPolicy says what removing a package does to its CRDs.
//
// +kubebuilder:validation:Enum=Retain;Delete
type CRDPolicy string

// The values of crdPolicy.
const (
	CRDsRetain CRDPolicy = "Retain"
	CRDsDelete CRDPolicy = "Delete"
)

// DataPolicy says what becomes of volume claims, volumes and namespaces that a package no longer has.
//
// +kubebuilder:validation:Enum=Retain;Delete
type DataPolicy string

// The values of dataPolicy. Without one, only a removal deletes data.
const (
	DataRetain DataPolicy = "Retain"
	DataDelete DataPolicy = "Delete"
)

// WaitMode says when a component's objects are waited for.
//
// +kubebuilder:validation:Enum=BeforeHooks;AfterHooks;Never
type WaitMode string

// The values of wait.
const (
	WaitBeforeHooks WaitMode = "BeforeHooks"
	WaitAfterHooks  WaitMode = "AfterHooks"
	WaitNever       WaitMode = "Never"
)

// DriftPolicy says what the operator does about objects that were changed by hand.
//
// +kubebuilder:validation:Enum=Ignore;Report;Correct
type DriftPolicy string

// The values of drift.
const (
	DriftIgnore  DriftPolicy = "Ignore"
	DriftReport  DriftPolicy = "Report"
	DriftCorrect DriftPolicy = "Correct"
)

// PackageSpec is how a cluster wants one package.
type PackageSpec struct {
	// The variant to run. Without it: the one that a requirer names, else default.
	Variant string `json:"variant,omitempty"`
	// The versions that will do, such as "~1.16". Empty allows any.
	Version string `json:"version,omitempty"`
	// Take the package from this Repository only. A hand-written PackageSource wins all the same.
	Repository string `json:"repository,omitempty"`
	// Packages and capabilities among its requirements to go without.
	IgnoreDependencies []string `json:"ignoreDependencies,omitempty"`
	// Overrides, by component name or else by release name.
	Components map[string]ComponentOverride `json:"components,omitempty"`
	// How a change is applied.
	Upgrade *UpgradePolicy `json:"upgrade,omitempty"`
	// How many PackageRevisions are kept; 10 by default. The last good one always is.
	// +kubebuilder:validation:Minimum=1
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
	// On removal, Retain (the default) leaves the package's CRDs; Delete takes them and all their objects.
	CRDPolicy CRDPolicy `json:"crdPolicy,omitempty"`
	// Leave the package as it is until this is unset.
	Suspend bool `json:"suspend,omitempty"`
	// What the operator does about objects changed by hand. Report by default.
	Drift DriftPolicy `json:"drift,omitempty"`
	// Let the operator create the Packages that this one requires.
	InstallRequirements bool `json:"installRequirements,omitempty"`
	// Retain keeps the package's data even on removal. Delete also lets an upgrade or a rollback delete the data that it no longer renders. By default only a removal deletes data.
	DataPolicy DataPolicy `json:"dataPolicy,omitempty"`
	// Further requirements, each NAME[@CONSTRAINT] or a capability, that must be ready first.
	Needs []string `json:"needs,omitempty"`
	// With an exact version, this build of it and no other.
	// +kubebuilder:validation:Minimum=0
	Build *int32 `json:"build,omitempty"`
}

// ComponentOverride changes one component for this cluster.
type ComponentOverride struct {
	// False leaves the component out.
	Enabled *bool `json:"enabled,omitempty"`
	// Helm values, over all others.
	Values *apiextensionsv1.JSON `json:"values,omitempty"`
	// Another name for the Helm release.
	ReleaseName string `json:"releaseName,omitempty"`
	// Another namespace for the Helm release.
	Namespace string `json:"namespace,omitempty"`
	// Values read from Secrets and ConfigMaps, merged in order under the inline values.
	ValuesFrom []ValuesReference `json:"valuesFrom,omitempty"`
	// JSON Pointers to values that are set to null last. Unlike a null in values, they survive a patch.
	// +kubebuilder:validation:items:Pattern=`^/`
	NullPaths []string `json:"nullPaths,omitempty"`
	// The types that whole numbers have in templates, by JSON Pointer. Int64 is what --set gives. Float64 is what Helm makes of a values file. A number without a type is a Float64 that keeps its digits where it is printed plainly.
	NumberTypes map[string]NumberType `json:"numberTypes,omitempty"`
	// Replaces the source's upgradeCRDs.
	UpgradeCRDs CRDUpgrade `json:"upgradeCRDs,omitempty"`
	// BeforeHooks (the default) waits for the objects before the chart's post-install or post-upgrade hooks run, and AfterHooks after them. Never waits only for hooks, on removal too.
	Wait WaitMode `json:"wait,omitempty"`
	// Changes to the objects and the hooks that the chart renders, made in order. One that matches nothing is an error.
	Patches []Patch `json:"patches,omitempty"`
	// Fields and objects that may be changed by hand without counting as drift.
	IgnoreDrift []DriftException `json:"ignoreDrift,omitempty"`
}

// Patch changes rendered objects, as a patch of a kustomization does.
type Patch struct {
	// The name of the file that --patch took it from. Giving that file again replaces it.
	Name string `json:"name,omitempty"`
	// The objects to change. Without it, a strategic merge patch names its object by kind and name.
	Target *Selector `json:"target,omitempty"`
	// A strategic merge patch as a map, or a JSON patch as a list, or either as YAML text.
	Patch apiextensionsv1.JSON `json:"patch"`
}

// DriftException takes fields of some objects out of the search for drift.
type DriftException struct {
	// The objects that it is about. All by default.
	Target *Selector `json:"target,omitempty"`
	// JSON Pointers to the fields, such as /spec/replicas. Without any, the whole object may change or go.
	// +kubebuilder:validation:items:Pattern=`^/`
	Paths []string `json:"paths,omitempty"`
}

// NumberType is the type that a whole number has in templates.
//
// +kubebuilder:validation:Enum=Int64;Float64
type NumberType string

// The values of numberTypes.
const (
	NumberInt64   NumberType = "Int64"
	NumberFloat64 NumberType = "Float64"
)

// DefaultValuesKey is the key that holds values in a Secret or ConfigMap, unless another is named.
const DefaultValuesKey = "values.yaml"

// AdoptedValuesSuffix follows a release's name in that of the Secret which an adoption makes of its secret values. A number may follow.
const AdoptedValuesSuffix = "-adopted-values"

// ValuesReference points at a YAML document of values, or at one value.
type ValuesReference struct {
	// The kind of object that holds it.
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind string `json:"kind"`
	// The object's namespace. The component's by default.
	Namespace string `json:"namespace,omitempty"`
	// The object's name.
	Name string `json:"name"`
	// The key in its data. values.yaml by default.
	Key string `json:"key,omitempty"`
	// A path as --set takes it, such as auth.password. With it, the key's text is that one value, exactly as it is stored.
	TargetPath string `json:"targetPath,omitempty"`
}

// UpgradePolicy says how a change is applied.
type UpgradePolicy struct {
	// Undo a failed revision if its version is rollback-safe. True by default.
	Atomic *bool `json:"atomic,omitempty"`
	// How long the components have to turn ready; 10m by default.
	// +kubebuilder:validation:Pattern=`^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$`
	// +kubebuilder:validation:Type=string
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// Make an object anew if it cannot be changed in place, and delete one that goes first if it blocks its successor. Data is never replaced.
	Replace bool `json:"replace,omitempty"`
	// Auto (the default) lets the operator take a newer version inside the constraint. Manual has it wait for `kubepkg approve`.
	Mode UpgradeMode `json:"mode,omitempty" jsonschema:"enum=Auto,enum=Manual"`
	// When the operator may begin such an upgrade. At any time by default.
	Window *WindowGate `json:"window,omitempty"`
	// How often the operator tries an upgrade that it began by itself; 3 by default.
	// +kubebuilder:validation:Minimum=1
	MaxAttempts *int32 `json:"maxAttempts,omitempty"`
	// Before an upgrade changes anything, pull its new images onto the nodes that may run them.
	PrePull bool `json:"prePull,omitempty"`
}

// UpgradeMode says whether the operator upgrades a package unasked.
//
// +kubebuilder:validation:Enum=Auto;Manual
type UpgradeMode string

// The values of upgrade.mode.
const (
	UpgradeAuto   UpgradeMode = "Auto"
	UpgradeManual UpgradeMode = "Manual"
)

// PackageStatus is what runs.
type PackageStatus struct {
	// Ready says whether the package runs as asked, and if not, why. While the operator runs, Healthy follows its live objects, and Advisory says if its version is withdrawn, deprecated or under an advisory.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The packages that this one waits for, by name.
	Dependencies map[string]DependencyStatus `json:"dependencies,omitempty"`
	// The version that runs.
	Version string `json:"version,omitempty"`
	// The build of that version.
	Build *int32 `json:"build,omitempty"`
	// A newer version or build, which the operator has found and does not take by itself, or not now.
	AvailableVersion string `json:"availableVersion,omitempty"`
	// The build of that version.
	AvailableBuild int32 `json:"availableBuild,omitempty"`
	// The number of the revision that runs.
	CurrentRevision int64 `json:"currentRevision,omitempty"`
	// The last ten revisions, newest first.
	History []HistoryEntry `json:"history,omitempty"`
	// Present while the operator waits to try a failed change again.
	Retry *RetryStatus `json:"retry,omitempty"`
	// The kubepkg.dev/request annotation that the conditions answer.
	HandledRequest string `json:"handledRequest,omitempty"`
	// What the operator is doing for a request, for the CLI that follows it.
	Progress *Progress `json:"progress,omitempty"`
}

// Progress is how far the operator is with a request.
type Progress struct {
	// The request's id.
	Request string `json:"request"`
	// One entry for each component that was started.
	Components []ComponentProgress `json:"components,omitempty"`
}

// ComponentProgress is one line of progress.
type ComponentProgress struct {
	// The component, as the CLI names it.
	Label string `json:"label"`
	// Working, Succeeded, Failed or Warning.
	Phase string `json:"phase"`
	// What is being done or waited for.
	Detail string `json:"detail,omitempty"`
}

// DependencyStatus is the state of a required package.
type DependencyStatus struct {
	// It is ready.
	Ready bool `json:"ready"`
}

// HistoryEntry sums up one revision.
type HistoryEntry struct {
	// Its number.
	Revision int64 `json:"revision"`
	// Its version.
	Version string `json:"version,omitempty"`
	// Its phase.
	Phase Phase `json:"phase,omitempty"`
	// Its version is rollback-safe.
	RollbackSafe bool `json:"rollbackSafe,omitempty"`
}

// RetryStatus is the backoff of a failed change.
type RetryStatus struct {
	// The failures so far.
	Attempts int32 `json:"attempts"`
	// When the next try is due. A new kubepkg.dev/retry annotation does not wait for it.
	NextAttempt *metav1.Time `json:"nextAttempt,omitempty"`
}

// Atomic reports whether a failed revision should be undone.
func (s *PackageSpec) Atomic() bool {
	return s.Upgrade == nil || s.Upgrade.Atomic == nil || *s.Upgrade.Atomic
}

// Replaces reports whether an object that cannot be changed in place may be made anew.
func (s *PackageSpec) Replaces() bool { return s.Upgrade != nil && s.Upgrade.Replace }

// PrePulls reports whether an upgrade's images are pulled before it begins.
func (s *PackageSpec) PrePulls() bool { return s.Upgrade != nil && s.Upgrade.PrePull }

// Timeout is how long a revision has to turn ready.
func (s *PackageSpec) Timeout() time.Duration {
	if s.Upgrade == nil || s.Upgrade.Timeout == nil || s.Upgrade.Timeout.Duration <= 0 {
		return DefaultTimeout
	}
	return s.Upgrade.Timeout.Duration
}

// IsManual reports whether the operator needs a person's approval for an upgrade.
func (s *PackageSpec) IsManual() bool { return s.Upgrade != nil && s.Upgrade.Mode == UpgradeManual }

// Window is when the operator may begin an upgrade, or nil for any time.
func (s *PackageSpec) Window() *WindowGate {
	if s.Upgrade == nil {
		return nil
	}
	return s.Upgrade.Window
}

// MaxAttempts is how often the operator tries an upgrade that it began by itself.
func (s *PackageSpec) MaxAttempts() int {
	if s.Upgrade == nil || s.Upgrade.MaxAttempts == nil {
		return DefaultMaxAttempts
	}
	return int(*s.Upgrade.MaxAttempts)
}

// IsExact reports whether the constraint admits one version only.
func (s *PackageSpec) IsExact() bool {
	_, err := semver.StrictNewVersion(s.ExactVersion())
	return err == nil
}

// ExactVersion is the version of a constraint that IsExact.
func (s *PackageSpec) ExactVersion() string {
	return strings.TrimSpace(strings.TrimLeft(s.Version, "=v "))
}

// HistoryLimit is how many revisions to keep.
func (s *PackageSpec) HistoryLimit() int {
	if s.RevisionHistoryLimit == nil {
		return DefaultHistoryLimit
	}
	return int(*s.RevisionHistoryLimit)
}

// IsDependency reports whether the package is only there because another requires it.
func (p *Package) IsDependency() bool { return p.Annotations[AnnotationDependency] != "" }

// IsHeld reports whether a person keeps the package at its version.
func (p *Package) IsHeld() bool { return p.Annotations[AnnotationHeld] == "true" }
