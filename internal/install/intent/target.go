package intent

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Target is a package's objects as they are to be stored. Saved plans hold it as JSON.
type Target struct {
	Package *api.Package                    `json:"package"`
	Source  *api.PackageSource              `json:"source"`
	Variant string                          `json:"variant"`
	Passed  map[string]apiextensionsv1.JSON `json:"passed,omitempty"`
	// OwnsSource says that Source is written even though it is hand-written, because a manifest lists it.
	OwnsSource bool `json:"ownsSource,omitempty"`
	// Secrets are created before the Package, which takes values from them. No file ever holds them.
	Secrets []ValuesSecret `json:"-"`
	// FromPlatform says that a platform file has the package, so that a next step is an edit of that file.
	FromPlatform bool `json:"-"`
}

// ValuesSecret is a Secret with a document of values under the default key.
type ValuesSecret struct {
	Namespace, Name string
	// Document is nil if it could not be decrypted, for a plan that is only shown.
	Document []byte
}

// Desired is the digest that a revision carries when it answers the target.
func (t *Target) Desired() string {
	// All of this was read from JSON, so it can be encoded again.
	digest, _ := api.DesiredDigest(&t.Package.Spec, t.Package.Annotations[api.AnnotationRetry], &t.Source.Spec, t.Passed)
	return digest
}

// Argument names the target on a command line. Another version may have other components.
func (t *Target) Argument() string { return t.argument(true) }

// ArgumentWithoutVersion leaves the version to the command.
func (t *Target) ArgumentWithoutVersion() string { return t.argument(false) }

func (t *Target) argument(withVersion bool) string {
	if trust, _ := t.Source.ChartTrust(); t.Source.OwnChart() != nil {
		spec, _ := release.SpecOf(t.Package.Name, &t.Source.Spec, &t.Package.Spec, &t.Source.Spec.Variants[0], &t.Source.Spec.Variants[0].Components[0])
		argument := fmt.Sprintf("%s --name %s --namespace %s", t.chartArgument(withVersion), t.Package.Name, spec.Namespace)
		if len(trust.Unsigned) > 0 {
			argument += " --allow-unsigned"
		}
		return argument
	}
	if !withVersion || t.Source.HandWritten() || t.Source.Spec.Version == "" {
		return t.Package.Name
	}
	return t.Package.Name + "@" + t.Source.Spec.Version
}

// ChartArgument names the chart of a target that was made of one.
func (t *Target) ChartArgument() string { return t.chartArgument(true) }

func (t *Target) chartArgument(withVersion bool) string {
	location := t.Source.ChartLocation()
	if chart := t.Source.OwnChart(); withVersion && !chart.IsStored() {
		location += "@" + chart.Version
	}
	if hosts := t.Source.Annotations[api.AnnotationPlainHTTP]; hosts != "" {
		return hint.Word(location) + " --plain-http-registry " + hint.Word(hosts)
	}
	return hint.Word(location)
}

// WritesSource reports whether the PackageSource is kubepkg's to write. One that a person wrote is not.
func (t *Target) WritesSource() bool { return t.OwnsSource || !t.Source.HandWritten() }

// Adopts reports whether the package may take over releases and objects that are not kubepkg's.
func (t *Target) Adopts() bool { return t.Package.Annotations[api.AnnotationAdopt] == "true" }

// DiffersFrom reports whether the stored objects differ from the target in more than bookkeeping.
func (t *Target) DiffersFrom(record *state.Record) bool {
	stored := record.Package
	if stored == nil || stored.IsDependency() != t.Package.IsDependency() || !api.EqualJSON(&stored.Spec, &t.Package.Spec) {
		return true
	}
	if !sameMetadata(stored.ObjectMeta, t.Package.ObjectMeta, api.AnnotationDependency, api.AnnotationRequest, api.AnnotationSettings) {
		return true
	}
	return t.WritesSource() && sourceDiffers(record.Source, t.Source)
}

// BookkeepingIsDue reports whether stored objects that do not differ from the target must still be written.
func (t *Target) BookkeepingIsDue(record *state.Record) bool {
	stored := record.Package
	unowned := !t.Source.HandWritten() && !metav1.IsControlledBy(record.Source, stored)
	return unowned || !slices.Contains(stored.Finalizers, api.FinalizerCleanup) ||
		stored.Annotations[api.AnnotationSettings] != t.Package.Annotations[api.AnnotationSettings]
}

func sourceDiffers(stored, wanted *api.PackageSource) bool {
	return stored == nil || !api.EqualJSON(&stored.Spec, &wanted.Spec) || !sameMetadata(stored.ObjectMeta, wanted.ObjectMeta, api.AnnotationPassedOver)
}

// FromElsewhere reports whether a source came from a --repo, a --bundle or an own chart, and not from the cluster's Repositories.
func FromElsewhere(source *api.PackageSource) bool {
	return source != nil && source.Annotations[api.AnnotationOrigin] != ""
}

// PassedValues gives the values that a choice's requirers pass, in the form that digests cover.
func PassedValues(choice resolve.Choice) map[string]apiextensionsv1.JSON {
	if len(choice.Passed) == 0 {
		return nil
	}
	passed := map[string]apiextensionsv1.JSON{}
	for component, raw := range choice.Passed {
		passed[component] = apiextensionsv1.JSON{Raw: canonical(raw)}
	}
	return passed
}

// canonical spells a JSON object as the API server gives it back. Anything else is left for validation to refuse.
func canonical(raw []byte) []byte {
	decoded, err := values.Decode(raw)
	if err != nil {
		return raw
	}
	encoded, err := values.Encode(decoded)
	if err != nil {
		return raw
	}
	return encoded
}

// packageOf starts a target's Package from the stored one, if there is one.
func packageOf(record *state.Record) *api.Package {
	if record.Package == nil {
		return &api.Package{ObjectMeta: metav1.ObjectMeta{Name: record.Name}}
	}
	return &api.Package{ObjectMeta: OwnMetadata(record.Package.ObjectMeta), Spec: *record.Package.Spec.DeepCopy()}
}
