package api

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Component finds a component by name, or returns nil.
func (v *Variant) Component(name string) *Component {
	if i := slices.IndexFunc(v.Components, func(c Component) bool { return c.Name == name }); i >= 0 {
		return &v.Components[i]
	}
	return nil
}

// Library finds a library by the name that components use, or returns nil.
func (v *Variant) Library(name string) *Library {
	if i := slices.IndexFunc(v.Libraries, func(l Library) bool { return l.DirName() == name }); i >= 0 {
		return &v.Libraries[i]
	}
	return nil
}

// OrderedComponents lists the components that have an install section, each after those it
// depends on, and otherwise as declared.
func (v *Variant) OrderedComponents() ([]*Component, error) {
	var ordered []*Component
	var visit func(c *Component, trail []string) error
	visit = func(c *Component, trail []string) error {
		if c == nil || c.Install == nil || slices.Contains(ordered, c) {
			return nil
		}
		if i := slices.Index(trail, c.Name); i >= 0 {
			return fmt.Errorf("components depend on each other: %s -> %s", strings.Join(trail[i:], " -> "), c.Name)
		}
		for _, name := range c.Install.DependsOn {
			if err := visit(v.Component(name), append(trail, c.Name)); err != nil {
				return err
			}
		}
		ordered = append(ordered, c)
		return nil
	}
	for i := range v.Components {
		if err := visit(&v.Components[i], nil); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

// ReleaseName is the name of the component's release, unless a Package overrides it.
func (c *Component) ReleaseName() string {
	if c.Install != nil && c.Install.ReleaseName != "" {
		return c.Install.ReleaseName
	}
	return c.Name
}

// DirName is the library's directory under a chart's charts/, and the name that components use.
func (l *Library) DirName() string {
	if l.Name != "" {
		return l.Name
	}
	return path.Base(l.Path)
}
