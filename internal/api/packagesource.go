package api

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// DefaultVariant is the variant that a package runs unless another is named.
	DefaultVariant = "default"
	// UnversionedVersion stands in for an empty spec.version.
	UnversionedVersion = "0.0.0-unversioned"
)

// PackageSource defines one version of the package that it is named after.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=pks
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=Build,type=integer,JSONPath=`.spec.build`
// +kubebuilder:printcolumn:name=Repository,type=string,JSONPath=`.metadata.labels.kubepkg\.dev/repository`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type PackageSource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PackageSourceSpec   `json:"spec,omitempty"`
	Status PackageSourceStatus `json:"status,omitzero"`
}

// PackageSourceList is a list of PackageSources.
//
// +kubebuilder:object:root=true
type PackageSourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PackageSource `json:"items"`
}

// PackageSourceSpec is what an index publishes for one version.
type PackageSourceSpec struct {
	// A semantic version. A package without one matches only an empty constraint.
	Version string `json:"version,omitempty"`
	// Tells repackagings of one version apart; the higher is newer. Constraints ignore it.
	// +kubebuilder:validation:Minimum=0
	Build int32 `json:"build,omitempty"`
	// The package tree that components with a path are read from.
	SourceRef *SourceRef `json:"sourceRef,omitempty"`
	// Capabilities on offer besides the package's own name, such as ingress or api:cert-manager.io/v1.
	Provides []string `json:"provides,omitempty"`
	// Packages and capabilities that cannot share a cluster with this package.
	Conflicts []string `json:"conflicts,omitempty"`
	// The CustomResourceDefinitions that belong to this package, by name.
	CRDs []string `json:"crds,omitempty"`
	// The access that the package says it needs. Plans show it beside what its charts grant.
	Permissions *Permissions `json:"permissions,omitempty"`
	// Whether this version can be left for the one before.
	Rollback *Rollback `json:"rollback,omitempty"`
	// The ways to install the package. A cluster runs one of them.
	Variants []Variant `json:"variants,omitempty"`
	// Every container image that the package runs, pinned as name:tag@sha256:digest. Bundles carry them.
	Images []string `json:"images,omitempty"`
}

// The kinds of a SourceRef.
const (
	SourceGitRepository = "GitRepository"
	SourceOCIRepository = "OCIRepository"
	SourceOCIArtifact   = "OCIArtifact"
)

// SourceRef locates a package tree.
//
// +kubebuilder:validation:XValidation:rule="self.kind == 'OCIArtifact' ? has(self.url) : has(self.name) && has(self.__namespace__)",message="OCIArtifact needs url; the other kinds need name and namespace"
type SourceRef struct {
	// kubepkg fetches an OCIArtifact itself. The other two are Flux sources, for the flux backend.
	// +kubebuilder:validation:Enum=GitRepository;OCIRepository;OCIArtifact
	Kind string `json:"kind"`
	// The Flux source's name.
	Name string `json:"name,omitempty"`
	// The Flux source's namespace.
	Namespace string `json:"namespace,omitempty"`
	// The oci:// address of an OCIArtifact.
	URL string `json:"url,omitempty"`
	// The directory that component paths start from: packages in a GitRepository, else the top.
	Path string `json:"path,omitempty"`
}

// Permissions is the access that a package declares.
type Permissions struct {
	// The package reaches beyond its own namespaces.
	ClusterWide bool `json:"clusterWide,omitempty"`
	// The RBAC rules that its workloads are given.
	Rules []rbacv1.PolicyRule `json:"rules,omitempty"`
}

// Rollback says whether a version can be undone.
type Rollback struct {
	// Going back from this version loses no data, so a failed upgrade to it may be undone unasked.
	Safe bool `json:"safe,omitempty"`
}

// Variant is one way to install a package.
type Variant struct {
	// Unique in the package.
	Name string `json:"name"`
	// Short for requires entries that name only a package.
	DependsOn []string `json:"dependsOn,omitempty"`
	// What must be ready before this variant is installed.
	Requires []Requirement `json:"requires,omitempty"`
	// Library charts in the package tree that components can use.
	Libraries []Library `json:"libraries,omitempty"`
	// The Helm releases that make up the variant. A meta package has none.
	Components []Component `json:"components,omitempty"`
}

// Requirement asks for a package or for a capability.
//
// +kubebuilder:validation:XValidation:rule="has(self.__package__) != has(self.capability)",message="set either package or capability"
// +kubebuilder:validation:XValidation:rule="has(self.__package__) || !(has(self.variant) || has(self.components))",message="variant and components need package"
type Requirement struct {
	// The package that is needed.
	Package string `json:"package,omitempty"`
	// The capability that is needed, from whichever package provides it.
	Capability string `json:"capability,omitempty"`
	// The versions of the package that will do, such as ">=1.2 <2".
	Version string `json:"version,omitempty"`
	// Never install it, but wait for it where it is installed.
	Optional bool `json:"optional,omitempty"`
	// The variant that the package must run.
	Variant string `json:"variant,omitempty"`
	// Values for the package's components, by component name. Its Package's own values win over them.
	Components map[string]PassedValues `json:"components,omitempty"`
}

// PassedValues is what a requirer sets on one component of the package it requires.
type PassedValues struct {
	// Helm values.
	Values *apiextensionsv1.JSON `json:"values,omitempty"`
}

// Library is a library chart in the package tree.
type Library struct {
	// Its directory under a component's charts/. The last part of path by default.
	Name string `json:"name,omitempty"`
	// Its directory in the package tree.
	Path string `json:"path"`
}

// Component is one Helm release of a package.
//
// +kubebuilder:validation:XValidation:rule="has(self.path) != has(self.chart)",message="set either path or chart"
// +kubebuilder:validation:XValidation:rule="has(self.path) || !(has(self.libraries) || has(self.valuesFiles))",message="libraries and valuesFiles need path"
type Component struct {
	// Unique in the variant.
	Name string `json:"name"`
	// The chart's directory in the package tree.
	Path string `json:"path,omitempty"`
	// A published chart, instead of path.
	Chart *Chart `json:"chart,omitempty"`
	// Where and how to install it. A component without this is skipped.
	Install *Install `json:"install,omitempty"`
	// The variant's libraries to copy into the chart, by name.
	Libraries []string `json:"libraries,omitempty"`
	// Files in the chart's directory that, merged in order, replace its values.yaml.
	ValuesFiles []string `json:"valuesFiles,omitempty"`
}

// Chart names one published chart.
type Chart struct {
	// A Helm repository by http:// or https://, or the oci:// path above the chart. kubepkg writes cluster:// for local content that it has stored.
	// +kubebuilder:validation:Pattern=`^(https?|oci|cluster)://`
	Repository string `json:"repository"`
	// The chart's name.
	Name string `json:"name"`
	// One version, never a range.
	Version string `json:"version"`
	// The hash of the .tgz. An archive with another is refused.
	// +kubebuilder:validation:Pattern=`^sha256:[a-f0-9]{64}$`
	Digest string `json:"digest,omitempty"`
}

// CRDUpgrade says what an upgrade does with a chart's crds/ directory.
//
// +kubebuilder:validation:Enum=Skip;Create;CreateReplace
type CRDUpgrade string

// The modes of upgradeCRDs.
const (
	CRDsSkip          CRDUpgrade = "Skip"
	CRDsCreate        CRDUpgrade = "Create"
	CRDsCreateReplace CRDUpgrade = "CreateReplace"
)

// PhasePreUpgrade makes a component a hook.
const PhasePreUpgrade = "PreUpgrade"

// Install says how a component is installed.
type Install struct {
	// The Helm release's name. The component's name by default.
	ReleaseName string `json:"releaseName,omitempty"`
	// The release's namespace, which is created if it is missing.
	Namespace string `json:"namespace,omitempty"`
	// Let the namespace run privileged pods.
	Privileged bool `json:"privileged,omitempty"`
	// Components of this variant that must be ready first.
	DependsOn []string `json:"dependsOn,omitempty"`
	// What an upgrade does with the chart's crds/ directory. Skip by default.
	UpgradeCRDs CRDUpgrade `json:"upgradeCRDs,omitempty"`
	// How Flux waits, under the flux backend.
	// +kubebuilder:validation:Enum=poller;legacy
	WaitStrategy string `json:"waitStrategy,omitempty"`
	// CEL expressions that judge the custom resources in the chart.
	HealthCheckExprs []HealthCheckExpr `json:"healthCheckExprs,omitempty"`
	// PreUpgrade installs the component only when the version changes, ahead of all others, with
	// kubepkg.fromVersion and kubepkg.toVersion in its values. It is uninstalled after the upgrade.
	// +kubebuilder:validation:Enum=PreUpgrade
	Phase string `json:"phase,omitempty"`
	// Conditions on any objects that must hold before the component is ready.
	ReadyWhen []ReadyWhen `json:"readyWhen,omitempty"`
}

// HealthCheckExpr judges the objects of one kind.
type HealthCheckExpr struct {
	// The objects' apiVersion.
	APIVersion string `json:"apiVersion"`
	// The objects' kind.
	Kind string `json:"kind"`
	// True for a healthy object.
	Current string `json:"current"`
	// True for an object that is still being worked on.
	InProgress string `json:"inProgress,omitempty"`
	// True for an object that will not turn healthy.
	Failed string `json:"failed,omitempty"`
}

// ReadyWhen waits for a condition of one object.
type ReadyWhen struct {
	// The object's apiVersion.
	APIVersion string `json:"apiVersion"`
	// The object's kind.
	Kind string `json:"kind"`
	// The object's name.
	Name string `json:"name"`
	// The object's namespace, if its kind has one. The component's by default.
	Namespace string `json:"namespace,omitempty"`
	// The type of the entry in status.conditions.
	Condition string `json:"condition"`
	// The status to wait for. "True" by default.
	Status string `json:"status,omitempty"`
}

// PackageSourceStatus says whether a source is valid.
type PackageSourceStatus struct {
	// Ready is true for a valid source.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Variant finds a variant by name, where "" means the default. It returns nil if there is none.
func (s *PackageSourceSpec) Variant(name string) *Variant {
	if name == "" {
		name = DefaultVariant
	}
	if i := slices.IndexFunc(s.Variants, func(v Variant) bool { return v.Name == name }); i >= 0 {
		return &s.Variants[i]
	}
	return nil
}

// RollbackSafe reports whether this version may be left for the one before.
func (s *PackageSourceSpec) RollbackSafe() bool { return s.Rollback != nil && s.Rollback.Safe }

// VersionOrUnversioned is the version as revisions and statuses record it.
func (s *PackageSourceSpec) VersionOrUnversioned() string {
	if s.Version == "" {
		return UnversionedVersion
	}
	return s.Version
}

// HandWritten reports whether the source came from no repository.
func (s *PackageSource) HandWritten() bool { return s.Labels[LabelRepository] == "" }

// IsHook reports whether the component runs only before an upgrade.
func (c *Component) IsHook() bool { return c.Install != nil && c.Install.Phase == PhasePreUpgrade }
