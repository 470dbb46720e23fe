package api

import "fmt"

// Pin is one build of a package.
type Pin struct {
	// The package.
	Name string `json:"name"`
	// Its version.
	Version string `json:"version"`
	// The build of that version.
	Build int32 `json:"build,omitempty"`
}

// Pins is what a hub tells a member about one of a set's Packages, besides its spec.
//
// +kubebuilder:object:generate=false
type Pins struct {
	// Gated says that the package and its dependencies take no upgrade that the set has not brought.
	Gated bool `json:"gated,omitempty"`
	// AllowDowngrade says that a person has forced a rollback of the set.
	AllowDowngrade bool `json:"allowDowngrade,omitempty"`
	// Packages are the builds to run, of the package and of whatever is installed for it.
	Packages []Pin `json:"packages,omitempty"`
}

// Set names the PackageSet that owns the Package, or is "".
func (p *Package) Set() string { return p.Labels[LabelPackageSet] }

// Pins returns nil for a Package that no set owns, or whose set has given it none.
func (p *Package) Pins() *Pins {
	if p.Set() == "" {
		return nil
	}
	return Annotation[Pins](p, AnnotationPackageSetPins)
}

// Label names the pin's version for people.
func (p Pin) Label() string { return VersionLabel(p.Version, p.Build) }

// VersionLabel reads "1.2.0" or "1.2.0 build 3".
func VersionLabel(version string, build int32) string {
	if build == 0 {
		return version
	}
	return fmt.Sprintf("%s build %d", version, build)
}
