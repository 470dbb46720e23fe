package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/plan/preflight"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Action says in a word what a change amounts to.
type Action string

// The actions.
const (
	Install     Action = "install"
	Upgrade     Action = "upgrade"
	Downgrade   Action = "downgrade"
	Reconfigure Action = "reconfigure"
	Remove      Action = "remove"
	Keep        Action = "keep"
)

// Change is what it takes to meet one intent.
type Change struct {
	intent.Intent
	Action Action
	// UpToDate says that the newest revision and all releases are at the target already, so only bookkeeping may be left.
	UpToDate bool

	// Hooks run before Steps, and Drops are uninstalled after them.
	Hooks, Steps []*Step
	Drops        []claims.Drop
	// Rollback is what a Restore touches.
	Rollback *claims.Rollback
	// RestoredImages, if set, is applied to the records that it brings back.
	RestoredImages *release.Relocation
	// Fates says what becomes of each object that the package gives up. The run deletes no other.
	Fates prune.List
	Impact
	// OwnedCRDs are those that the package marks as its own.
	OwnedCRDs []string
	// LeftCRDs are those that a removal keeps or deletes.
	LeftCRDs []LeftCRD
	// LocalContent is the archive to store in the cluster, or nil.
	LocalContent []byte
	// Access is what its charts grant.
	Access Access
	// Problems keep the change from being applied.
	Problems []error
	// Hidden says that a review cannot tell what happens to its objects.
	Hidden bool

	// inventory is what the change does to its releases, or nil if it leaves them all as they are.
	inventory *inventory.Change
	// servedCRDs are the CRDs that the change brings, and those of the changes that it waits for.
	servedCRDs []*unstructured.Unstructured
	// follows has the steps that write, of the changes that it waits for.
	follows []*Step
	// objects has each release's objects before and after, as the server would have them.
	objects map[release.Ref][]preflight.Object
}

// Step is one component of a change.
type Step struct {
	Spec release.Spec
	// Chart and Fetcher are nil if the chart was not needed, or if the backend fetches it.
	Chart   *chart.Chart
	Fetcher *artifact.Client
	// ChartDigest and ValuesDigest are what the revision records.
	ChartDigest, ValuesDigest string
	// Rules say when the component is ready.
	Rules *health.Rules

	// Current is the release as it stands, or nil if there is none.
	Current *release.Summary
	// Unchanged says that the release is already right.
	Unchanged bool
	// Rendered is nil for an unchanged step.
	Rendered *release.Rendered
	// NewNamespace says that the release's namespace is known not to exist.
	NewNamespace bool

	override     api.ComponentOverride
	renderedWith content.Options
	secretUIDs   []string
	// writes is what later steps can look up. It is set once, when the step is first rendered.
	writes []*unstructured.Unstructured
}

// LeftCRD is a CRD of a package that is being removed.
type LeftCRD struct {
	Name   string
	Delete bool
	// Objects counts what goes with a CRD that is deleted.
	Objects int
}

// Name is the component's.
func (s *Step) Name() string { return s.Spec.Component.Name }

// Operation says which of the chart's hooks the step runs.
func (s *Step) Operation() string {
	if s.Current.Upgrades() {
		return release.OnUpgrade
	}
	return release.OnInstall
}

// Input is what the step's release is rendered from.
func (s *Step) Input() *content.Input {
	return &content.Input{Spec: s.Spec, Chart: s.Chart, Fetcher: s.Fetcher}
}

// Applies reports whether the change makes a revision of its target, or resumes one.
func (c *Change) Applies() bool { return c.Op == intent.Apply && !c.UpToDate }

// KeepsReleases reports whether the change writes no release.
func (c *Change) KeepsReleases() bool { return c.Op == intent.Leave || c.UpToDate }

// UndoesRollback reports whether the change lifts the hold of a requested rollback, or brings back the values that it undid.
func (c *Change) UndoesRollback() bool {
	if c.Record.Classify() != state.RolledBackOnRequest {
		return false
	}
	wanted := c.Target.Package
	return wanted.Hold() == nil || c.Record.ValuesUndone() && api.EqualJSON(wanted.Spec.Components, c.Record.Package.Spec.Components)
}

// AllSteps lists the hooks, and then the other steps.
func (c *Change) AllSteps() []*Step { return slices.Concat(c.Hooks, c.Steps) }

// Label names a component for people.
func (c *Change) Label(component string) string {
	return c.Intent.Label(component, len(c.Hooks)+len(c.Steps)+len(c.Drops))
}

// InComponent says in an error which component it is about, unless the package has only that one.
func (c *Change) InComponent(component string, err error) error {
	if err == nil || c.Label(component) == c.Package {
		return err
	}
	return fmt.Errorf("component %s: %w", component, err)
}

func (c *Change) fail(problems ...error) { c.Problems = append(c.Problems, problems...) }

func (c *Change) warn(warnings []string) {
	for _, warning := range warnings {
		c.Warnf("%s", warning)
	}
}

// conclude names the action, and adds the warnings that depend on it.
func (c *Change) conclude() {
	if c.UpToDate && c.Record.Package.Annotations[api.AnnotationAdopt] == "" {
		// Nothing is left to take over, so asking again to adopt the package changes nothing.
		target := *c.Target
		target.Package = target.Package.DeepCopy()
		delete(target.Package.Annotations, api.AnnotationAdopt)
		c.Target = &target
	}
	c.Action = c.action()
	if stored := c.Record.Package; c.Op == intent.Apply && c.Action != Keep && !c.Target.FromPlatform && !c.Unattended && !c.Incidental &&
		stored != nil && stored.Annotations[api.AnnotationEnvironment] != "" {
		c.Warnf("it is part of the platform %s, whose next apply resets it to the file and the lock", stored.Labels[api.LabelOwner])
	}
	for _, stray := range c.straysLeftAlone() {
		c.Warnf("the release %s has its label, but none of its revisions names that release, so it is left alone", stray)
	}
	if unsafe := c.UnsafeDowngrade(); unsafe != nil {
		c.Warnf("%s is not rollback-safe, so going back from it may lose data", unsafe.Spec.Version)
	}
	if c.Adoption && !c.Target.FromPlatform && c.Action == Install && len(c.Problems) == 0 && len(c.Steps) > 0 && !slices.ContainsFunc(c.Steps, c.takesOver) {
		c.Warnf("there is no release or object to take over, so this is a fresh install; name a release with --component NAME=NAMESPACE/RELEASE")
	}
}

// straysLeftAlone are the releases that have the package's label, and that no revision and no step names.
func (c *Change) straysLeftAlone() (refs []release.Ref) {
	for _, stray := range c.Record.Strays {
		if !slices.ContainsFunc(c.AllSteps(), func(step *Step) bool { return step.Spec.Ref == stray.Ref }) {
			refs = append(refs, stray.Ref)
		}
	}
	return refs
}

func (c *Change) action() Action {
	from := c.Record.LastGood()
	if c.Op == intent.Restore {
		from = c.Record.Latest()
	}
	switch {
	case c.Op == intent.Remove:
		return Remove
	case c.KeepsReleases() && (c.Target.DiffersFrom(c.Record) || len(c.Fates.With(prune.Delete))+len(c.Target.Secrets) > 0):
		return Reconfigure
	case c.KeepsReleases():
		return Keep
	case from == nil:
		return Install
	}
	switch order := resolve.Compare(intent.VersionOf(c.Source()), intent.VersionOf(c.Record.SourceOf(from))); {
	case order < 0:
		return Downgrade
	case order > 0:
		return Upgrade
	}
	return Reconfigure
}

func (c *Change) takesOver(step *Step) bool {
	return step.Current != nil || slices.ContainsFunc(c.objects[step.Spec.Ref], func(obj preflight.Object) bool { return obj.Live != nil })
}

// objectNames lists those of all that the change renders.
func (c *Change) objectNames() (names []string) {
	for _, step := range c.Steps {
		if step.Rendered != nil {
			for _, obj := range step.Rendered.Objects {
				names = append(names, obj.GetName())
			}
		}
	}
	return names
}

// Verb is the Action as people say it, for whom taking over a release is no install.
func (c *Change) Verb() Action {
	if c.Action == Install && c.Adoption && slices.ContainsFunc(c.Steps, c.takesOver) {
		return Adopt
	}
	return c.Action
}

// Adopt is only ever a Verb.
const Adopt Action = "adopt"
