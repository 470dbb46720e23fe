package flux

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/backend/flux/compose"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// recordFor returns the objects that describe a release to Flux, and warnings about them. rendered may be nil.
func (f *flux) recordFor(ctx context.Context, input *content.Input, where location, rendered *release.Rendered) (_ *record, _ []string, err error) {
	if rendered == nil && input.Images != nil && input.Chart != nil {
		if rendered, err = f.charts.Render(ctx, asFluxRenders(input, where), content.Options{}); err != nil {
			return nil, nil, err
		}
	}
	rec, warnings, err := composeRecord(input, f.group, where, cmp.Or(rendered, &release.Rendered{}))
	if err == nil {
		err = f.checkServed(ctx, rec.Objects)
	}
	if err != nil {
		return nil, nil, err
	}
	fields, err := f.knownFields(ctx)
	if err != nil {
		return nil, nil, err
	}
	if fields.lacks("healthCheckExprs") && len(input.Component.Install.HealthCheckExprs) > 0 {
		warnings = append(warnings, fmt.Sprintf("this Flux is older than 2.8, and drops the healthCheckExprs of component %s", input.Component.Name))
	}
	if !fields.has(inPlaceField...) {
		return rec, warnings, f.refuseRename(ctx, input.Ref, rec)
	}
	return rec, warnings, rec.upgradeInPlace()
}

// asFluxRenders gives a chart from a registry the version that helm-controller gives it, which ends in the manifest's digest.
func asFluxRenders(input *content.Input, where location) *content.Input {
	if input.Chart == nil || input.Component.Chart == nil || where.pin == nil {
		return input
	}
	version, err := semver.NewVersion(input.Chart.Version())
	if err != nil {
		return input
	}
	marked, _ := version.SetMetadata(fmt.Sprintf("%.12s", strings.TrimPrefix(where.pin.Digest, "sha256:"))) // Hex digits are valid there.
	seen := *input
	seen.Chart = input.Chart.WithVersion(marked.String())
	return &seen
}

func (f *flux) checkServed(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, obj := range slices.Backward(objects) {
		kind := obj.GroupVersionKind()
		_, err := f.cluster.Mapping(ctx, kind)
		switch {
		case kube.IsNotServed(err) && kind == compose.ArtifactGeneratorKind:
			return hint.With(errors.New("the flux backend needs Flux's source-watcher to take a chart from a path in an OCI artifact, and the cluster has no ArtifactGenerator"),
				"add it with `flux install --components-extra=source-watcher` (Flux 2.7 or later)")
		case kube.IsNotServed(err):
			return hint.With(fmt.Errorf("the flux backend needs Flux 2.6 or later: %v", err), "run `flux install`, or use --backend helm")
		case err != nil:
			return err
		}
	}
	return nil
}

// composer collects the objects of one record.
type composer struct {
	input       *content.Input
	group       string
	helmRelease *helmv2.HelmReleaseSpec
	objects     []*unstructured.Unstructured
	warnings    []string
}

// composeRecord is the pure part of recordFor.
func composeRecord(input *content.Input, group string, where location, rendered *release.Rendered) (*record, []string, error) {
	c := &composer{input: input, group: group}
	c.startHelmRelease()
	doubts, refusal := health.CheckForFlux(input.Component.Install)
	c.warnings = append(c.warnings, doubts...)
	if err := errors.Join(refusal, c.addSource(where), c.addValues(), c.addPatches(rendered)); err != nil {
		return nil, nil, err
	}
	metadata := c.metadata(input.Name)
	if files := input.Component.ValuesFiles; len(files) > 0 {
		metadata.Annotations[api.AnnotationValuesFiles] = strings.Join(files, ",")
	}
	if err := addObject(c, metadata, c.helmRelease); err != nil {
		return nil, nil, err
	}
	rec := &record{Objects: c.objects}
	if chart := input.Chart; chart != nil {
		rec.ChartName, rec.ChartVersion, rec.KubeVersion = chart.Name(), chart.Version(), chart.KubeVersion()
	}
	return rec, c.warnings, nil
}

// startHelmRelease sets no remediation, because kubepkg decides what follows a failure.
func (c *composer) startHelmRelease() {
	install := c.input.Component.Install
	spec := compose.HelmRelease(c.input.Name, install, c.input.Timeout)
	spec.MaxHistory = new(backend.MaxHistory)
	if wait := c.input.Wait; wait == api.WaitAfterHooks || wait == api.WaitNever {
		// Flux can only wait before the hooks, so kubepkg does the waiting that comes after them.
		spec.Install, spec.Upgrade = cmp.Or(spec.Install, &helmv2.Install{}), cmp.Or(spec.Upgrade, &helmv2.Upgrade{})
		spec.Install.DisableWait, spec.Upgrade.DisableWait = true, true
	}
	if len(spec.HealthCheckExprs) > 0 && spec.WaitStrategy != nil && spec.WaitStrategy.Name == helmv2.WaitStrategyLegacy {
		c.warnf("Flux ignores the healthCheckExprs of component %s under waitStrategy legacy", c.input.Component.Name)
	}
	c.helmRelease = spec
}

// addValues puts the values in the HelmRelease. They go in a Secret instead if some are secret,
// or if some are null, which a patch would drop.
func (c *composer) addValues() (err error) {
	table := c.input.Values
	if len(table) == 0 || !c.input.Sensitive && !hasNull(table) {
		c.helmRelease.Values, err = compose.InlineValues(table)
		return err
	}
	text, err := json.Marshal(table)
	if err != nil {
		return err
	}
	// The digest is salted, so the name reveals nothing about the values.
	name := c.nameFor(c.input.Digest)
	c.helmRelease.ValuesFrom = []meta.ValuesReference{{Kind: "Secret", Name: name, ValuesKey: compose.ValuesKey}}
	return c.add(&corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: c.metadata(name),
		Data:       map[string][]byte{compose.ValuesKey: text},
	})
}

func hasNull(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasNull)
	case []any:
		return slices.ContainsFunc(value, hasNull)
	}
	return value == nil
}

// metadata leaves out the digest, which would change every object with every revision.
func (c *composer) metadata(name string) metav1.ObjectMeta {
	labels := c.input.Labels(c.group)
	delete(labels, release.LabelDigest)
	annotations := map[string]string{release.AnnotationRelease: c.input.Ref.String()}
	return metav1.ObjectMeta{Namespace: c.input.Namespace, Name: name, Labels: labels, Annotations: annotations}
}

// nameFor names an object after its content. A change then makes a new object, and the HelmRelease
// moves to the new chart and the new values in one write. The names are stored, so content must
// print as it always has: as text, maps and lists, never as structs.
func (c *composer) nameFor(content any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, c.input.Name, content))
	return fmt.Sprintf("%s-%.5x", strings.ReplaceAll(fmt.Sprintf("%.52s", c.input.Name), ".", "-"), sum)
}

func (c *composer) warnf(format string, arguments ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, arguments...))
}

func addObject[S compose.Spec](c *composer, metadata metav1.ObjectMeta, spec *S) error {
	fields, err := compose.Object(metadata, spec)
	if err != nil {
		return err
	}
	return c.add(&unstructured.Unstructured{Object: fields})
}

// add passes an object through JSON, so that its numbers have the types of one that was read back.
func (c *composer) add(obj metav1.Object) error {
	text, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	decoded := &unstructured.Unstructured{}
	if err := decoded.UnmarshalJSON(text); err != nil {
		return err
	}
	c.objects = append(c.objects, decoded)
	return nil
}
