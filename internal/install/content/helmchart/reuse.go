package helmchart

import (
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Prepare begins the rendering of a revision. It takes up planned,
// which may be nil, if Render made that from the same chart and values for the same revision.
func (renderer *Renderer) Prepare(ctx context.Context, input *content.Input, revision int, upgrade bool, planned *release.Rendered) (*Rendering, error) {
	r := renderingOf(planned)
	options := releaseOptions(input.Ref, revision, upgrade || r != nil && r.asUpgrade)
	if r == nil || r.options != options || r.input.Chart != input.Chart || !reflect.DeepEqual(r.supplied, chart.ForTemplates(input.Values, input.NumberTypes)) {
		return renderer.start(ctx, input, options)
	}
	again := *r
	again.earlier = nil
	return &again, nil
}

// Complete runs the templates against the cluster as it is now. A plan's result stands if it used
// no lookup and saw the same APIs, so that values made at random stay those of the plan.
func (renderer *Renderer) Complete(ctx context.Context, r *Rendering) error {
	if r.readsAPIs {
		// An operator that was installed a moment ago may have registered APIs of its own.
		renderer.cluster.Invalidate()
	}
	if r.Release == nil || r.lookups.used {
		return renderer.render(ctx, r, nil)
	}
	now, err := renderer.capabilities(ctx, r, nil)
	if err != nil {
		return err
	}
	if !slices.Equal(now.APIVersions, r.capabilities.APIVersions) {
		return renderer.render(ctx, r, nil)
	}
	return renderer.readObjects(ctx, r, nil)
}

// parsed is a manifest with the objects that were read from it.
type parsed struct {
	manifest string
	objects  []*unstructured.Unstructured
	warnings []string
}

// readObjects parses the manifest only if it differs from the last rendering's, since that takes far longer than the templates.
func (renderer *Renderer) readObjects(ctx context.Context, r *Rendering, crds []*unstructured.Unstructured) error {
	if r.parsed == nil || r.parsed.manifest != r.Release.Manifest {
		objects, warnings, err := renderer.objects(ctx, r.Release, crds)
		if err != nil {
			return err
		}
		r.parsed = &parsed{r.Release.Manifest, objects, warnings}
	}
	r.Objects = make([]*unstructured.Unstructured, len(r.parsed.objects))
	for i, obj := range r.parsed.objects {
		r.Objects[i] = object.WithOwnMetadata(obj)
	}
	// An earlier rendering had to guess the scope of any kind that was not served yet.
	return renderer.setNamespaces(ctx, r.input.Ref, r.Objects, crds)
}

// PlannedRevision returns the revision that Render made planned for, or 0 if it did not make it.
func PlannedRevision(planned *release.Rendered) int {
	if r := renderingOf(planned); r != nil {
		return r.options.Revision
	}
	return 0
}

func renderingOf(planned *release.Rendered) *Rendering {
	if planned == nil {
		return nil
	}
	r, _ := planned.Work.(*Rendering)
	return r
}
