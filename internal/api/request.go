package api

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Request is how the CLI hands a change to the operator.
//
// +kubebuilder:object:generate=false
type Request struct {
	ID string `json:"id"`
	// Timeout replaces the Package's for this one try.
	Timeout metav1.Duration `json:"timeout,omitzero"`
}

// SetRequest puts a request on the package.
func (p *Package) SetRequest(id string, timeout time.Duration) {
	text, _ := json.Marshal(Request{ID: id, Timeout: metav1.Duration{Duration: timeout}}) // Two strings always encode.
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
