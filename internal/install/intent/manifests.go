package intent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// Manifests are the objects of `apply -f`.
type Manifests struct {
	Packages     []*api.Package
	Sources      []*api.PackageSource
	Repositories []*api.Repository
	// Owner is put on each object as a label.
	Owner string
	// Prune removes what Owner made earlier and no longer lists.
	Prune bool
}

// Others are the Repositories and hand-written PackageSources that are written or deleted beside the packages.
type Others struct {
	Repositories       []*api.Repository
	Sources            []*api.PackageSource
	PrunedRepositories []*api.Repository
	PrunedSources      []*api.PackageSource
}

// Empty reports whether there is nothing to write or delete.
func (o *Others) Empty() bool {
	return len(o.Repositories)+len(o.Sources)+len(o.PrunedRepositories)+len(o.PrunedSources) == 0
}

// Holds reports whether a package is the owner's, or would be once it is installed.
func (m *Manifests) Holds(record *state.Record) bool {
	return record.Package == nil || record.Package.Labels[api.LabelOwner] == m.Owner
}

// prunes reports whether a stored object goes, given that the manifests do not list it.
func (m *Manifests) prunes(stored metav1.Object) bool {
	return m.Prune && m.Owner != "" && stored.GetLabels()[api.LabelOwner] == m.Owner
}

// overlay puts a manifest's labels and annotations, and the owner, on the object that is to be stored.
func (m *Manifests) overlay(kind string, onto *metav1.ObjectMeta, manifest metav1.ObjectMeta) error {
	if other := onto.Labels[api.LabelOwner]; other != "" && m.Owner != "" && other != m.Owner {
		return hint.With(fmt.Errorf("%s %s belongs to the owner %s, not to %s", kind, onto.Name, other, m.Owner),
			"to hand it over, run `kubectl label %s %s %s-` first", strings.ToLower(kind), onto.Name, api.LabelOwner)
	}
	onto.Labels = overlaid(onto.Labels, manifest.Labels)
	onto.Annotations = overlaid(onto.Annotations, manifest.Annotations)
	if m.Owner != "" {
		metav1.SetMetaDataLabel(onto, api.LabelOwner, m.Owner)
	}
	return nil
}

// source is a manifest as it is to be stored. It is hand-written, even if it replaces a repository's source.
func (m *Manifests) source(manifest *api.PackageSource, record *state.Record) (*api.PackageSource, error) {
	source := &api.PackageSource{ObjectMeta: metav1.ObjectMeta{Name: manifest.Name}, Spec: manifest.Spec}
	if record.Source != nil && record.Source.HandWritten() {
		source.ObjectMeta = OwnMetadata(record.Source.ObjectMeta)
		delete(source.Annotations, api.AnnotationSkipPlatformValues)
	}
	err := m.overlay("PackageSource", &source.ObjectMeta, manifest.ObjectMeta)
	delete(source.Labels, api.LabelRepository)
	return source, err
}

// CompareRepositories finds the Repositories that are new or have changed, as they are to be stored,
// and the stored ones that are pruned.
func (m *Manifests) CompareRepositories(stored []api.Repository) (changed, pruned []*api.Repository, err error) {
	unlisted := map[string]*api.Repository{}
	for i := range stored {
		unlisted[stored[i].Name] = &stored[i]
	}
	for _, manifest := range m.Repositories {
		current := unlisted[manifest.Name]
		delete(unlisted, manifest.Name)
		next := &api.Repository{ObjectMeta: metav1.ObjectMeta{Name: manifest.Name}}
		if current != nil {
			next = current.DeepCopy()
		}
		next.Spec = manifest.Spec
		if err := m.overlay("Repository", &next.ObjectMeta, manifest.ObjectMeta); err != nil {
			return nil, nil, err
		}
		if !equality.Semantic.DeepEqual(next, current) {
			changed = append(changed, next)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unlisted)) {
		if m.prunes(unlisted[name]) {
			pruned = append(pruned, unlisted[name])
		}
	}
	return changed, pruned, nil
}
