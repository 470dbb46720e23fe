package api

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// annotationFormat is the version of the annotations that hold JSON.
const annotationFormat = 1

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

// Annotation reads an annotation that holds JSON. It returns nil if there is none in a format that we know.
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
