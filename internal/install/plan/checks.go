package plan

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan/preflight"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

// checked is a release that the preflight tries, with its place in the plan.
type checked struct {
	preflight.Component
	change *Change
	name   string
	// step is nil for a release that is dropped.
	step *Step
}

// preflight tries the plan's writes on the server, without making them. The facts may be nil.
func (b *builder) preflight(ctx context.Context, facts *preflight.ClusterFacts) error {
	all := b.toCheck()
	components := make([]preflight.Component, len(all))
	// A release that cannot be read is a problem of its own package alone, so the operator can serve the others.
	unread := make([]error, len(all))
	_ = kube.Each(all, func(i int, entry checked) error {
		components[i] = entry.Component
		components[i].Fates, components[i].Options = entry.change.Fates, entry.change.RunsWith()
		components[i].Current, unread[i] = b.plan.cluster.Release(ctx, entry.Ref)
		return nil
	})
	results, err := preflight.Run(ctx, b.store.Cluster, preflight.Input{
		Components: components, MayTake: b.plan.Claims.MayTake, Delegated: b.delegated, Group: b.store.Group, Facts: facts,
		Verbatim: b.plan.Backend.Traits().Delegates, Review: b.review != nil,
	})
	if err != nil {
		return err
	}
	for i, result := range results {
		entry, change := all[i], all[i].change
		change.objects[entry.Ref] = result.Objects
		change.Replaces, change.Doubts = append(change.Replaces, result.Replaces...), append(change.Doubts, result.Doubts...)
		if entry.step != nil {
			entry.step.NewNamespace = result.NewNamespace
		}
		if unread[i] != nil {
			// Deciding what goes has read the release too, and may have reported this.
			change.Problems = slices.DeleteFunc(change.Problems, func(known error) bool { return errors.Is(known, unread[i]) })
			result.Problems = []error{unread[i]}
		}
		for _, problem := range result.Problems {
			if entry.step.mayMendItself(problem) {
				change.Warnf("%v; an earlier step of the plan must change that", change.InComponent(entry.name, problem))
			} else {
				change.fail(change.InComponent(entry.name, problem))
			}
		}
		change.warn(result.Warnings)
		for _, what := range result.Unchecked {
			b.review.note(what, change.Package)
		}
	}
	for _, change := range b.plan.Changes {
		change.Problems = b.plan.Claims.Advise(change.Problems)
	}
	return nil
}

// toCheck lists the releases that are written or dropped. It notes which of them come after another
// write, since that write may bring an API or a namespace that is missing now.
func (b *builder) toCheck() []checked {
	var all []checked
	// writes is true for a package that writes something, or waits for one that does.
	writes := map[string]bool{}
	for _, change := range b.plan.Changes {
		follows := slices.ContainsFunc(change.After, func(name string) bool { return writes[name] || b.changeInFlight(name) != nil })
		writes[change.Package] = follows || len(change.Drops) > 0
		componentWrites := map[string]bool{}
		for _, step := range change.AllSteps() {
			install, hook := step.Spec.Component.Install, step.Spec.Component.IsHook()
			stepFollows := follows || slices.ContainsFunc(install.DependsOn, func(name string) bool { return componentWrites[name] })
			componentWrites[step.Name()] = stepFollows || !step.Unchanged
			if step.Rendered == nil {
				continue
			}
			writes[change.Package] = true
			follows = follows || hook
			component := change.toCheck(step)
			component.Follows = stepFollows
			all = append(all, checked{Component: component, change: change, name: step.Name(), step: step})
		}
		marked := change.marked(b.store.Group)
		for _, drop := range change.uninstalled() {
			if b.plan.State.Releases[drop.Ref].Status != release.Uninstalled {
				all = append(all, checked{Component: preflight.Component{Ref: drop.Ref, Marked: marked}, change: change, name: drop.Component})
				marked = nil
			}
		}
	}
	return all
}

// marked lists the objects that a removal leaves in place, and that do not say so yet.
func (c *Change) marked(group string) []*unstructured.Unstructured {
	if c.Op != intent.Remove {
		return nil
	}
	return c.Fates.With(prune.Leave).Where(func(entry prune.Entry) bool { return !release.IsKeptFor(entry.Live, group, c.Package) }).Objects()
}

func (c *Change) toCheck(step *Step) preflight.Component {
	component := &step.Spec.Component
	return preflight.Component{
		Ref: step.Spec.Ref, Rendered: step.Rendered, UpgradeCRDs: component.Install.UpgradeCRDs, Afresh: component.IsHook(),
		HooksFirst: c.runsCodeBefore(step),
	}
}

// mayMendItself reports whether the server finds fault with an object of a chart that has yet to see what it looks up.
func (s *Step) mayMendItself(problem error) bool {
	return s != nil && len(s.Rendered.Awaited) > 0 && (apierrors.IsInvalid(problem) || apierrors.IsBadRequest(problem))
}

// delegated reports whether the backend's controller or an operator would write the charts' objects.
func (b *builder) delegated(ctx context.Context) bool {
	if b.plan.Backend.Traits().Delegates {
		return true
	}
	// If the Lease cannot be read, assume that we write the objects, and check our own rights.
	holder, _ := lease.Current(ctx, b.store.Cluster, lease.ApplyName(b.store.Group))
	return holder != nil && holder.Kind == lease.Operator
}
