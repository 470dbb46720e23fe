package plan

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// numberTypesOf gives the types that reach a step's templates. None does under a backend that delegates,
// since its controller gets the values as JSON, which has one type for all numbers.
func (p *Plan) numberTypesOf(step *Step) map[string]api.NumberType {
	if p.Backend.Traits().Delegates {
		return nil
	}
	return values.TypesInEffect(step.Spec.Values, step.override.NumberTypes)
}

func (b *builder) warnOfLostTypes(ctx context.Context, change *Change, step *Step) {
	integers := values.TypesInEffect(step.Spec.Values, step.override.NumberTypes)
	if b.plan.Backend.Traits().Delegates && len(integers) > 0 && step.Chart != nil {
		if alike, err := b.rendersAlike(ctx, step, integers); err == nil && !alike {
			change.Warnf("Flux gives every number to the chart of %s as a float, and that chart renders an integer from --set differently", step.Name())
		}
	}
}

// onlyGainsTypes reports whether a step's release differs from its target only in that its numbers had no
// types, and those make no difference to its chart. So repeating a --set of the first release, which kept
// no types, upgrades nothing.
func (b *builder) onlyGainsTypes(ctx context.Context, change *Change, step *Step) (bool, error) {
	if len(step.Spec.NumberTypes) == 0 {
		return false, nil
	}
	untyped := *step
	untyped.Spec.NumberTypes = nil
	digest, err := b.plan.digest(&untyped, step.Current.Digest)
	if err != nil || digest != step.Current.Digest {
		return false, err
	}
	if good := change.Record.LastGood(); good != nil && good.Spec.Snapshot != nil && good.BackendRevision(step.Name()) == step.Current.Revision {
		variant := change.Target.Source.Spec.Variant(change.Target.Variant)
		then := good.Spec.Snapshot.Package.Override(variant, variant.Component(step.Name()))
		if settled := maps.Equal(then.NumberTypes, step.override.NumberTypes); settled {
			return true, nil
		}
	}
	if err := b.fetch(ctx, change, step); err != nil {
		return false, err
	}
	// A failure is reported when the step is rendered for its plan.
	alike, _ := b.rendersAlike(ctx, step, step.Spec.NumberTypes)
	return alike, nil
}

// rendersAlike reports whether a step's chart gives the same with some types as with none, apart from
// the fields that it fills at random.
func (b *builder) rendersAlike(ctx context.Context, step *Step, with map[string]api.NumberType) (bool, error) {
	var renderings [][]*unstructured.Unstructured
	for _, types := range []map[string]api.NumberType{nil, nil, with} {
		input := step.Input()
		input.NumberTypes = types
		rendered, err := b.plan.Backend.Render(ctx, input, content.Options{Current: step.Current})
		if err != nil {
			return false, err
		}
		renderings = append(renderings, slices.DeleteFunc(slices.Concat(rendered.Objects, rendered.Hooks), release.Describes))
	}
	random := content.Differences(renderings[0], renderings[1])
	isSteady := func(difference string) bool {
		_, isRandom := slices.BinarySearch(random, difference)
		return !isRandom
	}
	return !slices.ContainsFunc(content.Differences(renderings[0], renderings[2]), isSteady), nil
}
