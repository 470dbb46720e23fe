// Package platform makes ordinary packages of the charts and the manifests that a user already has.
//
// References to charts, and the state of a cluster, go in. Out comes a catalog in which each such chart is a package,
// with a generated PackageSource that pins it by digest and names its origin. From there on it takes the engine's one path.
// No remote chart is fetched without the user's consent to its origin, or a key to verify it with.
package platform

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Named is a chart that a command line names, with what is asked of its package. The Want has a name only if the user gave one.
type Named struct {
	Reference
	Want intent.Want
}

// Options are what a command line says about charts.
type Options struct {
	Named []Named
	// Namespace gives that of a new package whose Want has none.
	Namespace func() string
	// Needs and RollbackSafe, if set, replace what the packages that are asked for have.
	Needs        *[]api.Requirement
	RollbackSafe *bool
	// Digest is what the archive of the one named chart must have, or "".
	Digest string
	Trust  Trust
	// WithoutCharts, if set, is the error for a run in which no own chart has a part.
	WithoutCharts error
}

// Charts is the own charts of one run. It fetches each only once, however often a plan is made. It implements install.Charts.
type Charts struct {
	sources *sources.Set
	options Options

	// state and requireSigned are those of the last Offer.
	state         *state.State
	requireSigned bool

	listings sync.Map // of []string, by api.Chart
	fetched  sync.Map // of pinned, by fetch
	// asking guards agreed, and lets only one question be put at a time.
	asking  sync.Mutex
	agreed  map[string]bool
	learned map[lesson]plan.APIs
}

type lesson struct{ pkg, chartDigest string }

// New makes no request.
func New(set *sources.Set, options Options) *Charts {
	return &Charts{sources: set, options: options, agreed: map[string]bool{}, learned: map[lesson]plan.APIs{}}
}

// Learn notes the APIs of a rendered chart, and reports whether that is news.
func (c *Charts) Learn(target *intent.Target, apis plan.APIs) bool {
	was, version := partsOf(target.Source)
	key := lesson{was.name, version.chart.Digest}
	if noted, known := c.learned[key]; api.EqualJSON(was.apis, apis) || known && api.EqualJSON(noted, apis) {
		return false
	}
	c.learned[key] = apis
	return true
}

// Over returns a catalog in which the installed own charts have all their versions.
func (c *Charts) Over(observed *state.State) intent.Catalog {
	over := c.catalogOf(c.sources, observed, observed.Settings)
	for _, o := range over.own {
		o.moves = true
	}
	return over
}

// Fetcher reaches the charts of any source.
func (c *Charts) Fetcher(ctx context.Context, source *api.PackageSource) (*artifact.Client, error) {
	return c.sources.Fetcher(ctx, source)
}

func (c *Charts) catalogOf(base intent.Catalog, observed *state.State, settings state.Settings) *catalog {
	c.state, c.requireSigned = observed, settings.RequireSigned
	over := &catalog{Catalog: base, charts: c, own: map[string]*own{}}
	for _, record := range observed.Installed() {
		// A Package that names a repository has left its chart.
		if o := c.ownOf(record); o.installed != nil && record.Package.Spec.Repository == "" && !isHandWritten(record) {
			over.own[record.Name] = o
		}
	}
	return over
}

func isHandWritten(record *state.Record) bool {
	return record.Source != nil && record.Source.HandWritten()
}

// ownOf starts from what a package runs. The stored source may have newer annotations than the revision's copy.
func (c *Charts) ownOf(record *state.Record) *own {
	o, source := &own{definition: definition{name: record.Name}, record: record, trust: c.options.Trust}, record.Running()
	if source.OwnChart() != nil {
		if record.Source.OwnChart() != nil && api.EqualJSON(&record.Source.Spec, &source.Spec) {
			source = record.Source
		}
		var runs pinned
		o.definition, runs = partsOf(source)
		if o.installed, o.at, o.chart = &runs, &runs, runs.chart.Name; !runs.chart.IsStored() {
			o.repository = runs.chart.Repository
		}
	}
	return o
}

// Offer lays the own charts over the catalog, and adds the named ones to the request.
func (c *Charts) Offer(ctx context.Context, in intent.Input, request intent.Request) (intent.Input, intent.Request, error) {
	over := c.catalogOf(in.Catalog, in.State, in.State.Settings.With(request.Settings))
	if len(over.own)+len(c.options.Named) == 0 && c.options.WithoutCharts != nil {
		return in, request, c.options.WithoutCharts
	}
	request.Wants = slices.Clone(request.Wants)
	for i := range request.Wants {
		if err := c.askByName(ctx, over, &request.Wants[i]); err != nil {
			return in, request, err
		}
	}
	for _, named := range c.options.Named {
		o, want, err := c.askByReference(ctx, named)
		if err != nil {
			return in, request, err
		}
		over.own[o.name], request.Wants = o, append(request.Wants, want)
	}
	if request.Manifests != nil {
		for _, pkg := range request.Manifests.Packages {
			if o := over.own[pkg.Name]; o != nil && pkg.Spec.Repository != "" {
				delete(over.own, pkg.Name)
			} else if o != nil {
				o.moves = !resolve.Admits(pkg.Spec.Version, o.at.version)
			}
		}
	}
	in.Catalog, in.Upstream = over, c.askUpstream(ctx, over, request)
	return in, request, context.Cause(ctx)
}

// askByName completes a want that has only a package's name.
func (c *Charts) askByName(ctx context.Context, over *catalog, want *intent.Want) (err error) {
	if want.Repository != "" {
		delete(over.own, want.Name)
	}
	o := over.own[want.Name]
	if o == nil {
		if len(c.options.Named) == 0 && (c.options.Needs != nil || c.options.RollbackSafe != nil || c.options.Trust.Keys.any()) {
			return hint.With(fmt.Errorf("--needs, --rollback-safe, --keyring and --cosign-key apply only to charts, and %s was not installed from a chart", want.Name),
				"name a chart, such as REPOSITORY/CHART or ./FOLDER")
		}
		return nil
	}
	// Beside a chart, those flags are for that.
	if len(c.options.Named) == 0 {
		c.reshape(o)
	}
	o.moves = want.Mode != resolve.Keep || want.Constraint != ""
	if c.options.Trust.Keys.any() && len(c.options.Named) == 0 && !o.moves {
		if o.repository == "" {
			return hint.With(fmt.Errorf("%s is local content, whose signature is not stored", o.name), "name its archive again")
		}
		if *o.at, err = c.pin(ctx, o, *o.at); err != nil {
			return err
		}
	}
	want.Redefined = c.sourceOf(o, *o.at)
	return nil
}

// reshape gives a package what the flags say.
func (c *Charts) reshape(o *own) {
	if needs := c.options.Needs; needs != nil {
		o.needs = slices.DeleteFunc(slices.Clone(*needs), func(need api.Requirement) bool { return need.Package == o.name })
	}
	if safe := c.options.RollbackSafe; safe != nil {
		o.rollbackSafe = *safe
	}
	o.plainHTTP = cmp.Or(strings.Join(c.sources.Artifacts().PlainHTTP(), ","), o.plainHTTP)
}

// askUpstream asks the repositories of all charts that an upgrade is about. One that is out of reach keeps only its own package
// from moving, unless that was named.
func (c *Charts) askUpstream(ctx context.Context, over *catalog, request intent.Request) map[string]intent.Upstream {
	isUpgraded := func(name string) bool {
		return slices.ContainsFunc(request.Wants, func(want intent.Want) bool { return want.Name == name && want.Mode != resolve.Keep })
	}
	records := slices.DeleteFunc(c.state.Installed(), func(record *state.Record) bool {
		return request.UpgradeAll == resolve.Keep && !isUpgraded(record.Name)
	})
	found := make([]*intent.Upstream, len(records))
	_ = kube.Each(records, func(i int, record *state.Record) error {
		switch o := over.own[record.Name]; {
		case isHandWritten(record):
			found[i] = c.upstreamOfHandWritten(ctx, record)
		case o != nil && o.repository == "":
			found[i] = &intent.Upstream{Advice: fmt.Sprintf("it came from %s; give its new content to `kubepkg install`", o.at.origin)}
		case o != nil && !isUpgraded(o.name):
			if _, err := c.list(ctx, o); err != nil {
				found[i] = &intent.Upstream{Err: err}
			}
			o.moves = found[i] == nil
		}
		return nil
	})
	upstream := map[string]intent.Upstream{}
	for i, record := range records {
		if found[i] != nil {
			upstream[record.Name] = *found[i]
		}
	}
	return upstream
}

// upstreamOfHandWritten only reports, since the source is its author's, and most often comes from their Git repository.
func (c *Charts) upstreamOfHandWritten(ctx context.Context, record *state.Record) *intent.Upstream {
	variant := record.Source.Spec.Variant(record.RunningVariant())
	if variant == nil || !slices.ContainsFunc(variant.Components, func(component api.Component) bool { return component.Chart != nil }) {
		return nil
	}
	newer, err := c.sources.NewerChart(ctx, record.Source, variant.Name)
	if newer == nil {
		return &intent.Upstream{Err: err}
	}
	return &intent.Upstream{
		Latest: newer.Version,
		Advice: fmt.Sprintf("its PackageSource is written by hand; put version %s of the chart %s into that", newer.Version, newer.Name),
	}
}

// Describe gives a catalog that has the named charts, and the wants of their packages, for a command that changes nothing.
func (c *Charts) Describe(ctx context.Context) (intent.Catalog, []intent.Want, error) {
	in, request, err := c.Offer(ctx, intent.Input{State: &state.State{}, Catalog: c.sources}, intent.Request{})
	return in.Catalog, request.Wants, err
}
