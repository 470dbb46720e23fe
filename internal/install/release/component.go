package release

import (
	"cmp"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
)

// SpecOf places a component of a package: it applies the Package's overrides of name, namespace and
// CRD handling. The Spec has no values yet. It returns false for a component that is switched off.
func SpecOf(name string, source *api.PackageSourceSpec, pkg *api.PackageSpec, variant *api.Variant, component *api.Component) (Spec, bool) {
	override := pkg.Override(variant, component)
	if override.Disabled() {
		return Spec{}, false
	}
	placed := *component.DeepCopy()
	placed.Install.ReleaseName = cmp.Or(override.ReleaseName, component.ReleaseName())
	placed.Install.Namespace = cmp.Or(override.Namespace, placed.Install.Namespace)
	placed.Install.UpgradeCRDs = cmp.Or(override.UpgradeCRDs, placed.Install.UpgradeCRDs)
	placed.Install.DependsOn = enabledDependencies(pkg, variant, component)
	return Spec{
		Ref:         Ref{Namespace: placed.Install.Namespace, Name: placed.Install.ReleaseName},
		Package:     name,
		Component:   placed,
		SourceRef:   source.SourceRef,
		Wait:        override.Wait,
		Timeout:     pkg.Timeout(),
		NumberTypes: override.NumberTypes,
		Patches:     override.Patches,
	}, true
}

// SpecsOf places every component that is switched on and is no hook, each after those that it depends on.
func SpecsOf(name string, source *api.PackageSourceSpec, pkg *api.PackageSpec, variant *api.Variant) []Spec {
	var specs []Spec
	for _, component := range WithoutHooks(variant) {
		if spec, enabled := SpecOf(name, source, pkg, variant, component); enabled {
			specs = append(specs, spec)
		}
	}
	return specs
}

// WithoutHooks lists the components whose releases stay installed, in order. A nil variant has none.
func WithoutHooks(variant *api.Variant) []*api.Component {
	if variant == nil {
		return nil
	}
	ordered, _ := variant.OrderedComponents() // Validating the source reports a cycle.
	return slices.DeleteFunc(ordered, (*api.Component).IsHook)
}

// enabledDependencies replaces a component that is switched off with its own dependencies, so that
// the others keep their order.
func enabledDependencies(pkg *api.PackageSpec, variant *api.Variant, component *api.Component) []string {
	var names []string
	for _, name := range component.Install.DependsOn {
		dependency := variant.Component(name)
		if dependency == nil || dependency.Install == nil {
			continue
		}
		found := []string{name}
		if pkg.Override(variant, dependency).Disabled() {
			found = enabledDependencies(pkg, variant, dependency)
		}
		for _, name := range found {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
