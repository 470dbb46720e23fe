// Package imagepolicy holds the pods in the packages' namespaces to the images that the packages pin.
//
// Admission requests for pods go in, and patches, warnings or denials come out. Every replica of the operator
// serves them, from a cache and with a certificate that the replicas keep themselves. The leader also labels
// the namespaces. No pod of kubepkg's own is ever judged, so a cluster can always start its operator again.
package imagepolicy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Mode says what becomes of a pod with an image that no package pins.
type Mode string

// The modes, as flags and labels spell them.
const (
	Off     Mode = "off"
	Warn    Mode = "warn"
	Enforce Mode = "enforce"
)

func (m Mode) isOn() bool { return m == Warn || m == Enforce }

// Options are the operator's flags for the policy.
type Options struct {
	Mode    Mode
	Exclude []string
	// Namespace has the Service, the Secret and the operator's pods. Config names the MutatingWebhookConfiguration.
	Namespace, Service, Secret, Config string
	Port                               int
}

// IsOn reports whether there is a webhook to serve.
func (o *Options) IsOn() bool { return o.Mode.isOn() }

func (o *Options) spares(namespace string) bool {
	return namespace == o.Namespace || namespace == api.SystemNamespace || slices.Contains(o.Exclude, namespace)
}

// modeOf is the mode of a namespace that has packages. unlisted says that one of them lists no images.
func (o *Options) modeOf(namespace string, unlisted bool) Mode {
	switch {
	case !o.IsOn() || o.spares(namespace):
		return Off
	case unlisted:
		return Warn
	}
	return o.Mode
}

// Prepare labels a namespace that is about to be made for a source, so that not even its first pod goes unjudged.
func (o *Options) Prepare(namespace *metav1.ObjectMeta, source *api.PackageSource, group string) {
	if mode := o.modeOf(namespace.Name, len(source.Spec.Images) == 0); mode.isOn() && namespace.Labels[api.LabelImagePolicy] == "" {
		metav1.SetMetaDataLabel(namespace, api.LabelImagePolicy, string(mode))
		metav1.SetMetaDataAnnotation(namespace, api.AnnotationImagePolicyBy, group)
	}
}

// relabel gives the label that a namespace is to have, where Off stands for none. An administrator's
// off stays, and so does any label on a namespace that the packages have nothing to do with.
func (o *Options) relabel(namespace *metav1.ObjectMeta, survey *images.Survey, group string) (_ Mode, differs bool) {
	current, hasTenants := Mode(namespace.Labels[api.LabelImagePolicy]), len(survey.Tenants[namespace.Name]) > 0
	by := namespace.Annotations[api.AnnotationImagePolicyBy]
	if current == Off || by != "" && by != group {
		return current, false
	}
	if wanted := o.modeOf(namespace.Name, survey.Unlisted[namespace.Name]); hasTenants && wanted.isOn() {
		return wanted, wanted != current
	}
	return Off, current.isOn() && (hasTenants || by == group || o.IsOn() && o.spares(namespace.Name))
}

// verdict is what the pins say of one pod.
type verdict struct {
	edits []images.Edit
	// objections has a sentence for each image that is not pinned.
	objections []string
}

// review judges the images that are new in a pod. old is nil for a pod that is being made.
func review(pod, old *unstructured.Unstructured, namespace string, survey *images.Survey, relocation release.Relocation) (v verdict) {
	had := map[string]string{}
	if old != nil {
		for _, use := range images.Uses(old) {
			had[use.Pointer] = use.Text
		}
	}
	for _, use := range images.Uses(pod) {
		if !use.Pulled || had[use.Pointer] == use.Text {
			continue
		}
		ref, isImage := use.Parse()
		if !isImage {
			v.objections = append(v.objections, "no package pins the image "+use.Text)
			continue
		}
		pin, err := survey.Choose(ref, namespace)
		if err != nil && !slices.Contains(v.objections, err.Error()) {
			v.objections = append(v.objections, err.Error())
		}
		if located := images.Locate(ref, pin, relocation.Mirror); located != ref {
			v.edits = append(v.edits, use.Replace(located))
		}
	}
	// Only the namespaces of packages have a copy of the Secret.
	if old == nil && len(survey.Tenants[namespace]) > 0 {
		v.edits = append(v.edits, images.AddPullSecret(pod, relocation.PullSecret)...)
	}
	return v
}
