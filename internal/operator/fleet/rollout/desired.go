// Package rollout decides, without any I/O, what a PackageSet does next on each cluster.
package rollout

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// Desired is a PackageSet's spec, checked and ready to be compared with members.
type Desired struct {
	Set, Change  string
	Course       api.SetCourse
	Repositories map[string]api.RepositorySpec
	// Packages have their nulls in nullPaths, and no overrides.
	Packages map[string]api.PackageSpec

	selector labels.Selector
	// canary is nil if the set has no canaries.
	canary labels.Selector
	// gated says that the set has a rollout, around which no upgrade may go.
	gated bool
	// written are the packages as the set has them, over which the overrides are merged.
	written   map[string]api.PackageSpec
	overrides []override
	// fallback is what a rollback would return to, or nil.
	fallback *Desired
}

// ChangeID identifies the repositories, packages and overrides of a set.
func ChangeID(spec *api.PackageSetSpec) (string, error) { return hashOf(spec.Content()) }

func hashOf[T any](value T) (string, error) {
	digest, err := api.DigestJSON(value)
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(digest, "sha256:")[:16], nil
}

// Desire reports everything that is wrong with a set.
func Desire(set *api.PackageSet) (*Desired, error) {
	d, err := desireSpec(set)
	if err != nil {
		return nil, err
	}
	d.takeCourse(set)
	return d, nil
}

// desireSpec ignores the set's status.
func desireSpec(set *api.PackageSet) (*Desired, error) {
	d := &Desired{
		Set: set.Name, Repositories: map[string]api.RepositorySpec{}, Packages: map[string]api.PackageSpec{}, written: map[string]api.PackageSpec{},
		selector: labels.Everything(), gated: set.Spec.Rollout != nil,
	}
	var errs []error
	check := func(what string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", what, err))
		}
	}
	errTwice := errors.New("is listed twice")
	check("metadata.name", api.ValidateName(set.Name))
	var err error
	d.Change, err = ChangeID(&set.Spec)
	check("spec", err)
	for _, r := range set.Spec.Repositories {
		if _, twice := d.Repositories[r.Name]; twice {
			check("repository "+r.Name, errTwice)
		}
		check("repository "+r.Name, errors.Join(api.ValidateName(r.Name), r.Spec.Validate()))
		d.Repositories[r.Name] = r.Spec
	}
	for _, p := range set.Spec.Packages {
		if _, twice := d.Packages[p.Name]; twice {
			check("package "+p.Name, errTwice)
		}
		d.written[p.Name] = p.Spec
		d.Packages[p.Name], err = withNullPaths(p.Spec)
		check("package "+p.Name, errors.Join(api.ValidateName(p.Name), p.Spec.Validate(), err))
	}
	for i, written := range set.Spec.Overrides {
		check(fmt.Sprintf("spec.overrides[%d]", i), d.addOverride(written))
	}
	if set.Spec.ClusterSelector != nil {
		d.selector, err = metav1.LabelSelectorAsSelector(set.Spec.ClusterSelector)
		check("spec.clusterSelector", err)
	}
	if rollout := set.Spec.Rollout; rollout != nil {
		if rollout.Canary != nil {
			d.canary, err = metav1.LabelSelectorAsSelector(rollout.Canary)
			check("spec.rollout.canary", err)
		}
		var names []string
		for i, gate := range rollout.Gates {
			name := GateName(i, gate)
			if slices.Contains(names, name) {
				check("gate "+name, errTwice)
			}
			names = append(names, name)
			check("gate "+name, validateGate(gate))
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return d, nil
}

// Nothing is what a set that is being deleted desires.
func Nothing(set string) *Desired { return &Desired{Set: set, selector: labels.Nothing()} }

// Selects reports whether a Cluster with these labels belongs to the set.
func (d *Desired) Selects(cluster map[string]string) bool {
	return d.selector.Matches(labels.Set(cluster))
}

// IsCanary reports whether a Cluster with these labels goes first.
func (d *Desired) IsCanary(cluster map[string]string) bool {
	return d.Selects(cluster) && d.canary != nil && d.canary.Matches(labels.Set(cluster))
}

func withNullPaths(spec api.PackageSpec) (api.PackageSpec, error) {
	spec.Components = maps.Clone(spec.Components)
	for name, override := range spec.Components {
		inline, err := values.Inline(override)
		if err != nil {
			return spec, fmt.Errorf("component %s: %w", name, err)
		}
		rest, pointers := values.SplitNulls(inline)
		override.Values, override.NullPaths = nil, slices.Concat(override.NullPaths, pointers)
		if len(rest) > 0 {
			raw, err := values.Encode(rest)
			if err != nil {
				return spec, err
			}
			override.Values = &apiextensionsv1.JSON{Raw: raw}
		}
		spec.Components[name] = override
	}
	return spec, nil
}
