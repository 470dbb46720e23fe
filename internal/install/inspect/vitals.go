package inspect

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// Vitals names the objects that decide whether a revision is healthy. It is small enough to keep for every package.
type Vitals struct {
	components []vitalComponent
}

type vitalComponent struct {
	// missing says that the release is.
	missing bool
	objects []*unstructured.Unstructured
	rules   *health.Rules
}

// ReadVitals reads the releases of a package's newest revision, which must exist.
func ReadVitals(ctx context.Context, from *store.Store, settings state.Settings, record *state.Record) (*Vitals, error) {
	releases, err := observe.Backend(from, settings)
	if err != nil {
		return nil, err
	}
	latest := record.Latest()
	definitions, v := record.Components(latest), &Vitals{components: make([]vitalComponent, len(latest.Spec.Components))}
	return v, kube.Each(latest.Spec.Components, func(i int, component api.RevisionComponent) error {
		own := &v.components[i]
		rel, err := releases.Get(ctx, state.RefOf(component), 0)
		if own.missing = rel == nil; own.missing {
			return err
		}
		for _, obj := range rel.Objects {
			// Whether a Job deletes itself is in its spec.
			if !health.IsTransient(obj) {
				obj = object.Named(obj.GroupVersionKind(), obj.GetNamespace(), obj.GetName())
			}
			own.objects = append(own.objects, obj)
		}
		own.rules, err = rulesOf(definitions[component.Name])
		return err
	})
}

// Objects lists them, with those of each readyWhen.
func (v *Vitals) Objects() (all []*unstructured.Unstructured) {
	for _, component := range v.components {
		all = slices.Concat(all, component.objects, component.rules.Awaited())
	}
	return all
}

// AreWell reports whether nothing is wrong with the objects that a function picks. Health says what is.
func (v *Vitals) AreWell(ctx context.Context, cluster *kube.Cluster, picks func(object.Key) bool) (bool, error) {
	for _, component := range v.components {
		picked := slices.DeleteFunc(slices.Clone(component.objects), func(obj *unstructured.Unstructured) bool { return !picks(object.KeyOf(obj)) })
		findings, err := health.Check(ctx, cluster, picked, component.rules)
		if err != nil || component.missing || slices.ContainsFunc(findings, func(f health.Finding) bool { return !f.Warning }) {
			return false, err
		}
	}
	return true, nil
}
