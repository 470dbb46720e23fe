package intent

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Request is what a person asks of a cluster.
type Request struct {
	Wants []Want
	// UpgradeAll wants every installed package in this mode, unless it is Keep.
	UpgradeAll resolve.Mode

	Remove []string
	// Autoremove also removes the dependencies that nothing needs any more.
	Autoremove bool

	// Manifests are objects that the cluster is to match.
	Manifests *Manifests
	// Lock admits only its own versions.
	Lock *Lock

	Settings state.SettingsChange
	// StrictPermissions refuses a package that grants more than it declares.
	StrictPermissions bool
	// Disposal says what becomes of the data and the releases that the packages no longer have.
	Disposal api.Disposal
	// Options hold for this run.
	Options api.RunOptions
	// Wait, if set, is stored for the components of the packages that are wanted.
	Wait api.WaitMode
	// PrePull, if set, is stored for the packages that are wanted or that move.
	PrePull *bool
	// Whole goes straight to the end of an upgrade that takes steps. Such a plan is only to be shown.
	Whole bool
}

// Want asks for one package. Its empty fields keep what the package has.
type Want struct {
	Name       string
	Constraint string
	Variant    string
	Repository string
	// Mode is Keep for an install. The other modes upgrade a package that must be installed.
	Mode resolve.Mode
	// Exact admits one build only, and is not recorded as a constraint.
	Exact *resolve.Exact
	// Namespace is where the package's components go.
	Namespace string
	// Redefined, if set, is what an installed own chart is to be if it stays at its version.
	Redefined *api.PackageSource
	// NewContent says that the want brings other content than what runs, whatever its version.
	NewContent bool
	// Values changes the values in the Package.
	Values ValuesEdit
	// Complete finishes the target of a want that has a manifest, once its source is known.
	Complete func(ctx context.Context, target *Target) (warnings []string, err error)
	// TakeOver makes the want an adoption. It points the Package at the releases that it takes over,
	// before Values is applied.
	TakeOver func(ctx context.Context, target *Target) (warnings []string, err error)

	// manifest is the whole Package, for a want that comes from `apply -f`.
	manifest *api.Package
}

// ValuesEdit changes the values in the spec of a package that runs a variant.
type ValuesEdit interface {
	Apply(spec *api.PackageSpec, variant *api.Variant) (warnings []string, err error)
}

// namesVersion reports whether the want says which version to run.
func (w *Want) namesVersion() bool {
	return w.Mode != resolve.Keep || w.Constraint != "" || w.Variant != "" || w.Repository != "" || w.NewContent
}

// onlyConfigures reports whether a want changes how a package runs, and does not ask for the package as such.
func (d *demand) onlyConfigures(w *Want) bool {
	return !w.namesVersion() && w.manifest == nil && w.TakeOver == nil && (w.Values != nil || w.Namespace != "" || d.request.Wait != "" || d.request.PrePull != nil)
}

// FromRequest works out what each package that a request affects should be.
func FromRequest(ctx context.Context, in Input, request Request) (*Set, error) {
	if err := CheckCRDsStay(in.State); err != nil && len(request.Remove) == 0 {
		return nil, err
	}
	d, err := newDemand(ctx, in, request)
	if err != nil {
		return nil, err
	}
	// A removal has no flags for the settings, and goes on with those that the packages remember.
	if err := in.State.CheckLostSettings(request.Settings); err != nil && d.solves() {
		return nil, err
	}
	removed, notInstalled, err := d.requestedRemovals()
	if err != nil {
		return nil, err
	}
	way, pruned, err := d.reach(ctx, removed)
	if err != nil {
		return nil, err
	}
	d, solution := d.against(way.catalog), way.goal
	intents, valuesWarnings, err := d.intents(ctx, solution)
	if err != nil {
		return nil, err
	}
	var steps []Step
	if way.route != nil {
		steps = stepsOf(in.State, way.route, pruned)
	}
	if steps != nil && !request.Whole {
		d, solution, pruned = d.forStep(steps[0], intents), way.route.Steps[0], nil
		if intents, _, err = d.intents(ctx, solution); err != nil {
			return nil, err
		}
	}
	d.addNews(ctx, intents, way.goal)
	intents, unread := d.setUnreadApart(intents)
	if intents, err = withRemovals(in.State, intents, slices.Concat(removed, pruned), d.removalReason); err != nil {
		return nil, err
	}
	if err := d.checkSets(intents); err != nil {
		return nil, err
	}
	others := d.others
	others.Sources = d.sourcesOfNoIntent(intents)
	warnings := d.warnings
	if d.solves() {
		warnings = append(warnings, solution.Warnings...)
	}
	set := &Set{
		State: in.State, Intents: intents, Unread: unread, Settings: in.State.Settings.With(request.Settings), Others: others,
		Warnings: append(warnings, valuesWarnings...), StrictPermissions: request.StrictPermissions, NotInstalled: notInstalled, Steps: steps, Goal: d.goal,
	}
	isNamed := func(pkg string) bool { return d.wants[pkg] != nil || slices.Contains(request.Remove, pkg) }
	set.dispose(request.Disposal, isNamed)
	set.passOptions(request.Options, isNamed)
	set.noteSettings()
	return set, nil
}

// demand is a request sorted by package. It is read-only once newDemand has returned.
type demand struct {
	Input
	request Request

	wants map[string]*Want
	// handWritten are the sources that hide every repository, and listed names those that are manifests.
	handWritten map[string]*api.PackageSource
	listed      map[string]bool
	// pruned are the packages that leave the manifests, whether they go or stay on as dependencies.
	pruned map[string]bool
	sets   map[string]SetRule

	// step is set if the demand is for one on the way to goal.
	step Step
	goal []Intent

	others   Others
	warnings []string
}

func newDemand(ctx context.Context, in Input, request Request) (*demand, error) {
	d := &demand{
		Input: in, request: request, handWritten: handWrittenSources(in.State),
		wants: map[string]*Want{}, listed: map[string]bool{}, pruned: map[string]bool{}, sets: SetRules(edges(in.State)),
	}
	for _, want := range request.Wants {
		if d.wants[want.Name] != nil {
			return nil, hint.With(fmt.Errorf("%s is asked for twice", want.Name), "name it once, with one constraint")
		}
		if want.Mode != resolve.Keep {
			if _, err := in.State.Find(want.Name); err != nil {
				return nil, err
			}
		}
		if err := want.checkHold(in.State.Record(want.Name)); err != nil {
			return nil, err
		}
		if rule := d.sets[want.Name]; rule.Gated && want.namesVersion() {
			return nil, ownedError(want.Name, rule.Set, in.State.Record(want.Name).Package.Set() != "")
		}
		d.wants[want.Name] = &want
	}
	if request.UpgradeAll != resolve.Keep {
		if err := d.wantAll(ctx); err != nil {
			return nil, err
		}
	}
	if request.Manifests != nil {
		return d, d.wantManifests(request.Manifests)
	}
	return d, nil
}

// against is the same demand for another catalog.
func (d *demand) against(catalog Catalog) *demand {
	other := *d
	other.Catalog = catalog
	return &other
}

// wantAll wants every installed package. It leaves out a broken one that no solution mends, so that
// this does not block the upgrade of the others.
func (d *demand) wantAll(ctx context.Context) error {
	graph, err := Graph(d.State)
	if err != nil {
		return err
	}
	var broken []resolve.Choice
	for _, record := range d.State.Installed() {
		switch choice, _ := graph.Choice(record.Name); {
		case record.Terminating(), len(record.Unread) > 0:
		case choice.Broken != "":
			broken = append(broken, choice)
		default:
			d.wants[record.Name] = &Want{Name: record.Name, Mode: d.request.UpgradeAll}
		}
	}
	for _, choice := range broken {
		d.wants[choice.Name] = &Want{Name: choice.Name, Mode: d.request.UpgradeAll}
		if _, err := d.solveWithout(ctx, nil); err != nil {
			delete(d.wants, choice.Name)
			d.warnings = append(d.warnings, fmt.Sprintf("%s is left out, since %s; try `kubepkg upgrade %[1]s`", choice.Name, choice.Broken))
		}
	}
	return context.Cause(ctx)
}

func (d *demand) wantManifests(manifests *Manifests) (err error) {
	for _, pkg := range manifests.Packages {
		if d.wants[pkg.Name] == nil {
			d.wants[pkg.Name] = &Want{Name: pkg.Name}
		}
		d.wants[pkg.Name].manifest = pkg
	}
	for _, manifest := range manifests.Sources {
		source, err := manifests.source(manifest, d.State.Record(manifest.Name))
		if err != nil {
			return err
		}
		d.handWritten[source.Name], d.listed[source.Name] = source, true
	}
	for _, record := range d.State.Records() {
		if record.Package != nil && d.wants[record.Name] == nil && manifests.prunes(record.Package) {
			d.pruned[record.Name] = true
		}
		if source := record.Source; source != nil && source.HandWritten() && !d.listed[record.Name] && manifests.prunes(source) {
			delete(d.handWritten, record.Name)
			d.others.PrunedSources = append(d.others.PrunedSources, source)
		}
	}
	d.others.Repositories, d.others.PrunedRepositories, err = manifests.CompareRepositories(d.Repositories)
	return err
}

// sourcesOfNoIntent lists the sources among the manifests that have changed and that no intent writes.
func (d *demand) sourcesOfNoIntent(intents []Intent) []*api.PackageSource {
	var changed []*api.PackageSource
	for _, name := range slices.Sorted(maps.Keys(d.listed)) {
		written := slices.ContainsFunc(intents, func(i Intent) bool { return i.Package == name && i.Op != Remove && i.Target.OwnsSource })
		if source := d.handWritten[name]; !written && sourceDiffers(d.State.Record(name).Source, source) {
			changed = append(changed, source)
		}
	}
	return changed
}

// solves reports whether the request needs the solver and the repositories. A removal needs neither.
func (d *demand) solves() bool { return len(d.wants) > 0 || d.request.Manifests != nil }

// manifestOf is the Package that the manifests have for a name, or nil.
func (d *demand) manifestOf(name string) *api.Package {
	if want := d.wants[name]; want != nil {
		return want.manifest
	}
	return nil
}
