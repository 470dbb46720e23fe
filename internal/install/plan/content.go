package plan

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/content/values/refs"
	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// fill gives a step its values and its digest, and decides whether its release is already right.
// It fetches the chart only if it must.
func (b *builder) fill(ctx context.Context, change *Change, step *Step) error {
	source := change.Target.Source
	layers := refs.Layers{
		SkipPlatform: source.Annotations[api.AnnotationSkipPlatformValues] == "true",
		Passed:       change.Target.Passed[step.Name()].Raw,
		Override:     step.override,
		Namespace:    step.Spec.Namespace,
	}
	if step.Spec.Component.IsHook() {
		layers.FromVersion, layers.ToVersion = change.From(), source.Spec.VersionOrUnversioned()
	}
	step.ChartDigest = knownChartDigest(change, step)
	// The chart's schema decides which of the platform's values it gets.
	needsSchema := b.plan.Settings.ValuesSecret != "" && !layers.SkipPlatform
	if needsSchema || step.ChartDigest == "" || change.Locked.AdmitChart(step.Name(), step.ChartDigest) != nil {
		if err := b.fetch(ctx, change, step); err != nil {
			return err
		}
	}
	if step.Chart != nil {
		layers.Schema = step.Chart.Schema()
	}
	effective, err := b.values.Resolve(ctx, layers)
	if err != nil {
		return err
	}
	step.Spec.Values, step.Spec.Sensitive, step.secretUIDs = effective.Values, effective.Sensitive, effective.SecretUIDs
	step.Spec.NumberTypes, step.Spec.Images = b.plan.numberTypesOf(step), b.plan.Settings.Relocation(source.Spec.Images)
	change.warn(effective.Warnings)
	if step.ValuesDigest, err = values.Digest(layers.Passed, step.override); err != nil {
		return err
	}
	var earlier string
	if step.Current != nil {
		earlier = step.Current.Digest
	}
	if step.Spec.Digest, err = b.plan.digest(step, earlier); err != nil {
		return err
	}
	if step.Unchanged, err = b.unchanged(ctx, change, step); err != nil {
		return err
	}
	if !step.Unchanged {
		// A chart that nothing pins may turn out to be another than last time.
		if err := b.fetch(ctx, change, step); err != nil {
			return err
		}
		if step.Spec.Digest, err = b.plan.digest(step, step.Spec.Digest); err != nil {
			return err
		}
		b.warnOfLostTypes(ctx, change, step)
	}
	return change.checkLocked(step)
}

// digest is a step's salted digest, with the salt of an earlier one if there is one.
func (p *Plan) digest(step *Step, earlier string) (string, error) {
	return step.Spec.SaltedDigest(release.DigestInput{Chart: step.ChartDigest, Earlier: earlier, WholeComponent: p.Backend.Traits().StoresComponent})
}

func (b *builder) fetch(ctx context.Context, change *Change, step *Step) (err error) {
	if step.Chart != nil {
		return nil
	}
	source, component := change.Target.Source, &step.Spec.Component
	if ref := source.Spec.SourceRef; component.Path != "" && ref.Kind != api.SourceOCIArtifact {
		if !b.plan.Backend.Traits().FetchesSources {
			return hint.With(fmt.Errorf("its chart is in a %s, which only the flux backend can read", ref.Kind),
				"use --backend flux, or publish the tree with `kubepkg push` and name it in a sourceRef of kind OCIArtifact")
		}
		// The backend follows that source by itself, so only the chart's place is known here.
		step.ChartDigest, err = api.DigestJSON([]string{ref.Kind, ref.Namespace, ref.Name, ref.Path, component.Path})
		return err
	}
	fetcher, err := b.fetchers.Fetcher(ctx, source)
	if err != nil {
		return err
	}
	fetched, err := content.Chart(ctx, fetcher, &source.Spec, source.Spec.Variant(change.Target.Variant), component)
	if err != nil {
		return err
	}
	if step.ChartDigest != "" && step.ChartDigest != fetched.Digest {
		change.Warnf("the chart of %s has been published again under the same version, with other content", step.Name())
	}
	step.Chart, step.Fetcher, step.ChartDigest = fetched, fetcher, fetched.Digest
	return nil
}

// knownChartDigest is the digest that the source pins, or that an identical source gave last time, or "".
func knownChartDigest(change *Change, step *Step) string {
	component, source := &step.Spec.Component, &change.Target.Source.Spec
	if pinned := component.Chart; pinned != nil && pinned.Digest != "" {
		if change.Record.PinnedAsAnother(*pinned) {
			// The chart has to be read, to tell whether the digest was forgotten.
			return ""
		}
		return pinned.Digest
	}
	if treeMayMove := component.Chart == nil && !pins(source, component); treeMayMove {
		return ""
	}
	good := change.Record.LastGood()
	recorded := state.ComponentAt(good, step.Spec.Ref)
	if recorded == nil || recorded.Name != component.Name || good.Spec.Snapshot == nil {
		return ""
	}
	if good.Spec.Variant != change.Target.Variant || !api.EqualJSON(&good.Spec.Snapshot.Source, source) {
		return ""
	}
	return recorded.ChartDigest
}

// unchanged reports whether a step has nothing to do.
func (b *builder) unchanged(ctx context.Context, change *Change, step *Step) (bool, error) {
	current := step.Current
	if step.Spec.Component.IsHook() && change.Resumes() && change.Record.Latest().Annotations[api.AnnotationHooksDone] == "true" {
		return true, nil
	}
	if current == nil || current.Status != release.Deployed || current.Package != change.Package || change.RunsWith().Rerender {
		return false, nil
	}
	good := change.Record.LastGood()
	recorded := state.ComponentAt(good, step.Spec.Ref)
	if current.Digest == step.Spec.Digest && recorded == nil && !step.Spec.Component.IsHook() {
		// Nothing has looked after a release that the last good revision lacks, so its record alone proves too little.
		return b.hasAllObjects(ctx, step.Spec.Ref)
	}
	if current.Digest == step.Spec.Digest {
		return true, nil
	}
	if current.Digest != "" {
		if recorded == nil {
			return false, nil
		}
		return b.onlyGainsTypes(ctx, change, step)
	}
	// kubepkg 1.3 wrote no such digest. Its release is right if it is the recorded one and has these values.
	if recorded == nil || recorded.ChartDigest != step.ChartDigest || len(step.Spec.Patches) > 0 || step.Spec.Images != nil {
		return false, nil
	}
	at := good.BackendRevision(recorded.Name)
	if unrecorded := at == 0 && good.Spec.Snapshot == nil; at != current.Revision && !unrecorded {
		return false, nil
	}
	rel, err := b.plan.cluster.Release(ctx, step.Spec.Ref)
	if err != nil || rel == nil {
		return false, err
	}
	return api.EqualJSON(values.Merge(rel.Values), values.Merge(step.Spec.Values)), nil
}

// hasAllObjects reports whether a release still holds each of its objects that is meant to last.
func (b *builder) hasAllObjects(ctx context.Context, ref release.Ref) (bool, error) {
	rel, err := b.plan.cluster.Release(ctx, ref)
	if rel == nil {
		return false, err
	}
	lasting := slices.DeleteFunc(slices.Clone(rel.Objects), func(obj *unstructured.Unstructured) bool {
		return obj.GetName() == "" || object.IsCRD(obj) || health.IsTransient(obj)
	})
	held, err := inventory.Held(ctx, b.store.Cluster, ref, lasting)
	return len(held) == len(object.ByKey(lasting)), err
}
