package install

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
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

// Others are the Repositories and hand-written PackageSources that a plan writes or deletes beside its packages.
type Others struct {
	Repositories       []*api.Repository
	Sources            []*api.PackageSource
	PrunedRepositories []*api.Repository
	PrunedSources      []*api.PackageSource
}

func (o *Others) empty() bool {
	return len(o.Repositories)+len(o.Sources)+len(o.PrunedRepositories)+len(o.PrunedSources) == 0
}

// Prunes reports whether a stored object goes, given that the manifests do not list it.
func (m *Manifests) Prunes(stored metav1.Object) bool {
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

// source is a manifest as it is to be stored: hand-written, whatever was there before.
func (m *Manifests) source(manifest *api.PackageSource, record *state.Record) (*api.PackageSource, error) {
	source := &api.PackageSource{ObjectMeta: metav1.ObjectMeta{Name: manifest.Name}, Spec: manifest.Spec}
	if record.Source != nil && record.Source.HandWritten() {
		source.ObjectMeta = intentOf(record.Source.ObjectMeta)
		delete(source.Annotations, api.AnnotationSkipPlatformValues)
	}
	err := m.overlay("PackageSource", &source.ObjectMeta, manifest.ObjectMeta)
	delete(source.Labels, api.LabelRepository)
	return source, err
}

// PlanRepositories finds those that differ from the manifests, and those that are pruned.
func (m *Manifests) PlanRepositories(ctx context.Context, from *store.Store, into *Others) error {
	stored, err := from.Repositories(ctx)
	if err != nil {
		return err
	}
	byName := map[string]*api.Repository{}
	for i := range stored {
		byName[stored[i].Name] = &stored[i]
	}
	for _, manifest := range m.Repositories {
		next := &api.Repository{ObjectMeta: metav1.ObjectMeta{Name: manifest.Name}}
		if current := byName[manifest.Name]; current != nil {
			next = current.DeepCopy()
		}
		next.Spec = manifest.Spec
		if err := m.overlay("Repository", &next.ObjectMeta, manifest.ObjectMeta); err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(next, byName[manifest.Name]) {
			into.Repositories = append(into.Repositories, next)
		}
		delete(byName, manifest.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if m.Prunes(byName[name]) {
			into.PrunedRepositories = append(into.PrunedRepositories, byName[name])
		}
	}
	return nil
}
