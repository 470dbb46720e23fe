package api

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// annotationFormat numbers the JSON of the annotations in this file.
const annotationFormat = 1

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

// AutoUpgrade is an upgrade that the operator has begun by itself.
//
// +kubebuilder:object:generate=false
type AutoUpgrade struct {
	Version  string `json:"version"`
	Build    int32  `json:"build,omitempty"`
	Failures int    `json:"failures,omitempty"`
	// Spec is the digest of the Package's spec at the last try, and Retry is its retry annotation.
	Spec  string `json:"spec"`
	Retry string `json:"retry,omitempty"`
}

// SetRollback is what `set rollback` asks of the hub.
//
// +kubebuilder:object:generate=false
type SetRollback struct {
	// From is the change to give up.
	From  string `json:"from"`
	Force bool   `json:"force,omitempty"`
}

// +kubebuilder:object:generate=false
type versioned[T any] struct {
	Format int `json:"format"`
	Value  *T  `json:"value"`
}

// Annotation reads one of this file's annotations. It returns nil if there is none in a format that we know.
func Annotation[T Pins | AutoUpgrade | SetRollback](of metav1.Object, key string) *T {
	var stored versioned[T]
	if text := of.GetAnnotations()[key]; text == "" || json.Unmarshal([]byte(text), &stored) != nil || stored.Format != annotationFormat {
		return nil
	}
	return stored.Value
}

// AnnotationText is what Annotation reads.
func AnnotationText[T Pins | AutoUpgrade | SetRollback](value T) string {
	text, _ := json.Marshal(versioned[T]{annotationFormat, &value}) // Strings and numbers always encode.
	return string(text)
}

// AutoUpgrade returns nil if none is noted.
func (p *Package) AutoUpgrade() *AutoUpgrade {
	return Annotation[AutoUpgrade](p, AnnotationAutoUpgrade)
}

// SetAutoUpgrade notes an upgrade.
func (p *Package) SetAutoUpgrade(upgrade AutoUpgrade) {
	metav1.SetMetaDataAnnotation(&p.ObjectMeta, AnnotationAutoUpgrade, AnnotationText(upgrade))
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
