package rollout

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

type override struct {
	selector labels.Selector
	packages []api.SetPackage
}

func (d *Desired) addOverride(written api.SetOverride) error {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(written.ClusterSelector, &metav1.LabelSelector{}))
	errs := []error{err}
	for _, p := range written.Packages {
		base, listed := d.written[p.Name]
		if !listed {
			advice := cmp.Or(hint.DidYouMean(p.Name, slices.Sorted(maps.Keys(d.written))), "an override changes packages, and adds none")
			errs = append(errs, fmt.Errorf("the set has no package %s; %s", p.Name, advice))
			continue
		}
		merged, err := mergeSpecs(base, p.Spec)
		if err = cmp.Or(err, merged.Validate()); err != nil {
			errs = append(errs, fmt.Errorf("package %s: %w", p.Name, err))
		}
	}
	d.overrides = append(d.overrides, override{selector, written.Packages})
	return errors.Join(errs...)
}

// PackagesFor gives the Packages of a Cluster with these labels. The caller must not change them.
func (d *Desired) PackagesFor(cluster map[string]string) map[string]api.PackageSpec {
	merged := map[string]api.PackageSpec{}
	for _, o := range d.overrides {
		for _, p := range o.packages {
			if !o.selector.Matches(labels.Set(cluster)) {
				break
			}
			if _, begun := merged[p.Name]; !begun {
				merged[p.Name] = d.written[p.Name]
			}
			merged[p.Name], _ = mergeSpecs(merged[p.Name], p.Spec) // Desire has read both.
		}
	}
	if len(merged) == 0 {
		return d.Packages
	}
	all := maps.Clone(d.Packages)
	for name, spec := range merged {
		all[name], _ = withNullPaths(spec)
	}
	return all
}

// mergeSpecs merges as values are merged.
func mergeSpecs(base, over api.PackageSpec) (merged api.PackageSpec, err error) {
	if over.Version != "" {
		base.Build = nil
	}
	lower, errLower := asValues(base)
	upper, errUpper := asValues(over)
	text, err := values.Encode(values.Merge(lower, upper))
	if err := errors.Join(errLower, errUpper, err); err != nil {
		return merged, err
	}
	return merged, json.Unmarshal(text, &merged)
}

func asValues[T any](spec T) (map[string]any, error) {
	text, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	return values.Decode(text)
}
