package release

import (
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
)

// Spec is what a release should be.
type Spec struct {
	Ref
	Package string
	// Argument, if set, names the package on a command line where its name does not.
	Argument string
	// Component is the source's, with the Package's overrides applied to its Install.
	Component api.Component
	// SourceRef is the package tree of a component with a path.
	SourceRef *api.SourceRef
	// Values are all layers above the chart's own, merged, with nulls kept and numbers as json.Number.
	Values map[string]any
	// NumberTypes are the Package's, by JSON Pointer into Values.
	NumberTypes map[string]api.NumberType
	// Patches change what the chart renders.
	Patches []api.Patch
	// Images is nil if they stay as the chart has them.
	Images *Relocation
	// Sensitive says that some of Values came from Secrets.
	Sensitive bool
	// Digest is a label value that the backend stores with the release and reports in its Summary.
	Digest string
	// Wait is the Package's for the component, or "".
	Wait api.WaitMode
	// Timeout is passed to the controller of a backend that delegates. Every backend also obeys the context's deadline.
	Timeout time.Duration
}

// Relocation says where a release's pods get their images.
type Relocation struct {
	// Mirror is the oci:// prefix that the images move below, or "" if they stay.
	Mirror string
	// Pins are the images that the package lists.
	Pins []string
	// PullSecret names the Secret with the login, in each pod's own namespace. It may be "".
	PullSecret string
	// EarlierMirror is set for a manifest whose images have been moved before.
	EarlierMirror string `json:",omitempty"`
}

// Labels returns the labels that a backend puts on the release.
func (s *Spec) Labels(group string) map[string]string {
	labels := map[string]string{api.LabelPackage: s.Package, LabelGroup: group, LabelDigest: s.Digest}
	if s.Component.Install != nil && s.Component.Install.Privileged {
		labels[privilegedLabel(group)] = "true"
	}
	return labels
}
