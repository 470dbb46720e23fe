// Package release is the vocabulary that the engine's stages share: a release's name, its desired state,
// its history, and the labels and annotations on its objects.
//
// Plain values go in and come out. Nothing here reads a cluster or depends on a backend's storage format.
package release

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// The backends' names, as settings and revisions record them.
const (
	BackendHelm = "helm"
	BackendFlux = "flux"
)

// Ref names a release.
type Ref struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (r Ref) String() string { return r.Namespace + "/" + r.Name }

// Compare orders releases by namespace and name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name))
}

// Status is the state of one revision of a release.
type Status string

// The statuses of a release.
const (
	Deployed     Status = "deployed"
	Failed       Status = "failed"
	Pending      Status = "pending"
	Uninstalling Status = "uninstalling"
	Uninstalled  Status = "uninstalled"
)

// Summary is what is known of a release without reading its content.
type Summary struct {
	Ref
	// Package is empty for a release that is not kubepkg's.
	Package  string
	Revision int
	Status   Status
	// Digest is the Spec's; empty for a release that another tool wrote last.
	Digest string
	// History lists the revisions on record, oldest first.
	History []int
	// LastGood is the newest revision that succeeded, or 0 if none has since the release was last
	// uninstalled.
	LastGood int
	// Inherited says that another tool wrote a revision that is still in effect. Whatever its status, it may be running.
	Inherited bool
}

// Upgrades reports whether the release's next revision is an upgrade, and not a first install. s may be nil.
func (s *Summary) Upgrades() bool { return s != nil && (s.LastGood > 0 || s.Inherited) }

// Release is one revision of a release, with its content.
type Release struct {
	Summary
	// Objects are as they were applied: with their namespaces, and without hooks.
	Objects []*unstructured.Unstructured
	// Earlier are the objects of the older revisions that are still in effect, oldest first. They are
	// read only with the newest revision.
	Earlier []*unstructured.Unstructured
	// KeptOnUninstall has the objects whose document has a resource policy, of any value. Helm's uninstall leaves them all.
	KeptOnUninstall map[object.Key]bool
	// Hooks are the chart's, without its Tests.
	Hooks, Tests []Hook
	// Settled are the objects of the revision in effect that has succeeded, and EarlierHooks those of the hooks of all
	// revisions in effect. Both are read only with the newest revision.
	Settled, EarlierHooks []*unstructured.Unstructured
	// Partial says that Objects lack the chart's own, because only the backend's controller knows them.
	Partial bool
	// CRDs are those of the chart's crds/ directory, as far as the record has them.
	CRDs []*unstructured.Unstructured
	// Values are the ones that were supplied, with numbers as json.Number.
	Values map[string]any
	// Defaults are the chart's values as the record has them. `helm upgrade --reuse-values` puts an earlier chart's there.
	Defaults                map[string]any
	ChartName, ChartVersion string
	// KubeVersion is the chart's constraint on Kubernetes.
	KubeVersion string
	Notes       string
}

// InEffect lists the objects of every revision that may be in the cluster, oldest first. r may be nil.
func (r *Release) InEffect() []*unstructured.Unstructured {
	if r == nil || r.Status == Uninstalled {
		return nil
	}
	return slices.Concat(r.Earlier, r.Objects)
}

// Made reports whether the release has made a live object that lacks Helm's marks. It may have lost
// them by hand, or have been a hook until now. r may be nil.
func (r *Release) Made(live *unstructured.Unstructured) bool {
	if r == nil || r.Status == Uninstalled || HolderOf(live) != (Ref{}) {
		return false
	}
	isIt := func(obj *unstructured.Unstructured) bool { return object.KeyOf(obj) == object.KeyOf(live) }
	return slices.ContainsFunc(r.Settled, isIt) || IsHook(live) && slices.ContainsFunc(r.EarlierHooks, isIt)
}

// Manifests gives the forms that each object may have had in the release, oldest first. r may be nil.
func (r *Release) Manifests() map[object.Key][]*unstructured.Unstructured {
	if r == nil || r.Status == Uninstalled {
		return nil
	}
	return ManifestsOf(r.InEffect(), r.EarlierHooks)
}

// ManifestsOf is Manifests for a release's objects and hooks. A hook counts for an object that was nothing else, which then loses the hook's annotations.
func ManifestsOf(objects, hooks []*unstructured.Unstructured) map[object.Key][]*unstructured.Unstructured {
	manifests := object.AllByKey(hooks)
	maps.Copy(manifests, object.AllByKey(objects))
	return manifests
}

// Rendered is what a release would consist of.
type Rendered struct {
	// Objects are as they would be sent: with their namespaces and Helm's ownership marks.
	Objects []*unstructured.Unstructured
	// Hooks are the chart's hooks that this install or upgrade would run, and HookEvents has each with all its events.
	Hooks      []*unstructured.Unstructured
	HookEvents []Hook
	// PatchesHooks says that one of the Package's patches, or the Spec's relocation, has changed a hook.
	PatchesHooks bool
	// Relocations are what the latter has done, for a backend whose controller renders the chart again.
	Relocations []api.Patch
	// CRDs are those of the crds/ directories.
	CRDs []*unstructured.Unstructured
	// AppliedCRDs are those of them that this install or upgrade would write.
	AppliedCRDs []*unstructured.Unstructured
	// Unnamed are those of Objects that have only a generateName.
	Unnamed []Unnamed
	// Awaited names what the chart has looked up, and what an earlier step of the plan may make or change.
	Awaited []string
	// AwaitedAPIs are the custom APIs that the chart may ask for, and that an earlier step's operator may register.
	AwaitedAPIs []string
	// Failure is why the chart cannot be rendered without what it awaits, or nil. With one, it has no objects and is Partial.
	Failure  error
	Notes    string
	Warnings []string
	// Partial is as in a Release.
	Partial bool
	// Repeats is the failed revision whose manifest is applied again, or 0.
	Repeats int
	// Generated has the keys of a hook's Secret that an earlier install has filled at random. They stay as they are.
	Generated map[object.Key][]string
	// Work is private to the renderer, which can reuse it when the release is applied.
	Work any
}

// Complete reports whether the chart's templates have run. r may be nil.
func (r *Rendered) Complete() bool { return r != nil && r.Failure == nil }

// Unnamed is an object that has only a generateName, with the template that it comes from.
type Unnamed struct{ File, Kind, GenerateName string }
