package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/plan/preflight"
	"github.com/kubepkg/kubepkg/internal/install/plan/rbac"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Turn is what a step writes, now that the steps before it are done.
type Turn struct {
	Rendered *release.Rendered
	// NewCRDs are those that the plan did not foresee and that no package owns. They become the change's.
	NewCRDs []string
}

// AtItsTurn renders a provisional step again, and gives the result the checks that its plan could not. Any
// other step stands as it was planned. The change's fates stay as they are, so what the step gives up
// unforeseen becomes a leftover.
func (p *Plan) AtItsTurn(ctx context.Context, change *Change, step *Step) (Turn, error) {
	if stands, err := p.stands(ctx, step.Rendered); stands || err != nil {
		return Turn{Rendered: step.Rendered}, err
	}
	options := step.renderedWith
	options.Earlier = nil
	rendered, err := p.Backend.Render(ctx, step.Input(), options)
	if err != nil {
		return Turn{}, err
	}
	rendered.Generated = step.Rendered.Generated
	current, err := p.Backend.Get(ctx, step.Spec.Ref, 0)
	if err != nil {
		return Turn{}, err
	}
	if _, err := checkNames(rendered, current); err != nil {
		return Turn{}, err
	}
	err = errors.Join(p.Claims.ClaimLate(step.Spec.Ref, rendered.Objects), p.checkAccessLate(ctx, change, rendered), p.checkUnlisted(ctx, change, rendered, current))
	if err != nil {
		return Turn{}, err
	}
	if err := p.preflightLate(ctx, change, step, rendered, current); err != nil {
		return Turn{}, err
	}
	turn := Turn{Rendered: rendered}
	if !step.Spec.Component.IsHook() {
		turn.NewCRDs, err = p.unownedCRDs(ctx, step.Rendered, rendered)
	}
	return turn, err
}

// stands reports whether nothing that the earlier steps have done can have changed a rendering.
func (p *Plan) stands(ctx context.Context, rendered *release.Rendered) (bool, error) {
	if len(rendered.Awaited)+len(rendered.AwaitedAPIs) == 0 {
		return true, nil
	}
	// An operator that was installed a moment ago may have registered APIs of its own.
	p.cluster.cluster.Invalidate()
	if len(rendered.Awaited) > 0 {
		return false, nil
	}
	apis, err := p.cluster.cluster.APIs(ctx)
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(apis.Kinds(), func(kind schema.GroupVersionKind) bool {
		version := kind.GroupVersion().String()
		return slices.Contains(rendered.AwaitedAPIs, version) || slices.Contains(rendered.AwaitedAPIs, version+"/"+kind.Kind)
	}), nil
}

// checkUnlisted refuses a rendering under which a backend's controller would delete what the plan has not listed.
func (p *Plan) checkUnlisted(ctx context.Context, change *Change, rendered *release.Rendered, current *release.Release) error {
	if !p.Backend.Traits().Delegates || current == nil {
		return nil
	}
	stays := object.ByKey(rendered.Objects)
	held, err := inventory.Held(ctx, p.cluster.cluster, current.Ref, slices.DeleteFunc(current.InEffect(), func(obj *unstructured.Unstructured) bool {
		return stays[object.KeyOf(obj)] != nil || change.Fates.Find(object.KeyOf(obj)) != nil
	}))
	if err != nil || len(held) == 0 {
		return err
	}
	return hint.With(fmt.Errorf("the chart no longer renders %s, which the plan could not foresee, and Flux would delete it", held[0].Key()),
		"apply what the chart asks for first, so that the next plan shows what would be deleted")
}

func (p *Plan) preflightLate(ctx context.Context, change *Change, step *Step, rendered *release.Rendered, current *release.Release) error {
	late := *step
	late.Rendered = rendered
	component := change.toCheck(&late)
	component.Current, component.Fates, component.Options = current, change.Fates, change.RunsWith()
	results, err := preflight.Run(ctx, p.cluster.cluster, preflight.Input{
		Components: []preflight.Component{component},
		Verbatim:   p.Backend.Traits().Delegates,
		Delegated:  func(context.Context) bool { return p.Backend.Traits().Delegates },
		MayTake: func(ctx context.Context, by release.Ref, live *unstructured.Unstructured) error {
			return p.Claims.MayTakeLate(ctx, by, live, p.Backend.Get)
		},
	})
	if err != nil {
		return err
	}
	problems := p.Claims.Advise(results[0].Problems)
	for _, obstacle := range results[0].Replaces {
		listed := func(live *unstructured.Unstructured) bool { return slices.Contains(change.Replaced(), live.GetUID()) }
		if obstacle.InPlace() && !obstacle.MayGo(listed) {
			problems = append(problems, hint.With(errors.New(obstacle.Error()), "apply what the chart asks for first, so that a plan with --replace can list the object"))
		}
	}
	listed := func(claim *unstructured.Unstructured) bool {
		return slices.Contains(uidsOf(change.ScaledAway), claim.GetUID())
	}
	for _, pair := range results[0].Objects {
		if pair.Live != nil && object.RollsPods(pair.Live) {
			_, err := inventory.ScaledAway(ctx, p.cluster.cluster, pair.Live, pair.After, listed)
			if _, refused := errors.AsType[*inventory.ShrinkError](err); refused {
				err = hint.With(err, "keep its replicas, or apply what the chart asks for first, so that a plan with --delete-data can list the claims")
			}
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

func (p *Plan) checkAccessLate(ctx context.Context, change *Change, rendered *release.Rendered) error {
	if !p.strictPermissions {
		return nil
	}
	objects := slices.Concat(rendered.Objects, rendered.Hooks)
	var namespaces []string
	for _, step := range change.AllSteps() {
		namespaces = append(namespaces, step.Spec.Namespace)
	}
	granted, err := rbac.Granted(ctx, p.cluster.cluster, objects)
	if undeclared := rbac.Undeclared(granted, change.Target.Source.Spec.Permissions, namespaces); err == nil && len(undeclared) > 0 {
		return p.undeclaredError(undeclared)
	}
	return err
}

func (p *Plan) unownedCRDs(ctx context.Context, planned, rendered *release.Rendered) ([]string, error) {
	foreseen := object.CRDNames(planned.Objects)
	names := slices.DeleteFunc(object.CRDNames(rendered.Objects), func(name string) bool { return slices.Contains(foreseen, name) })
	if len(names) == 0 {
		return nil, nil
	}
	owners, err := crd.Owners(ctx, p.cluster.cluster)
	if err != nil {
		return nil, fmt.Errorf("find the owners of CRDs: %w", err)
	}
	return slices.DeleteFunc(names, func(name string) bool { return owners[name].Package != "" }), nil
}
