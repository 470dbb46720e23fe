package api

import (
	"maps"
)

// OverrideKey returns the key of Components that governs a component: its name, or else its
// release name if that is there and is no other component's name.
func (s *PackageSpec) OverrideKey(variant *Variant, component *Component) string {
	_, byName := s.Components[component.Name]
	release := component.ReleaseName()
	if _, byRelease := s.Components[release]; !byName && byRelease && variant.Component(release) == nil {
		return release
	}
	return component.Name
}

// Override returns what the Package says about a component.
func (s *PackageSpec) Override(variant *Variant, component *Component) ComponentOverride {
	return s.Components[s.OverrideKey(variant, component)]
}

// OverrideNamed is Override for a component that the variant may no longer have. The variant may be nil.
func (s *PackageSpec) OverrideNamed(variant *Variant, name string) ComponentOverride {
	if variant != nil && variant.Component(name) != nil {
		return s.Override(variant, variant.Component(name))
	}
	return s.Components[name]
}

// Disabled reports whether the override switches its component off.
func (o ComponentOverride) Disabled() bool { return o.Enabled != nil && !*o.Enabled }

// EditOverride changes the override under a key. The spec keeps no empty override, and shares no map with its earlier self.
func (s *PackageSpec) EditOverride(key string, edit func(*ComponentOverride)) {
	components := map[string]ComponentOverride{}
	maps.Copy(components, s.Components)
	override := components[key]
	edit(&override)
	if components[key] = override; EqualJSON(override, ComponentOverride{}) {
		delete(components, key)
	}
	if s.Components = components; len(components) == 0 {
		s.Components = nil
	}
}
