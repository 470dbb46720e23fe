package api

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The causes of a Hold.
const (
	HoldRollback = "rollback"
	HoldLock     = "lock"
)

// Hold keeps a package at one version for as long as its Package's spec stays the same.
//
// +kubebuilder:object:generate=false
type Hold struct {
	By      string `json:"by"`
	Version string `json:"version"`
	Build   int32  `json:"build,omitempty"`
	// Spec is the digest of the spec under which the hold was placed.
	Spec string `json:"spec"`
}

// Hold returns the hold that is in force, or nil.
func (p *Package) Hold() *Hold {
	text := p.Annotations[AnnotationHold]
	var hold Hold
	if text == "" || json.Unmarshal([]byte(text), &hold) != nil {
		return nil
	}
	if digest, err := DigestJSON(&p.Spec); err != nil || digest != hold.Spec {
		return nil
	}
	return &hold
}

// SetHold holds the package at the source's version, under its present spec.
func (p *Package) SetHold(by string, source *PackageSourceSpec) error {
	digest, err := DigestJSON(&p.Spec)
	if err != nil {
		return err
	}
	text, err := json.Marshal(Hold{By: by, Version: source.VersionOrUnversioned(), Build: source.Build, Spec: digest})
	if err != nil {
		return fmt.Errorf("encode hold: %w", err)
	}
	metav1.SetMetaDataAnnotation(&p.ObjectMeta, AnnotationHold, string(text))
	return nil
}
