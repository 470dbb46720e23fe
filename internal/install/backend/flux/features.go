package flux

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend/flux/compose"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// This file deals with what only some versions of Flux can do.

var inPlaceField = []string{"upgrade", "chartNameChangeStrategy"}

// specSchema is the schema of a HelmRelease's spec. It is nil for a user who may not read it.
type specSchema map[string]any

func (s specSchema) has(path ...string) bool {
	var steps []string
	for _, field := range path {
		steps = append(steps, "properties", field)
	}
	_, found, _ := unstructured.NestedFieldNoCopy(s, steps...)
	return found
}

func (s specSchema) lacks(path ...string) bool { return s != nil && !s.has(path...) }

func (f *flux) knownFields(ctx context.Context) (specSchema, error) {
	definition, err := f.cluster.Get(ctx, crd.Named("helmreleases."+compose.HelmReleaseKind.Group))
	if apierrors.IsForbidden(err) {
		return nil, nil
	} else if definition == nil {
		return nil, err
	}
	versions, _, _ := unstructured.NestedSlice(definition.Object, "spec", "versions")
	for _, version := range versions {
		if fields, _ := version.(map[string]any); fields["name"] == compose.HelmReleaseKind.Version {
			spec, _, err := unstructured.NestedMap(fields, "schema", "openAPIV3Schema", "properties", "spec")
			return spec, err
		}
	}
	return nil, nil
}

// upgradeInPlace stops helm-controller from uninstalling the release, with its claims, when the chart's name changes.
func (r *record) upgradeInPlace() error {
	return unstructured.SetNestedField(r.helmRelease().Object, string(helmv2.ChartNameChangeStrategyInPlaceUpdate), append([]string{"spec"}, inPlaceField...)...)
}

var errRename = errors.New("this version of Flux would uninstall the release and delete its data")

// refuseRename is for a Flux that cannot upgrade in place.
func (f *flux) refuseRename(ctx context.Context, ref release.Ref, rec *record) error {
	installed, err := f.installed.Get(ctx, ref, 0)
	if apierrors.IsForbidden(err) {
		return nil // Whoever applies the plan may read the release, and is refused then.
	} else if installed == nil || installed.Status == release.Uninstalled || rec.ChartName == "" || installed.ChartName == rec.ChartName {
		return err
	}
	return hint.With(fmt.Errorf("the chart of release %s changes its name from %s to %s, and %w", ref, installed.ChartName, rec.ChartName, errRename),
		"upgrade Flux to a version whose HelmRelease has upgrade.chartNameChangeStrategy")
}

// prepareRestore protects a rollback across a change of the chart's name, even to a record from before Flux could do that.
func (f *flux) prepareRestore(ctx context.Context, ref release.Ref, rec *record) error {
	refusal := f.refuseRename(ctx, ref, rec)
	if !errors.Is(refusal, errRename) {
		return refusal
	}
	fields, err := f.knownFields(ctx)
	if !fields.has(inPlaceField...) {
		return cmp.Or(err, refusal)
	}
	return rec.upgradeInPlace()
}
