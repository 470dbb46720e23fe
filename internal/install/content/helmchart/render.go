// Package helmchart renders charts with Helm's own engine, and reads the manifests that result.
//
// A content.Input goes in. Out come the release's objects, hooks and CRDs and, for the helm backend
// to store, the release in Helm's form. Rendering reads the cluster (its version, its APIs, and
// whatever a template looks up) and never writes to it. It fetches nothing, not even what a values
// schema refers to. What a plan rendered is what is applied, unless the chart read something in the
// cluster that may have changed since.
package helmchart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/lru"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content"
	contentchart "github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/sandbox"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/kubeversion"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

const (
	notesFile = "NOTES.txt"
	// schemasKept is how many compiled values schemas are cached.
	schemasKept = 64
)

// OperationEvents are all of Helm's events but that of its tests.
var OperationEvents = []helmrelease.HookEvent{
	helmrelease.HookPreInstall, helmrelease.HookPostInstall, helmrelease.HookPreUpgrade, helmrelease.HookPostUpgrade,
	helmrelease.HookPreRollback, helmrelease.HookPostRollback, helmrelease.HookPreDelete, helmrelease.HookPostDelete,
}

// Renderer renders charts for one cluster. It is safe for concurrent use.
type Renderer struct {
	cluster *kube.Cluster
	schemas *lru.Cache
}

var _ content.Renderer = (*Renderer)(nil)

// New returns a Renderer whose templates see the given cluster.
func New(cluster *kube.Cluster) *Renderer {
	return &Renderer{cluster: cluster, schemas: lru.New(schemasKept)}
}

// Rendering is one revision of a release on its way from a chart to objects. It has two stages,
// because a chart's CRDs are applied before its templates run.
type Rendering struct {
	// CRDs are those of the crds/ directories. They are known from the start.
	CRDs []*unstructured.Unstructured
	// Release and Objects are valid after Complete. Release may be shared with a plan, so it must not be changed.
	// Each object shares all but its metadata with other renderings, so copy it before changing anything else.
	Release *helmrelease.Release
	Objects []*unstructured.Unstructured

	input    *content.Input
	options  chartutil.ReleaseOptions
	chart    *chart.Chart
	supplied map[string]any
	// readsAPIs means that the chart may ask which APIs the cluster serves.
	readsAPIs bool
	// asUpgrade is as in content.Options.
	asUpgrade bool
	// review is as in content.Options.
	review bool
	// timeout is as in content.Options.
	timeout time.Duration
	// future is the Kubernetes version that stands in for the cluster's, or nil.
	future *version.Version

	// earlier is as in content.Options.
	earlier func() []*unstructured.Unstructured

	capabilities *chartutil.Capabilities
	// lookups is nil until the templates have run.
	lookups         *lookups
	parsed          *parsed
	templatesFailed bool
	patchesHooks    bool
	relocations     []api.Patch
	unnamed         []release.Unnamed
	warnings        []string
}

// Render shows what a release would consist of. Prepare can take the result up again.
func (renderer *Renderer) Render(ctx context.Context, input *content.Input, options content.Options) (*release.Rendered, error) {
	revision, upgrade := 1, false
	if current := options.Current; current != nil {
		revision, upgrade = current.Revision+1, current.Upgrades()
	}
	r, err := renderer.Prepare(ctx, input, revision, upgrade || options.AsUpgrade, options.Again)
	if err != nil {
		return nil, err
	}
	r.lookups = nil
	r.future, r.asUpgrade, r.earlier, r.review = options.KubeVersion, options.AsUpgrade, options.Earlier, options.Review
	r.timeout = options.Timeout
	rendered := &release.Rendered{CRDs: r.CRDs}
	if rendered.AppliedCRDs, err = renderer.appliedCRDs(ctx, r, !upgrade); err != nil {
		return nil, err
	}
	crds := slices.Concat(options.PlannedCRDs, rendered.AppliedCRDs)
	switch err := renderer.render(ctx, r, crds); {
	case err != nil && r.lookups != nil && r.lookups.forbidden:
		return nil, content.ErrLookupForbidden
	case err != nil:
		return r.postponed(ctx, rendered, err)
	case r.lookups.forbidden:
		r.warnings = append(r.warnings, content.ErrLookupForbidden.Error()+", and is shown as if there were none")
	}
	rendered.Objects, rendered.Notes, rendered.Warnings, rendered.Unnamed, rendered.Work = r.Objects, r.Release.Info.Notes, r.warnings, r.unnamed, r
	rendered.PatchesHooks, rendered.Relocations = r.patchesHooks, r.relocations
	events := []helmrelease.HookEvent{helmrelease.HookPreInstall, helmrelease.HookPostInstall}
	if upgrade {
		events = []helmrelease.HookEvent{helmrelease.HookPreUpgrade, helmrelease.HookPostUpgrade}
	}
	if options.AllHooks {
		events = OperationEvents
	}
	if rendered.HookEvents, err = renderer.HookObjects(ctx, r.Release, slices.Concat(crds, r.Objects), events...); err != nil {
		return nil, err
	}
	rendered.Hooks = append(rendered.Hooks, release.ObjectsOf(rendered.HookEvents)...)
	if r.earlier != nil {
		rendered.Awaited = r.lookups.awaited(slices.Concat(rendered.Objects, rendered.Hooks))
		rendered.AwaitedAPIs = missingAPIs(r.chart, r.capabilities.APIVersions)
	}
	return rendered, nil
}

// postponed returns the failure of a rendering, unless an earlier step of the plan may bring what the templates lack.
func (r *Rendering) postponed(ctx context.Context, rendered *release.Rendered, failure error) (*release.Rendered, error) {
	if r.earlier == nil || r.lookups == nil || ctx.Err() != nil || errors.Is(failure, sandbox.ErrLimit) {
		return nil, failure
	}
	rendered.Awaited = r.lookups.awaited(nil)
	if missing := missingAPIs(r.chart, r.capabilities.APIVersions); len(missing) > 0 {
		// Most charts ask for some API, so it counts only if it is what they fail for.
		supposed := r.capabilities.Copy()
		supposed.APIVersions = slices.Concat(supposed.APIVersions, missing)
		if top, err := r.topValues(r.supplied, supposed); err == nil {
			if _, err := r.execute(ctx, top); err == nil && r.templatesFailed {
				rendered.Awaited = append(rendered.Awaited, missing...)
			}
		}
	}
	if len(rendered.Awaited) == 0 {
		return nil, failure
	}
	rendered.Failure, rendered.Partial = failure, true
	return rendered, nil
}

func releaseOptions(ref release.Ref, revision int, upgrade bool) chartutil.ReleaseOptions {
	return chartutil.ReleaseOptions{Name: ref.Name, Namespace: ref.Namespace, Revision: revision, IsInstall: !upgrade, IsUpgrade: upgrade}
}

// ValidateReleaseName refuses a name that Helm would refuse.
func ValidateReleaseName(name string) error {
	if err := chartutil.ValidateReleaseName(name); err != nil {
		return hint.With(fmt.Errorf("release name %q: %w", name, err), "choose another with the component's releaseName")
	}
	return nil
}

// start works out which subcharts are enabled, and so which CRDs the release brings.
func (renderer *Renderer) start(ctx context.Context, input *content.Input, options chartutil.ReleaseOptions) (*Rendering, error) {
	if input.Chart == nil {
		return nil, hint.With(fmt.Errorf("component %s is in a Flux source, which the helm backend cannot read", input.Component.Name), "use `--backend flux`")
	}
	if err := ValidateReleaseName(input.Name); err != nil {
		return nil, err
	}
	r := &Rendering{input: input, options: options, chart: input.Chart.Helm()}
	r.supplied = contentchart.ForTemplates(input.Values, input.NumberTypes)
	err := checkInstallable(input)
	if err == nil {
		err = chartutil.ProcessDependenciesWithMerge(r.chart, r.supplied)
	}
	if err == nil {
		r.CRDs, err = parseCRDs(r.chart)
	}
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", r.chart.Name(), err)
	}
	r.readsAPIs = readsAPIs(r.chart) || mentionsAPIs(r.supplied)
	return r, renderer.setNamespaces(ctx, input.Ref, r.CRDs, nil)
}

func checkInstallable(input *content.Input) error {
	if input.Chart.IsLibrary() {
		return errors.New("a library chart cannot be installed")
	}
	if name, missing := input.Chart.MissingDependency(); missing {
		return hint.With(fmt.Errorf("its dependency %s is not in charts/", name), "run `helm dependency build` before packing the chart")
	}
	return nil
}

// render runs the templates as if crds were served.
func (renderer *Renderer) render(ctx context.Context, r *Rendering, crds []*unstructured.Unstructured) (err error) {
	if r.capabilities, err = renderer.capabilities(ctx, r, crds); err != nil {
		return err
	}
	if want, have := r.chart.Metadata.KubeVersion, r.capabilities.KubeVersion.Version; want != "" && r.future == nil && !kubeversion.Admits(want, have) {
		return hint.With(fmt.Errorf("chart %s %s needs Kubernetes %s (its kubeVersion), and the cluster runs %s", r.chart.Name(), r.chart.Metadata.Version, want, have),
			"choose another version of the package")
	}
	top, err := r.topValues(r.supplied, r.capabilities)
	if err != nil {
		return err
	}
	values, _ := top["Values"].(chartutil.Values)
	if r.warnings, err = renderer.validate(r.chart, values, ""); err != nil {
		return hint.With(err, "see the chart's values with `kubepkg show %s --values`", cmp.Or(r.input.Argument, r.input.Package))
	}
	r.lookups = &lookups{
		cluster: renderer.cluster, earlier: r.earlier, review: r.review,
		namespace: r.input.Namespace, namespaceMissing: r.lookups != nil && r.lookups.namespaceMissing,
	}
	files, err := r.runTemplates(ctx, top)
	if r.templatesFailed = err != nil; err != nil {
		if strings.Contains(err.Error(), "float64") {
			err = hint.With(err, "a whole number is a float to a template, unless it is given with --set")
		}
		return errors.Join(fmt.Errorf("render chart %s: %w", r.chart.Name(), err), ctx.Err())
	}
	manifests, err := r.input.Chart.Manifests(r.input.Values)
	if err != nil {
		return err
	}
	maps.Copy(files, manifests)
	if r.Release, err = r.assemble(files); err != nil {
		return fmt.Errorf("render chart %s: %w", r.chart.Name(), err)
	}
	if err := renderer.readObjects(ctx, r, crds); err != nil {
		return err
	}
	r.warnings = append(r.warnings, r.parsed.warnings...)
	return nil
}

// topValues is what templates get as their dot.
func (r *Rendering) topValues(supplied map[string]any, capabilities *chartutil.Capabilities) (chartutil.Values, error) {
	top, err := chartutil.ToRenderValuesWithSchemaValidation(r.chart, supplied, r.options, capabilities, true)
	if err != nil {
		return nil, fmt.Errorf("values of chart %s: %w", r.chart.Name(), err)
	}
	values, _ := top["Values"].(chartutil.Values)
	return top, dropNulled(r.chart, supplied, values)
}

// runTemplates tries large numbers that have no type as integers, if the templates fail with floats. The
// first release gave them so, and its Packages do not say which of them came from --set.
func (r *Rendering) runTemplates(ctx context.Context, top chartutil.Values) (map[string]string, error) {
	files, failure := r.execute(ctx, top)
	if failure == nil || errors.Is(failure, sandbox.ErrLimit) {
		return files, failure
	}
	if supplied, differs := contentchart.LargeAsIntegers(r.supplied); differs {
		if top, err := r.topValues(supplied, r.capabilities); err == nil {
			if files, err := r.execute(ctx, top); err == nil {
				return files, nil
			}
		}
	}
	return nil, failure
}

func (r *Rendering) execute(ctx context.Context, top chartutil.Values) (map[string]string, error) {
	return sandbox.Render(ctx, sandbox.Job{Chart: r.chart, Top: top, Timeout: r.timeout, Lookup: func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		return r.lookups.find(ctx, schema.FromAPIVersionAndKind(apiVersion, kind), namespace, name)
	}})
}

// assemble sorts rendered files into the notes, the hooks and the manifest.
func (r *Rendering) assemble(files map[string]string) (*helmrelease.Release, error) {
	notes := files[path.Join(r.chart.Name(), "templates", notesFile)]
	for name := range files {
		if strings.HasSuffix(name, notesFile) {
			delete(files, name)
		}
	}
	if err := r.patch(files); err != nil {
		return nil, err
	}
	if err := r.relocate(files); err != nil {
		return nil, err
	}
	hooks, documents, err := sortManifests(files)
	if err != nil {
		return nil, err
	}
	r.unnamed = unnamedIn(documents)
	var manifest strings.Builder
	for _, document := range documents {
		fmt.Fprintf(&manifest, "---\n%s%s\n%s\n", sourceComment, document.Name, document.Content)
	}
	return &helmrelease.Release{
		Name: r.options.Name, Namespace: r.options.Namespace, Version: r.options.Revision,
		Chart: r.chart, Config: r.supplied, Manifest: manifest.String(), Hooks: hooks, Info: &helmrelease.Info{Notes: notes},
	}, nil
}
