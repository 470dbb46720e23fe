package api

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Request is how the CLI hands a change to the operator.
//
// +kubebuilder:object:generate=false
type Request struct {
	ID string `json:"id"`
	// Timeout replaces the Package's for this one try.
	Timeout metav1.Duration `json:"timeout,omitzero"`
	// DeleteData has the UIDs of the data, and of the Secrets left with it, that the CLI's plan listed for deletion.
	DeleteData []types.UID `json:"deleteData,omitempty"`
	RunOptions
}

// RunOptions are the flags that change how a package is applied or removed. They hold for one run.
//
// +kubebuilder:object:generate=false
type RunOptions struct {
	NoHooks bool `json:"noHooks,omitempty"`
	// Replace is upgrade.replace.
	Replace bool `json:"replace,omitempty"`
	// SkipDryRun makes a warning of each refusal by the server's dry run.
	SkipDryRun bool `json:"skipDryRun,omitempty"`
	// Rerender applies releases whose chart and values are the same.
	Rerender bool `json:"rerender,omitempty"`
	// Wait stands in for the components' own, in a rollback or a removal.
	Wait WaitMode `json:"wait,omitempty"`
}

// Disposal is what a person has said about the things that a change no longer has. The zero value leaves that to dataPolicy.
type Disposal string

// The disposals, named after their flags.
const (
	DeleteData   Disposal = "delete-data"
	KeepData     Disposal = "keep-data"
	KeepReleases Disposal = "keep-releases"
)

// SetRequest puts a request on the package.
func (p *Package) SetRequest(request Request) {
	text, _ := json.Marshal(request) // Strings always encode.
	metav1.SetMetaDataAnnotation(&p.ObjectMeta, AnnotationRequest, string(text))
}

// OpenRequest returns the request that the status does not answer yet, or nil.
func (p *Package) OpenRequest() *Request {
	var request Request
	if json.Unmarshal([]byte(p.Annotations[AnnotationRequest]), &request) != nil || request.ID == p.Status.HandledRequest {
		return nil
	}
	return &request
}
