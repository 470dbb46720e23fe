package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/helmchart"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/kubeversion"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// upgradesTried bounds the versions of one package that are fetched in search of a mend.
const upgradesTried = 12

// Breakage is something installed that a later Kubernetes would break.
type Breakage struct {
	Package   string `json:"package"`
	Version   string `json:"version"`
	Component string `json:"component"`
	kubeversion.Breakage
	// MendedBy is a version on offer that does not have it, and Command takes that version.
	MendedBy string `json:"mendedBy,omitempty"`
	Command  string `json:"command,omitempty"`
}

// Sources offer the versions that a forecast tries.
type Sources interface {
	// Over gives the catalog for a cluster, whose own charts are part of that.
	Over(*state.State) intent.Catalog
	plan.Fetchers
}

// Forecast lists what a Kubernetes version would break. Its warnings say what it could not know.
func Forecast(ctx context.Context, from *store.Store, offered Sources, target *version.Version) (broken []Breakage, warnings []string, err error) {
	observed, err := observe.State(ctx, from)
	if err != nil {
		return nil, nil, err
	}
	releases, err := observe.Backend(from, observed.Settings)
	if err != nil {
		return nil, nil, err
	}
	if target.Minor() > api.KubernetesMinor {
		warnings = append(warnings, fmt.Sprintf("this kubepkg knows only the removals that were announced by Kubernetes 1.%d", api.KubernetesMinor))
	}
	// Whichever backend installs a chart, only rendering it here shows its objects.
	renderer := helmchart.New(from.Cluster)
	for _, record := range observed.Installed() {
		if err := record.CheckRead(); err != nil {
			warnings = append(warnings, fmt.Sprintf("%s is not checked: %v", record.Name, err))
		}
	}
	records := slices.DeleteFunc(observed.Installed(), func(record *state.Record) bool { return len(record.Unread) > 0 })
	forecasts, catalog := make([]forecast, len(records)), offered.Over(observed)
	err = kube.Each(records, func(i int, record *state.Record) error {
		forecasts[i] = forecast{sources: offered, catalog: catalog, renderer: renderer, target: target, record: record, releases: map[string]*release.Release{}}
		return forecasts[i].examine(ctx, releases)
	})
	if err != nil {
		return nil, nil, err
	}
	for _, f := range forecasts {
		if len(f.broken) == 0 {
			continue
		}
		if err := f.findMends(ctx); err != nil {
			warnings = append(warnings, observe.Redactor(ctx, from, observed.Settings, f.record).Text(fmt.Sprintf("%s: not every upgrade could be tried: %v", f.record.Name, err)))
		}
		broken = append(broken, f.broken...)
	}
	return broken, warnings, context.Cause(ctx)
}

// forecast is what a Kubernetes version would break of one package.
type forecast struct {
	sources  plan.Fetchers
	catalog  intent.Catalog
	renderer content.Renderer
	target   *version.Version
	record   *state.Record
	// releases are by component.
	releases map[string]*release.Release
	broken   []Breakage
}

func (f *forecast) examine(ctx context.Context, releases backend.Backend) error {
	latest := f.record.Latest()
	if latest == nil {
		return nil
	}
	for _, component := range latest.Spec.Components {
		rel, err := releases.Get(ctx, state.RefOf(component), 0)
		if err != nil {
			return err
		}
		if rel == nil {
			continue
		}
		for _, b := range kubeversion.Check(f.target, rel.ChartName+" "+rel.ChartVersion, rel.KubeVersion, rel.Objects) {
			f.broken = append(f.broken, Breakage{Package: f.record.Name, Version: latest.Spec.Version, Component: component.Name, Breakage: b})
		}
		// Only what a later rendering needs is kept.
		f.releases[component.Name] = &release.Release{Summary: rel.Summary, Values: rel.Values}
	}
	return nil
}

// findMends prefers the nearest version that breaks nothing to a nearer one that mends only a part.
func (f *forecast) findMends(ctx context.Context) (failure error) {
	candidates, err := f.upgrades(ctx)
	if err != nil {
		return err
	}
	for _, candidate := range candidates {
		left, err := f.try(ctx, candidate)
		if err != nil {
			failure = fmt.Errorf("version %s: %w", candidate.Version, err)
			continue
		}
		for i, b := range f.broken {
			stays := slices.ContainsFunc(left, func(other Breakage) bool {
				return other.Object == b.Object && (b.Object != "" || other.Component == b.Component)
			})
			if len(left) == 0 || b.MendedBy == "" && !stays {
				f.broken[i].MendedBy, f.broken[i].Command = candidate.Version, fmt.Sprintf("kubepkg install %s@%s", b.Package, candidate.Version)
			}
		}
		if len(left) == 0 {
			return nil
		}
	}
	return failure
}

// upgrades lists the newest patch of each later minor version, nearest first, and always the newest of all.
func (f *forecast) upgrades(ctx context.Context) ([]resolve.Candidate, error) {
	source := f.record.Running()
	if source.HandWritten() {
		return nil, nil
	}
	offer, err := f.catalog.Versions(ctx, f.record.Name, f.record.Package.Spec.Repository)
	if err != nil {
		return nil, err
	}
	runs := intent.VersionOf(source)
	later := slices.DeleteFunc(slices.Clone(offer.Candidates), func(c resolve.Candidate) bool {
		return resolve.Compare(c, runs) <= 0 || !resolve.Admits("*", c.Version) || c.Withdrawn != ""
	})
	minor := func(c resolve.Candidate) string {
		return strings.TrimRight(strings.SplitN(c.Version, "+", 2)[0], "0123456789")
	}
	later = slices.CompactFunc(later, func(a, b resolve.Candidate) bool { return minor(a) == minor(b) })
	slices.Reverse(later)
	if len(later) > upgradesTried {
		later = slices.Delete(later, upgradesTried-1, len(later)-1)
	}
	return later, nil
}

// try renders a version with today's values, and returns what the target would break of it.
func (f *forecast) try(ctx context.Context, candidate resolve.Candidate) ([]Breakage, error) {
	source, err := f.catalog.Source(ctx, candidate)
	if err != nil {
		return nil, err
	}
	variant := source.Spec.Variant(f.record.RunningVariant())
	if variant == nil {
		return nil, fmt.Errorf("it has no variant %s", f.record.RunningVariant())
	}
	var left []Breakage
	for _, spec := range release.SpecsOf(f.record.Name, &source.Spec, &f.record.Package.Spec, variant) {
		broken, err := f.tryComponent(ctx, source, variant, &content.Input{Spec: spec})
		if err != nil {
			return nil, err
		}
		for _, b := range broken {
			left = append(left, Breakage{Component: spec.Component.Name, Breakage: b})
		}
	}
	return left, nil
}

func (f *forecast) tryComponent(ctx context.Context, source *api.PackageSource, variant *api.Variant, input *content.Input) ([]kubeversion.Breakage, error) {
	fetcher, err := f.sources.Fetcher(ctx, source)
	if err != nil {
		return nil, err
	}
	if input.Chart, err = content.Chart(ctx, fetcher, &source.Spec, variant, &input.Component); err != nil {
		return nil, err
	}
	options := content.Options{KubeVersion: f.target}
	if current := f.releases[input.Component.Name]; current != nil {
		input.Values, options.Current = current.Values, &current.Summary
	}
	rendered, err := f.renderer.Render(ctx, input, options)
	if err != nil {
		return nil, err
	}
	return kubeversion.Check(f.target, input.Chart.Name(), input.Chart.KubeVersion(), slices.Concat(rendered.CRDs, rendered.Objects, rendered.Hooks)), nil
}
