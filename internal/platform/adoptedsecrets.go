package platform

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// takeSecrets makes, of a release that is taken over, the Secret which an importer has had its package refer to.
// In a retry, a Secret that differs from the release is the user's correction.
func (p *Platform) takeSecrets(ctx context.Context, target *intent.Target, isRetry bool) error {
	variant := target.Source.Spec.Variant(target.Variant)
	for _, spec := range release.SpecsOf(target.Package.Name, &target.Source.Spec, &target.Package.Spec, variant) {
		component := variant.Component(spec.Component.Name)
		for _, ref := range target.Package.Spec.Override(variant, component).ValuesFrom {
			if ref != (api.ValuesReference{Kind: "Secret", Name: ref.Name}) || !strings.HasPrefix(ref.Name, spec.Name+api.AdoptedValuesSuffix) {
				continue
			}
			existing, err := p.Cluster.Core.Secrets(spec.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
			exists := err == nil
			if exists && isRetry || !exists && !apierrors.IsNotFound(err) {
				continue
			}
			// Without a release, the plan says that the Secret is missing.
			rel, err := p.Cluster.Running(ctx, spec.Ref)
			if rel == nil {
				return err
			}
			if exists {
				if err := checkNotStale(ref.Name, existing.Data[api.DefaultValuesKey], rel); err != nil {
					return err
				}
				continue
			}
			scratch := &intent.Target{Source: target.Source, Variant: target.Variant, Passed: target.Passed}
			if _, err := p.Cluster.Values(ctx, scratch, component, rel); err != nil {
				return err
			}
			for _, made := range scratch.Secrets {
				target.Secrets = append(target.Secrets, intent.ValuesSecret{Namespace: made.Namespace, Name: ref.Name, Document: made.Document})
			}
		}
	}
	return nil
}

// checkNotStale refuses a Secret, left by an earlier adoption, that would put an old password in place of the one that runs.
func checkNotStale(name string, document []byte, rel *release.Release) error {
	table, _, _ := values.Parse(name, document) // The plan reports a Secret that cannot be read.
	stored, running := values.Leaves(table), values.Leaves(rel.Values)
	for _, pointer := range slices.Sorted(maps.Keys(stored)) {
		if value, runs := running[pointer]; runs && !api.EqualJSON(value, stored[pointer]) {
			return hint.With(fmt.Errorf("the Secret %s/%s has another %s than the release %s runs with", rel.Namespace, name, strings.Join(values.Steps(pointer), "."), rel.Ref),
				"if it is left from an earlier adoption, delete it with `kubectl delete secret -n %s %s`, and it is made again from the release", rel.Namespace, name)
		}
	}
	return nil
}
