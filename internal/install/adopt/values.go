package adopt

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/content/values/refs"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// overrideFor adds a release's place and values to a component's override. The override's own values win.
func (a *adoption) overrideFor(ctx context.Context, target *intent.Target, component *api.Component, rel *release.Release, override api.ComponentOverride) (api.ComponentOverride, error) {
	if rel.Name != component.ReleaseName() {
		override.ReleaseName = rel.Name
	}
	if rel.Namespace != component.Install.Namespace {
		override.Namespace = rel.Namespace
	}
	taken, err := a.Values(ctx, target, component, rel)
	if err != nil {
		return override, err
	}
	plain, types := taken.Plain, taken.NumberTypes
	if ref := (api.ValuesReference{Kind: "Secret", Name: taken.SecretName}); ref.Name != "" && !slices.Contains(override.ValuesFrom, ref) {
		override.ValuesFrom = slices.Insert(slices.Clone(override.ValuesFrom), 0, ref)
	}
	own, err := values.Inline(override)
	if err != nil {
		return override, err
	}
	for pointer := range values.Leaves(own) {
		delete(types, pointer)
	}
	if len(types) > 0 {
		maps.Copy(types, override.NumberTypes)
		override.NumberTypes = types
	}
	merged, nulls := values.SplitNulls(values.ApplyNullPaths(values.Merge(plain, own), override.NullPaths))
	override.NullPaths = nulls
	if len(merged) > 0 {
		raw, err := values.Encode(merged)
		if err != nil {
			return override, err
		}
		override.Values = &apiextensionsv1.JSON{Raw: raw}
	}
	return override, nil
}

// Values make a component's chart render as a release does.
type Values struct {
	Plain, Secret map[string]any
	// SecretName names the Secret for the secret ones, or is "" if there are none.
	SecretName  string
	NumberTypes map[string]api.NumberType
}

// Values takes a release's values apart. It adds their Secret to the target, unless that exists.
func (a Reader) Values(ctx context.Context, target *intent.Target, component *api.Component, rel *release.Release) (taken Values, err error) {
	all, err := a.valuesOf(ctx, target, component, rel)
	if err != nil {
		return taken, err
	}
	if taken.Plain, taken.Secret = SplitSecrets(all, rel); len(taken.Secret) > 0 {
		if taken.SecretName, err = a.secretFor(ctx, target, rel.Ref, taken.Secret); err != nil {
			return taken, err
		}
	}
	taken.NumberTypes, err = a.numberTypesOf(ctx, target, component, rel, all)
	return taken, err
}

// valuesOf gives the values that make the component's chart render as the release does. It leaves out those that
// the platform gives anyway, which a release has if it was kubepkg's before.
func (a Reader) valuesOf(ctx context.Context, target *intent.Target, component *api.Component, rel *release.Release) (map[string]any, error) {
	reused, err := a.reusedDefaults(ctx, target, component, rel)
	if err != nil {
		return nil, err
	}
	given, err := refs.NewResolver(a.Core, a.PlatformSecret, &values.Redactor{}).Resolve(ctx, refs.Layers{
		SkipPlatform: target.Source.Annotations[api.AnnotationSkipPlatformValues] == "true", Passed: target.Passed[component.Name].Raw,
	})
	if err != nil {
		return nil, err
	}
	return pick(values.Merge(reused, rel.Values), given.Values, func(value, other any) bool {
		return other == nil || !api.EqualJSON(value, other)
	}), nil
}

// reusedDefaults finds the defaults of an earlier chart that `helm upgrade --reuse-values` has kept. Only the
// very chart of the release can tell them from its own. A local chart may also have lost a default since.
func (a Reader) reusedDefaults(ctx context.Context, target *intent.Target, component *api.Component, rel *release.Release) (map[string]any, error) {
	if component.Chart == nil || rel.Revision == 1 && !component.Chart.IsStored() || !artifact.ChartRef(*component.Chart).HasVersion(rel.ChartVersion) {
		return nil, nil
	}
	fetcher, err := a.Fetcher(ctx, target.Source)
	if err != nil {
		return nil, err
	}
	loaded, _, err := content.Published(ctx, fetcher, *component.Chart)
	if err != nil || loaded.Name() != rel.ChartName {
		return nil, err
	}
	defaults, err := loaded.Defaults(values.Merge(rel.Values))
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", loaded.Name(), err)
	}
	return pick(rel.Defaults, defaults, func(value, own any) bool {
		return value != nil && own != nil && !api.EqualJSON(value, own)
	}), nil
}

// pick keeps the values that pass a test, which also gets what others has at the same path, or nil.
func pick(table, others map[string]any, passes func(value, other any) bool) map[string]any {
	picked := map[string]any{}
	for key, value := range table {
		inner, isMap := value.(map[string]any)
		if otherInner, bothMaps := others[key].(map[string]any); isMap && bothMaps {
			if kept := pick(inner, otherInner, passes); len(kept) > 0 {
				picked[key] = kept
			}
		} else if passes(value, others[key]) {
			picked[key] = value
		}
	}
	return picked
}

// secretFor names the Secret that holds a release's secret values, and adds it to the target unless an earlier
// try has made it. It passes over the names of other Secrets.
func (a Reader) secretFor(ctx context.Context, target *intent.Target, of release.Ref, secret map[string]any) (string, error) {
	document, err := values.Encode(secret)
	if err != nil {
		return "", err
	}
	for name, n := of.Name+api.AdoptedValuesSuffix, 2; ; name, n = fmt.Sprintf("%s%s-%d", of.Name, api.AdoptedValuesSuffix, n), n+1 {
		live, err := a.Core.Secrets(of.Namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			target.Secrets = append(target.Secrets, intent.ValuesSecret{Namespace: of.Namespace, Name: name, Document: document})
			return name, nil
		case err != nil:
			return "", fmt.Errorf("read the Secret %s/%s: %w", of.Namespace, name, err)
		case bytes.Equal(live.Data[api.DefaultValuesKey], document):
			return name, nil
		}
	}
}
