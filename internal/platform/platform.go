package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install"
	"github.com/kubepkg/kubepkg/internal/install/adopt"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/platform/file"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Run says what is asked of one environment of a platform file.
type Run struct {
	*file.Compiled
	// Dir is where the file's paths start, and Group is the API group.
	Dir, Group string
	// Pins are the environment's in the lock.
	Pins file.Pins
	// Locked refuses what the pins do not have.
	Locked bool
	// Upgrade names the packages whose pins do not count, and UpgradeAll says that none does.
	Upgrade    []string
	UpgradeAll bool
	// Only, if it is not empty, names the packages to apply.
	Only         []string
	Prune, Adopt bool
	// Chosen says that the user has named the environment.
	Chosen bool
	// Shown says that the plan is never applied, so that a file which cannot be decrypted is only a warning.
	Shown bool
	// Unrendered says that the plan needs no chart's objects, if it has no cluster.
	Unrendered bool
	// Cluster reads Secrets and releases. Its Core is nil where there is no cluster.
	Cluster adopt.Reader
}

// Platform is Charts for a platform file, whose entries it adds to every request as manifests.
type Platform struct {
	*Charts
	Run

	selected map[string]bool
	// freed says that the pins of dependencies do not count.
	freed bool
	// own has the charts and folders of the last Offer.
	own map[string]*own
	// secrets has the intent.ValuesSecret for each api.ValuesReference, or nil if the cluster has it.
	secrets sync.Map
	// heldBack has a warning for each chart that stays below what its own entry admits.
	heldBack sync.Map
}

// Declare makes no request.
func Declare(charts *Charts, run Run) (*Platform, error) {
	p := &Platform{Charts: charts, Run: run, selected: map[string]bool{}, freed: run.UpgradeAll}
	for _, origin := range run.Unsigned {
		charts.agreed[origin] = true
	}
	for _, name := range run.Only {
		if run.Entries[name] == nil {
			return nil, hint.With(fmt.Errorf("the environment %s has no package %s that is switched on", run.Environment, name), "%s", hint.DidYouMean(name, run.Names()))
		}
		p.selected[name] = true
	}
	for name, entry := range run.Entries {
		p.selected[name] = p.selected[name] || len(run.Only) == 0
		p.freed = p.freed || !entry.IsOwn() && slices.Contains(run.Upgrade, name)
	}
	return p, nil
}

// Manifests lack the Packages, which each Offer adds.
func (p *Platform) Manifests() *intent.Manifests {
	manifests := &intent.Manifests{Owner: p.Name, Prune: p.Prune, Repositories: p.Repositories}
	if p.Charts.sources.IsBundle() {
		// They are out of reach.
		manifests.Repositories = nil
	}
	return manifests
}

// Plan completes a request with the platform, and plans it on an engine whose Charts it is.
func (p *Platform) Plan(ctx context.Context, engine *install.Engine, request intent.Request) (*plan.Plan, error) {
	if err := p.checkLocked(p.chosen(func(e *file.Entry) bool { return !p.Pins[e.Object.Name].Fits(e) })); err != nil {
		return nil, err
	}
	for {
		request.Manifests, request.Wants = p.Manifests(), nil
		for _, name := range p.chosen(func(e *file.Entry) bool { return !e.IsOwn() }) {
			request.Wants = append(request.Wants, intent.Want{Name: name})
		}
		planned, err := engine.Plan(ctx, request)
		if _, unsolved := errors.AsType[*resolve.Failure](err); unsolved && p.mayFree() {
			p.freed = true
			continue
		}
		if err != nil {
			return nil, err
		}
		if !p.selectNeeded(planned) {
			planned.Warnings = slices.Concat(p.Warnings, planned.Warnings, p.dropped(planned), p.held(planned))
			return planned, p.checkLocked(p.Missing(planned))
		}
	}
}

// chosen names the selected entries that pass a test.
func (p *Platform) chosen(passes func(*file.Entry) bool) []string {
	return slices.DeleteFunc(p.Names(), func(name string) bool { return !p.selected[name] || !passes(p.Entries[name]) })
}

// mayFree reports whether dependencies are pinned for an earlier state of the file.
func (p *Platform) mayFree() bool {
	pinsDependencies := slices.ContainsFunc(slices.Collect(maps.Values(p.Pins)), func(pin file.Pin) bool { return pin.Dependency })
	return !p.freed && !p.Locked && pinsDependencies && len(p.chosen(func(e *file.Entry) bool { return p.pinOf(e) == nil })) > 0
}

// selectNeeded adds to --only the entries that the plan changes anyway, since those must be as the file has them.
func (p *Platform) selectNeeded(planned *plan.Plan) (added bool) {
	for _, change := range planned.Changes {
		if p.Entries[change.Package] != nil && !p.selected[change.Package] && change.Action != plan.Keep {
			p.selected[change.Package], added = true, true
		}
	}
	return added
}

// held says what keeps a package that was to be upgraded below its newest version.
func (p *Platform) held(planned *plan.Plan) (warnings []string) {
	for _, change := range planned.Changes {
		if warning, isHeld := p.heldBack.Load(change.Package); isHeld {
			warnings = append(warnings, fmt.Sprint(warning))
		} else if change.HeldBack != "" && slices.Contains(p.Upgrade, change.Package) {
			warnings = append(warnings, change.Package+": "+change.HeldBack)
		}
	}
	return warnings
}

// dropped warns of the platform's packages that the file no longer has.
func (p *Platform) dropped(planned *plan.Plan) []string {
	var names []string
	for _, record := range planned.State.Installed() {
		if p.owns(record) && p.Entries[record.Name] == nil && !record.Package.IsDependency() && !p.Prune && len(p.Only) == 0 {
			names = append(names, record.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the file no longer has %s, which --prune would remove", strings.Join(names, ", "))}
}

func (p *Platform) owns(record *state.Record) bool {
	return record.Package != nil && record.Package.Labels[api.LabelOwner] == p.Name
}

// Offer adds the selected charts and folders to a request, and completes its wants, which are the index's packages.
func (p *Platform) Offer(ctx context.Context, in intent.Input, request intent.Request) (intent.Input, intent.Request, error) {
	if err := cmp.Or(p.checkName(in.State), p.checkEnvironment(in.State)); err != nil {
		return in, request, err
	}
	if !p.freed {
		in.Catalog = &preferring{in.Catalog, p.Pins}
	}
	over := p.catalogOf(in.Catalog, in.State, in.State.Settings.With(request.Settings))
	p.selectMissing(in.State)
	names := p.chosen((*file.Entry).IsOwn)
	found := make([]*own, len(names))
	if err := kube.Each(names, func(i int, name string) (err error) {
		found[i], err = p.declare(ctx, p.Entries[name])
		return p.Entries[name].Wrap(err)
	}); err != nil {
		return in, request, err
	}
	p.own, request.Wants, request.Manifests = map[string]*own{}, slices.Clone(request.Wants), p.Manifests()
	for _, want := range request.Wants {
		delete(over.own, want.Name)
	}
	for _, o := range found {
		p.own[o.name], over.own[o.name], request.Wants = o, o, append(request.Wants, intent.Want{Name: o.name})
	}
	in.Catalog, request.Lock = over, p.dependencyLock(in.State)
	manifests, locked := make([]*api.Package, len(request.Wants)), make([]*intent.Locked, len(request.Wants))
	if err := kube.Each(request.Wants, func(i int, want intent.Want) (err error) {
		manifests[i], locked[i], err = p.completeWant(ctx, in, &request.Wants[i])
		return err
	}); err != nil {
		return in, request, err
	}
	request.Manifests.Packages = manifests
	for _, entry := range locked {
		if entry != nil {
			request.Lock.Packages = append(request.Lock.Packages, *entry)
		}
	}
	return in, request, nil
}

// checkName keeps two imports that have got one name from sharing a cluster, where each would prune the other.
func (p *Platform) checkName(observed *state.State) error {
	owned := slices.DeleteFunc(observed.Installed(), func(record *state.Record) bool { return !p.owns(record) })
	if !p.Adopt || len(owned) == 0 || slices.ContainsFunc(owned, func(record *state.Record) bool { return p.Entries[record.Name] != nil }) {
		return nil
	}
	return hint.With(fmt.Errorf("this cluster has a platform called %s already, with other packages, such as %s", p.Name, owned[0].Name),
		"give this one another name in its file; if they are one platform, list both sets of packages in one file")
}

// checkEnvironment keeps a forgotten --env from undoing what an environment has changed.
func (p *Platform) checkEnvironment(observed *state.State) error {
	for _, record := range observed.Installed() {
		if was := record.Package.Annotations[api.AnnotationEnvironment]; !p.Chosen && p.owns(record) && was != "" && was != p.Environment {
			return hint.With(fmt.Errorf("this cluster runs the environment %s of %s", was, p.Name), "pass --env %s, or --env %s to change it to that", hint.Word(was), p.Environment)
		}
	}
	return nil
}

// selectMissing adds to --only what the selected entries need, and the cluster lacks.
func (p *Platform) selectMissing(observed *state.State) {
	for pending := p.chosen(func(*file.Entry) bool { return true }); len(pending) > 0; pending = pending[1:] {
		for _, need := range p.Entries[pending[0]].Needs {
			if p.Entries[need.Package] != nil && !p.selected[need.Package] && observed.Record(need.Package).Running() == nil {
				p.selected[need.Package], pending = true, append(pending, need.Package)
			}
		}
	}
}

// preferring offers only the locked providers of a capability that has one.
type preferring struct {
	intent.Catalog
	pins file.Pins
}

func (c *preferring) Providers(ctx context.Context, capability string) ([]string, error) {
	all, err := c.Catalog.Providers(ctx, capability)
	if locked := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !c.pins[name].Dependency }); len(locked) > 0 {
		return locked, err
	}
	return all, err
}
