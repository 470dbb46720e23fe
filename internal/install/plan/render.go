package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// renderAll renders along the graph, since a chart sees the CRDs and the objects of what is installed before it.
func (b *builder) renderAll(ctx context.Context) {
	started := map[string]*Draft{}
	var group sync.WaitGroup
	for _, change := range b.plan.Changes {
		own, awaited := &Draft{change: change, done: make(chan struct{})}, draftsOf(change.After, started)
		started[change.Package] = own
		group.Go(func() {
			defer close(own.done)
			b.renderAfter(ctx, change, awaited)
		})
	}
	group.Wait()
}

func draftsOf(names []string, drafts map[string]*Draft) (found []*Draft) {
	for _, name := range names {
		if draft := drafts[name]; draft != nil {
			found = append(found, draft)
		}
	}
	return found
}

// renderAfter renders a change once the drafts that it comes after are done.
func (b *builder) renderAfter(ctx context.Context, change *Change, awaited []*Draft) {
	var crds []*unstructured.Unstructured
	follow := func(earlier *Change) {
		crds, change.follows = append(crds, earlier.servedCRDs...), union(change.follows, earlier.writingSteps())
	}
	for _, name := range change.After {
		if other := b.changeInFlight(name); other != nil {
			follow(other)
		}
	}
	for _, earlier := range awaited {
		select {
		case <-earlier.done:
			follow(earlier.change)
		case <-ctx.Done():
			change.fail(context.Cause(ctx))
			return
		}
	}
	change.servedCRDs = crd.Distinct(crds)
	if len(change.Problems) == 0 {
		b.inSlot(func() { b.render(ctx, change) })
	}
}

// writingSteps are those that have been rendered, of the change and of all that it waits for.
func (c *Change) writingSteps() []*Step {
	return union(c.follows, slices.DeleteFunc(c.AllSteps(), func(step *Step) bool { return step.writes == nil }))
}

// union keeps the steps in their order, and each once.
func union(lists ...[]*Step) []*Step {
	seen := map[*Step]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(step *Step) bool {
		repeated := seen[step]
		seen[step] = true
		return repeated
	})
}

func (b *builder) render(ctx context.Context, change *Change) {
	// through has, for each component, the steps that write up to it and with it.
	through := map[string][]*Step{}
	for _, step := range change.AllSteps() {
		earlier, after := change.follows, slices.Clone(step.Spec.Component.Install.DependsOn)
		for _, hook := range change.Hooks {
			if !step.Spec.Component.IsHook() {
				after = append(after, hook.Name())
			}
		}
		for _, name := range after {
			earlier = union(earlier, through[name])
		}
		if through[step.Name()] = earlier; step.Unchanged {
			continue
		}
		if err := b.renderStep(ctx, change, step, earlier); err != nil {
			change.fail(change.InComponent(step.Name(), err))
			continue
		}
		rendered := step.Rendered
		step.writes = slices.Concat([]*unstructured.Unstructured{namespaceOf(step)}, rendered.AppliedCRDs, rendered.Objects)
		through[step.Name()] = union(earlier, []*Step{step})
		change.servedCRDs = slices.Concat(object.CRDs(rendered.AppliedCRDs, rendered.Objects), change.servedCRDs)
		change.warn(rendered.Warnings)
		if b.store != nil {
			warnIfProvisional(change, step)
		}
	}
}

func namespaceOf(step *Step) *unstructured.Unstructured {
	return object.Named(corev1.SchemeGroupVersion.WithKind("Namespace"), "", step.Spec.Namespace)
}

func warnIfProvisional(change *Change, step *Step) {
	label, awaited := change.Label(step.Name()), strings.Join(step.Rendered.Awaited, ", ")
	switch failure := step.Rendered.Failure; {
	case failure != nil:
		change.Warnf("%s asks for %s, which an earlier step may make, so it is rendered and checked when it is applied; for now it fails: %v", label, awaited, failure)
	case awaited != "":
		change.Warnf("%s asks for %s, which an earlier step may make or change, so it is rendered and checked again when it is applied", label, awaited)
	}
}

func (b *builder) renderStep(ctx context.Context, change *Change, step *Step, earlier []*Step) error {
	// The State lists only our own releases, and another tool may have one of this name.
	current, unread := b.plan.cluster.Release(ctx, step.Spec.Ref)
	if step.Current == nil && unread != nil {
		return unread
	}
	if step.Current == nil && current != nil {
		step.Current = &current.Summary
	}
	step.renderedWith = b.rendering
	step.renderedWith.Timeout = cmp.Or(b.rendering.Timeout, change.Target.Package.Spec.Timeout())
	step.renderedWith.Current, step.renderedWith.PlannedCRDs = step.Current, change.servedCRDs
	if len(earlier) > 0 {
		step.renderedWith.Earlier = sync.OnceValue(func() (objects []*unstructured.Unstructured) {
			for _, other := range earlier {
				objects = append(objects, other.writes...)
			}
			return objects
		})
	}
	// A mistyped key may be why the chart fails.
	warnOfUnknownKeys(change, step, current)
	rendered, err := b.plan.Backend.Render(ctx, step.Input(), step.renderedWith)
	if err != nil {
		return err
	}
	if change.Source().OwnChart() != nil && rendered.Failure == nil && len(rendered.Objects)+len(rendered.HookEvents)+len(rendered.CRDs) == 0 {
		change.Warnf("its chart renders no objects; check that its templates are in templates/, and that its values enable them")
	}
	warnings, err := checkNames(rendered, current)
	if change.warn(warnings); err == nil {
		step.Rendered = rendered
	}
	return err
}
