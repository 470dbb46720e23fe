// Package adopt turns Helm releases that another tool installed into a request.
//
// A want and the names of its releases go in. A want comes out that takes the version whose charts
// already run, and that gives the Package the releases' names and values. Pods then restart only if the
// packaged chart renders them differently. Values that may be secret never go into the Package. Nothing is written.
package adopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Releases reads a revision of a Helm release, or its newest if revision is 0. It returns nil if there is none.
// It also renders what a release would consist of.
type Releases interface {
	content.Renderer
	Get(ctx context.Context, ref release.Ref, revision int) (*release.Release, error)
}

// Outliner is a catalog that has to fetch a chart to give its source, and can say without that which charts a source has.
type Outliner interface {
	Outline(ctx context.Context, candidate resolve.Candidate) (*api.PackageSource, error)
}

// Reader is what an adoption reads.
type Reader struct {
	Releases Releases
	Core     corev1client.CoreV1Interface
	// Fetcher reaches the charts of a source.
	Fetcher func(context.Context, *api.PackageSource) (*artifact.Client, error)
	// PlatformSecret is the cluster's Secret of values, or "".
	PlatformSecret string
}

// Want makes a want an adoption. named says, by component, which release is taken over. Any other
// component takes over the release that has its own name and namespace, if there is one.
func Want(ctx context.Context, in intent.Input, from Reader, want intent.Want, named map[string]release.Ref) (intent.Want, error) {
	record := in.State.Record(want.Name)
	a := &adoption{Reader: from, record: record, named: named, namespace: want.Namespace, read: map[release.Ref]*running{}}
	want.TakeOver = a.takeOver
	if handWritten := record.Source != nil && record.Source.HandWritten(); handWritten || record.Latest() != nil {
		return want, nil
	}
	var err error
	want.Exact, err = a.runningVersion(ctx, in.Catalog, want)
	return want, err
}

type adoption struct {
	Reader
	record *state.Record
	named  map[string]release.Ref
	// namespace, if set, stands in for those of the components.
	namespace string
	// read holds each release that was looked for, and nil for one that does not exist.
	read map[release.Ref]*running
}

// running is the revision of a release that runs: the last that succeeded, or else the newest.
type running struct {
	*release.Release
	newest release.Summary
}

// Running reads the revision of a release that runs, or returns nil if there is none.
func (a Reader) Running(ctx context.Context, ref release.Ref) (*release.Release, error) {
	rel, err := a.readRunning(ctx, ref)
	if rel == nil || err != nil || rel.newest.Status == release.Uninstalled {
		return nil, err
	}
	return rel.Release, nil
}

func (a Reader) readRunning(ctx context.Context, ref release.Ref) (*running, error) {
	newest, err := a.Releases.Get(ctx, ref, 0)
	if newest == nil || err != nil {
		return nil, err
	}
	if newest.LastGood == 0 || newest.LastGood == newest.Revision {
		return &running{newest, newest.Summary}, nil
	}
	good, err := a.Releases.Get(ctx, ref, newest.LastGood)
	return &running{cmp.Or(good, newest), newest.Summary}, err
}

// releaseOf reads the release that a component would take over, or returns nil.
func (a *adoption) releaseOf(ctx context.Context, component *api.Component) (*running, error) {
	ref, named := a.named[component.Name]
	if !named {
		ref = release.Ref{Namespace: cmp.Or(a.namespace, component.Install.Namespace), Name: component.ReleaseName()}
	}
	rel, known := a.read[ref]
	if !known {
		var err error
		if rel, err = a.readRunning(ctx, ref); err != nil {
			return nil, err
		}
		a.read[ref] = rel
	}
	if rel == nil && named {
		return nil, hint.With(fmt.Errorf("there is no Helm release %s", ref), "`helm list --all-namespaces` lists the releases")
	}
	isOwn := slices.ContainsFunc(a.record.Releases, func(own release.Summary) bool { return own.Ref == ref })
	if rel == nil || isOwn || rel.newest.Status == release.Uninstalled {
		return nil, nil
	}
	return rel, nil
}

// runningVersion finds the newest version on offer whose charts the releases have, or returns nil.
func (a *adoption) runningVersion(ctx context.Context, catalog intent.Catalog, want intent.Want) (*resolve.Exact, error) {
	offer, err := catalog.Versions(ctx, want.Name, want.Repository)
	if err != nil {
		return nil, err
	}
	describe := catalog.Source
	if outliner, is := catalog.(Outliner); is {
		describe = outliner.Outline
	}
	constraint := want.Constraint
	if declared := a.record.Package; constraint == "" && declared != nil && !declared.IsDependency() {
		// The solver keeps to the pin of a Package that has not run yet.
		constraint = declared.Spec.Version
	}
	for _, offered := range offer.Candidates {
		if !resolve.Admits(constraint, offered.Version) {
			continue
		}
		source, err := describe(ctx, offered)
		if err != nil {
			return nil, err
		}
		runs, err := a.runs(ctx, source.Spec.Variant(want.Variant))
		if err != nil {
			return nil, err
		}
		if runs {
			return &resolve.Exact{Version: offered.Version, Build: offered.Build, Adopted: true}, nil
		}
	}
	return nil, nil
}

// runs reports whether the variant has the named components and a release to take over, and each such release has the variant's chart version.
func (a *adoption) runs(ctx context.Context, variant *api.Variant) (bool, error) {
	components, found := release.WithoutHooks(variant), false
	for name := range a.named {
		if !slices.ContainsFunc(components, func(c *api.Component) bool { return c.Name == name }) {
			return false, nil
		}
	}
	for _, component := range components {
		rel, err := a.releaseOf(ctx, component)
		if err != nil {
			return false, err
		}
		if rel == nil || component.Chart == nil {
			continue
		}
		if !sameChartVersion(component.Chart.Version, rel.ChartVersion) {
			return false, nil
		}
		found = true
	}
	return found, nil
}

// sameChartVersion also takes upstream's 1.2.3 for the 1.2.3-1 of a chart that `kubepkg build` made from it.
func sameChartVersion(packaged, released string) bool {
	build, ok := strings.CutPrefix(strings.TrimPrefix(packaged, "v"), strings.TrimPrefix(released, "v"))
	return ok && (build == "" || build[0] == '-' && strings.Trim(build[1:], "0123456789") == "")
}

// takeOver points a Package at the releases that it adopts, and gives it their values.
func (a *adoption) takeOver(ctx context.Context, target *intent.Target) (warnings []string, err error) {
	spec, variant := &target.Package.Spec, target.Source.Spec.Variant(target.Variant)
	var names []string
	for _, component := range release.WithoutHooks(variant) {
		names = append(names, component.Name)
		rel, err := a.releaseOf(ctx, component)
		if err != nil {
			return nil, err
		}
		if rel == nil {
			continue
		}
		if rel.Revision != rel.newest.Revision {
			warnings = append(warnings, fmt.Sprintf("revision %d of the release %s is %s, so the chart version and the values are those of revision %d",
				rel.newest.Revision, rel.Ref, rel.newest.Status, rel.Revision))
		}
		key := spec.OverrideKey(variant, component)
		override, err := a.overrideFor(ctx, target, component, rel.Release, spec.Components[key])
		if err != nil {
			return nil, err
		}
		if api.EqualJSON(override, api.ComponentOverride{}) {
			continue
		}
		if spec.Components == nil {
			spec.Components = map[string]api.ComponentOverride{}
		}
		spec.Components[key] = override
	}
	for _, name := range slices.Sorted(maps.Keys(a.named)) {
		if !slices.Contains(names, name) {
			return nil, hint.With(fmt.Errorf("%s has no component %s", a.record.Name, name), "%s",
				cmp.Or(hint.DidYouMean(name, names), "its components are "+strings.Join(names, ", ")))
		}
	}
	return warnings, nil
}
