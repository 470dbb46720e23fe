package plan

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan/diff"
	"github.com/kubepkg/kubepkg/internal/install/plan/preflight"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Diffs gives the diff of each of the plan's changes, in their order.
func (p *Plan) Diffs(ctx context.Context) ([][]diff.Object, error) {
	diffs := make([][]diff.Object, len(p.Changes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, change := range p.Changes {
		group.Go(func() (err error) {
			diffs[i], err = p.diffOf(ctx, change)
			return err
		})
	}
	return diffs, group.Wait()
}

// diffOf lists the objects that a change creates, alters or deletes, against the live cluster.
func (p *Plan) diffOf(ctx context.Context, change *Change) ([]diff.Object, error) {
	if change.Hidden {
		return change.diffOfPackage()
	}
	wasSensitive := p.State.Settings.ValuesSecret != "" || change.Record.UsesSecrets()
	var all []diff.Object
	// A CRD has no release. An object that the caller may not read has no content to show.
	deleted := change.Fates.With(prune.Delete).Where(func(entry prune.Entry) bool { return !object.IsCRD(entry.Live) && entry.Live.GetUID() != "" })
	add := func(ref release.Ref, input diff.Input) (err error) {
		input.Objects, input.Redactor = slices.Clone(change.objects[ref]), p.Redactor
		for _, entry := range deleted.From(ref) {
			input.Objects = append(input.Objects, preflight.Object{Live: entry.Live})
		}
		deleted = deleted.Where(func(entry prune.Entry) bool { return entry.From != ref })
		input.Sensitive = input.Sensitive || wasSensitive
		if input.Current, err = p.cluster.Release(ctx, ref); err != nil {
			return err
		}
		objects, err := diff.Of(input)
		all = append(all, objects...)
		return p.Redactor.Error(err)
	}
	for _, step := range change.AllSteps() {
		if step.Rendered == nil {
			continue
		}
		// A second rendering shows which fields the chart fills at random.
		options := step.renderedWith
		options.Again = step.Rendered
		again, err := p.Backend.Render(ctx, step.Input(), options)
		if err != nil {
			return nil, p.Redactor.Error(err)
		}
		if err := add(step.Spec.Ref, diff.Input{Rendered: step.Rendered, Again: again, Values: step.Spec.Values, Sensitive: step.Spec.Sensitive}); err != nil {
			return nil, err
		}
	}
	for _, drop := range change.Drops {
		if err := add(drop.Ref, diff.Input{}); err != nil {
			return nil, err
		}
	}
	for len(deleted) > 0 {
		if err := add(deleted[0].From, diff.Input{}); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// diffOfPackage compares the Package's spec, which holds no secret.
func (c *Change) diffOfPackage() (_ []diff.Object, err error) {
	var pair [2]*unstructured.Unstructured
	for i, pkg := range []*api.Package{c.Record.Package, cmp.Or(c.Target, &intent.Target{}).Package} {
		if pkg != nil && err == nil {
			pair[i] = object.Named(schema.GroupVersionKind{Kind: "Package"}, "", pkg.Name)
			pair[i].Object["spec"], err = k8sruntime.DefaultUnstructuredConverter.ToUnstructured(&pkg.Spec)
		}
	}
	if err != nil {
		return nil, err
	}
	return diff.Of(diff.Input{Objects: []preflight.Object{{Live: pair[0], After: pair[1]}}})
}
