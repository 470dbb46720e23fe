// Package file reads a platform file and its lock.
//
// The text of a kubepkg.yaml goes in, with a function that reads the files which it names. Out come the Repositories and the
// Packages of one environment. It does no I/O of its own.
package file

import (
	"encoding/json"
	"errors"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

//go:generate go test . -run TestTheSchemaIsThatOfTheTypes -update

const (
	// Name is the file that commands take where no other is named.
	Name = "kubepkg.yaml"
	// Kind is that of a platform file.
	Kind = "Platform"
	// DefaultEnvironment is the one that needs no --env, and that need not be declared.
	DefaultEnvironment = "default"
	// TypeHelm marks a repository of charts.
	TypeHelm = "helm"
)

// File describes all that a cluster runs.
type File struct {
	// The format of this file.
	APIVersion string `json:"apiVersion" jsonschema:"enum=kubepkg.dev/v1"`
	// Always Platform.
	Kind string `json:"kind" jsonschema:"enum=Platform"`
	// The platform's name. It labels the installed Packages, and --prune removes only those.
	Name string `json:"name"`
	// Where packages and charts come from, by name.
	Repositories map[string]Repository `json:"repositories,omitempty"`
	// Defaults for every package.
	Defaults Policy `json:"defaults,omitzero"`
	// The packages, by name.
	Packages map[string]Package `json:"packages,omitempty"`
	// What differs from cluster to cluster, by the name that --env takes.
	Environments map[string]Environment `json:"environments,omitempty"`

	document yamlfile.Document
}

// Repository is a signed index of packages, or a place with charts.
type Repository struct {
	// An index's address. For charts, a Helm repository's, or an oci:// path above them.
	URL string `json:"url"`
	// helm for charts. By default it is an index.
	Type string `json:"type,omitempty" jsonschema:"enum=helm,enum=kubepkg"`
	Trust
	// Files with the ed25519 keys, one of which has signed the index.
	PublicKeys []string `json:"publicKeys,omitempty"`
	// Files with the keys of the index's first root.
	RootKeys []string `json:"rootKeys,omitempty"`
	// How many of them have signed that root; 1 by default.
	RootThreshold int32 `json:"rootThreshold,omitempty"`
	// The index is in a standard TUF repository.
	TUF bool `json:"tuf,omitempty"`
	// If several repositories have a package, the one with the highest priority is used.
	Priority int32 `json:"priority,omitempty"`
	// How often the operator refreshes the index.
	Interval *metav1.Duration `json:"interval,omitempty"`
	// How long after its expiry the index is still accepted.
	AllowExpired *metav1.Duration `json:"allowExpired,omitempty"`
	// The registries of the index's charts, as host or host:port, to reach without TLS.
	PlainHTTPRegistries []string `json:"plainHTTPRegistries,omitempty"`
	// A Secret with credentials and a CA for the index and its artifacts.
	SecretRef *api.SecretReference `json:"secretRef,omitempty"`
}

// Trust says on what grounds a chart is taken.
type Trust struct {
	// Take it although nobody has signed it.
	AllowUnsigned *bool `json:"allowUnsigned,omitempty"`
	// A file of OpenPGP keys, one of which must have signed a chart's provenance.
	Keyring string `json:"keyring,omitempty"`
	// A file with the cosign key that must have signed a chart in a registry.
	CosignKey string `json:"cosignKey,omitempty"`
	// Reach its registry without TLS.
	PlainHTTP *bool `json:"plainHTTP,omitempty"`
}

// Environment is one cluster, or several that are alike.
type Environment struct {
	// The kubeconfig's context that it is applied to, and no other.
	Context string `json:"context,omitempty"`
	// Changes to the packages. Values, secrets, set and patches are appended, and other fields replace.
	Packages map[string]Package `json:"packages,omitempty"`
}

// Package is a chart, a folder or, with neither, the package of its name in an index.
type Package struct {
	// REPOSITORY/CHART, or the address of a chart or of its archive.
	Chart string `json:"chart,omitempty"`
	// A chart, a kustomization or manifests on this machine. Paths start at this file.
	Path string `json:"path,omitempty"`
	// The versions that will do, such as "~1.20". The lock has the one that is taken.
	Version string `json:"version,omitempty"`
	// With an exact version of a repository's package, this build of it and no other.
	Build *int32 `json:"build,omitempty"`
	// The variant of an index's package.
	Variant string `json:"variant,omitempty"`
	// Take an index's package from this repository only.
	Repository string `json:"repository,omitempty"`
	// False leaves the package out.
	Enabled *bool `json:"enabled,omitempty"`
	Settings
	// What must be ready first: NAME[@CONSTRAINT], or a capability.
	Needs []string `json:"needs,omitempty"`
	// Packages and capabilities among its requirements to go without.
	IgnoreDependencies []string `json:"ignoreDependencies,omitempty"`
	// Settings for single components, by name.
	Components map[string]Component `json:"components,omitempty"`
	Policy
	Trust
	// The labels of the Package.
	Labels map[string]string `json:"labels,omitempty"`
	// The annotations of the Package.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Component is one release of a package that has several.
type Component struct {
	// False leaves the component out.
	Enabled *bool `json:"enabled,omitempty"`
	Settings
}

// Settings shape a release.
type Settings struct {
	// The release's namespace. For a chart or a path, it defaults to "default".
	Namespace string `json:"namespace,omitempty"`
	// Another name for the Helm release.
	ReleaseName string `json:"releaseName,omitempty"`
	// Values files and inline values, merged in order.
	Values []Values `json:"values,omitempty"`
	// Values files that are encrypted with sops. They win over values, and are stored in Secrets.
	Secrets []string `json:"secrets,omitempty"`
	// PATH=VALUE, as --set takes it. These win over all other values.
	Set []string `json:"set,omitempty"`
	// Values from Secrets and ConfigMaps in the cluster, under all others.
	ValuesFrom []api.ValuesReference `json:"valuesFrom,omitempty"`
	// Changes to what the chart renders, made in order.
	Patches []Patch `json:"patches,omitempty"`
	// JSON Pointers to values that are set to null.
	NullPaths []string `json:"nullPaths,omitempty"`
	// The types that whole numbers have in templates, Int64 or Float64, by JSON Pointer.
	NumberTypes map[string]api.NumberType `json:"numberTypes,omitempty"`
	// What an upgrade does to the chart's crds/.
	UpgradeCRDs api.CRDUpgrade `json:"upgradeCRDs,omitempty" jsonschema:"enum=Skip,enum=Create,enum=CreateReplace"`
	// When the objects are waited for.
	Wait api.WaitMode `json:"wait,omitempty" jsonschema:"enum=BeforeHooks,enum=AfterHooks,enum=Never"`
	// Fields and objects that may be changed by hand.
	IgnoreDrift []api.DriftException `json:"ignoreDrift,omitempty"`
}

// Patch is a patch, or a file of them.
type Patch struct {
	// A file of patches, as --patch takes it.
	Path string `json:"path,omitempty"`
	// The objects to change.
	Target *api.Selector `json:"target,omitempty"`
	// A strategic merge patch as a map, or a JSON patch as a list, or either as YAML text.
	Patch *apiextensionsv1.JSON `json:"patch,omitempty"`
}

// Policy says how a package is changed and removed.
type Policy struct {
	// The chart is safe to roll back, so a failed upgrade is rolled back.
	RollbackSafe *bool `json:"rollbackSafe,omitempty"`
	// How a change is applied.
	Upgrade *api.UpgradePolicy `json:"upgrade,omitempty"`
	// How many revisions are kept.
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
	// Whether a removal takes the package's CRDs, and all their objects.
	CRDPolicy api.CRDPolicy `json:"crdPolicy,omitempty" jsonschema:"enum=Retain,enum=Delete"`
	// Retain keeps data even on removal. Delete also lets an upgrade delete it.
	DataPolicy api.DataPolicy `json:"dataPolicy,omitempty" jsonschema:"enum=Retain,enum=Delete"`
	// What the operator does about objects that were changed by hand.
	Drift api.DriftPolicy `json:"drift,omitempty" jsonschema:"enum=Ignore,enum=Report,enum=Correct"`
	// Leave the package as it is.
	Suspend *bool `json:"suspend,omitempty"`
	// Let the operator create the Packages that this one requires.
	InstallRequirements *bool `json:"installRequirements,omitempty"`
}

// Values are the path of a values file, or a map of values.
type Values struct {
	Path   string
	Inline map[string]any
}

// UnmarshalJSON keeps every digit of a number.
func (v *Values) UnmarshalJSON(data []byte) (err error) {
	if json.Unmarshal(data, &v.Path) != nil {
		if v.Inline, err = values.Decode(data); err != nil {
			return errors.New("it must be the path of a values file, or a map of values")
		}
	}
	return nil
}

// MarshalJSON is the inverse of UnmarshalJSON.
func (v Values) MarshalJSON() ([]byte, error) {
	if v.Inline != nil {
		return values.Encode(v.Inline)
	}
	return json.Marshal(v.Path)
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

// Marshal writes the file as a person would, with what is short on one line.
func (f *File) Marshal() ([]byte, error) {
	depths := map[string]int{"repositories": 2, "defaults": 2, "packages": 3, "environments": 4}
	return yamlfile.Tidy(f, func(path []string) bool { return len(path) > 0 && len(path) >= depths[path[0]] })
}
