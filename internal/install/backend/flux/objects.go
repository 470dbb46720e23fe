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

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/kustomize"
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
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// keepCRDs stops helm-controller from deleting a templated CRD, and so all its objects, with the release.
const keepCRDs = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: any\n  annotations:\n    helm.sh/resource-policy: keep\n"

// recordFor returns the objects that describe a release to Flux, and warnings about them. rendered may be nil.
func (f *flux) recordFor(ctx context.Context, input *content.Input, rendered *release.Rendered) (*record, []string, error) {
	where, err := f.locate(ctx, input)
	if err != nil {
		return nil, nil, err
	}
	if rendered == nil && input.Images != nil && input.Chart != nil {
		if rendered, err = f.charts.Render(ctx, input, content.Options{}); err != nil {
			return nil, nil, err
		}
	}
	rec, warnings, err := composeRecord(input, f.group, where, cmp.Or(rendered, &release.Rendered{}))
	if err != nil {
		return nil, nil, err
	}
	return rec, warnings, f.checkServed(ctx, rec.Objects)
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
	if err := errors.Join(c.addSource(where), c.addValues(), c.addPatches(rendered)); err != nil {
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
	spec := compose.HelmRelease(c.input.Name, install)
	spec.MaxHistory = new(backend.MaxHistory)
	patch := kustomize.Patch{Target: &kustomize.Selector{Kind: "CustomResourceDefinition"}, Patch: keepCRDs}
	spec.PostRenderers = []helmv2.PostRenderer{{Kustomize: &helmv2.Kustomize{Patches: []kustomize.Patch{patch}}}}
	if c.input.Timeout > 0 {
		spec.Timeout = &metav1.Duration{Duration: c.input.Timeout}
	}
	if install.UpgradeCRDs == api.CRDsCreateReplace {
		spec.Install = &helmv2.Install{CRDs: helmv2.CreateReplace}
	}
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
