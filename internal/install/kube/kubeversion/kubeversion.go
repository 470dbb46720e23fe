// Package kubeversion finds what a later version of Kubernetes would break.
//
// A target version, a chart's kubeVersion and its objects go in, and the breakages come out. It asks no
// cluster: removals come from k8s.io/api and a short table.
package kubeversion

import (
	"fmt"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Parse reads "1.33", "v1.33" or "1.33.2".
func Parse(text string) (*version.Version, error) {
	parsed, err := version.ParseGeneric(text)
	if err != nil || parsed.Major() != 1 {
		return nil, fmt.Errorf("%q is not a Kubernetes version such as 1.33", text)
	}
	return version.MajorMinor(parsed.Major(), parsed.Minor()).WithPatch(parsed.Patch()), nil
}

// Breakage is an object whose API is removed, or a chart that excludes the version.
type Breakage struct {
	Object      string `json:"object,omitempty"`
	APIVersion  string `json:"apiVersion,omitempty"`
	RemovedIn   string `json:"removedIn,omitempty"`
	Replacement string `json:"replacement,omitempty"`

	Chart       string `json:"chart,omitempty"`
	KubeVersion string `json:"kubeVersion,omitempty"`
}

func (b Breakage) String() string {
	if b.Chart != "" {
		return fmt.Sprintf("chart %s needs Kubernetes %s", b.Chart, b.KubeVersion)
	}
	text := fmt.Sprintf("%s uses %s, which %s removes", b.Object, b.APIVersion, b.RemovedIn)
	if b.Replacement != "" {
		text += " in favour of " + b.Replacement
	}
	return text
}

// Check lists what target breaks of a chart, given by its name and its kubeVersion, and of its objects.
func Check(target *version.Version, chart, constraint string, objects []*unstructured.Unstructured) []Breakage {
	var broken []Breakage
	if constraint != "" && !satisfies(target, constraint) {
		broken = append(broken, Breakage{Chart: chart, KubeVersion: constraint})
	}
	for _, obj := range objects {
		if Removes(target, obj.GroupVersionKind()) {
			r := removalOf(obj.GroupVersionKind())
			broken = append(broken, Breakage{
				Object: object.KeyOf(obj).String(), APIVersion: obj.GetAPIVersion(), RemovedIn: fmt.Sprintf("1.%d", r.minor), Replacement: r.replacement,
			})
		}
	}
	return broken
}

// Admits reports whether a chart's kubeVersion admits the version that a cluster reports. A vendor's
// suffix, as in v1.34.3-eks-7f9249a, has the form of a prerelease and is none.
func Admits(constraint, reported string) bool {
	parsed, err := semver.NewConstraint(constraint)
	if full, notSemver := semver.NewVersion(reported); err == nil && notSemver == nil && parsed.Check(full) {
		return true
	}
	plain, err := version.ParseGeneric(reported)
	return err == nil && satisfies(plain, constraint)
}

// satisfies reads a kubeVersion as Helm does: no version satisfies one that is malformed.
func satisfies(target *version.Version, constraint string) bool {
	parsed, err := semver.NewConstraint(constraint)
	return err == nil && parsed.Check(semver.New(uint64(target.Major()), uint64(target.Minor()), uint64(target.Patch()), "", ""))
}

// Removes reports whether a kind is gone from its API version by target.
func Removes(target *version.Version, gvk schema.GroupVersionKind) bool {
	minor := removalOf(gvk).minor
	return minor > 0 && uint(minor) <= target.Minor()
}

type removal struct {
	// minor is 0 for an API that is not to be removed.
	minor       int
	replacement string
}

// unrecorded are the removals that k8s.io/api has no data for, by "apiVersion kind" or by apiVersion alone.
var unrecorded = map[string]removal{
	"apiextensions.k8s.io/v1beta1":         {22, "apiextensions.k8s.io/v1"},
	"apiregistration.k8s.io/v1beta1":       {22, "apiregistration.k8s.io/v1"},
	"autoscaling/v2beta1":                  {25, "autoscaling/v2"},
	"autoscaling/v2beta2":                  {26, "autoscaling/v2"},
	"batch/v2alpha1":                       {21, "batch/v1"},
	"extensions/v1beta1 PodSecurityPolicy": {minor: 16},
	"policy/v1beta1 PodSecurityPolicy":     {minor: 25},
}

func removalOf(gvk schema.GroupVersionKind) removal {
	typed, _ := scheme.Scheme.New(gvk) // A kind that it does not know has neither method.
	lifecycle, recorded := typed.(interface{ APILifecycleRemoved() (major, minor int) })
	if !recorded {
		if r, found := unrecorded[gvk.GroupVersion().String()+" "+gvk.Kind]; found {
			return r
		}
		return unrecorded[gvk.GroupVersion().String()]
	}
	var r removal
	_, r.minor = lifecycle.APILifecycleRemoved()
	if replaced, ok := typed.(interface {
		APILifecycleReplacement() schema.GroupVersionKind
	}); ok {
		r.replacement = replaced.APILifecycleReplacement().GroupVersion().String()
	}
	return r
}
