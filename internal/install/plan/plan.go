// Package plan turns intents into a checked Plan.
//
// An intent.Set goes in. Build fetches and renders the charts that change, works out who holds what and
// what goes, and tries the writes on the server without making them. A Plan comes out, with one Change
// for each intent, and is read-only from then on.
//
// Nothing is written to the cluster. What is wrong with one package goes into its Change's Problems,
// so that the operator can still apply the others.
package plan

import (
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan/preflight"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// Plan is what would bring a cluster to a set of intents.
type Plan struct {
	// Changes are in an order that can be applied.
	Changes  []*Change
	Warnings []string
	// Unchecked says what a review could not check.
	Unchecked []string
	// State is what the plan was made from.
	State *state.State
	// Settings are the cluster's once the plan is applied.
	Settings state.Settings
	// Others are the objects of `apply -f` that belong to no change.
	Others intent.Others
	// Steps are set if the request takes several plans. If Goal is set too, this is the first of those, and Goal is where they end.
	// Otherwise it shows what they come to, and cannot be applied.
	Steps []intent.Step
	Goal  []intent.Intent
	// Redactor knows the secrets in the plan's values.
	Redactor *values.Redactor

	// Backend makes the releases, and Claims says who holds what. Both are nil in an offline plan.
	Backend backend.Backend
	Claims  *claims.Ledger

	// unread are the packages of the solution that have no change.
	unread            []intent.Intent
	strictPermissions bool
	cluster           *clusterCache
}

// Offline makes a plan for no cluster. It fetches no chart, so its changes have no steps and cannot be applied.
func Offline(set *intent.Set) (*Plan, error) { return newPlan(set).conclude(set) }

func newPlan(set *intent.Set) *Plan {
	p := &Plan{
		Warnings: slices.Clone(set.Warnings), State: set.State, Settings: set.Settings, Others: set.Others, Steps: set.Steps, Goal: set.Goal,
		Redactor: &values.Redactor{}, strictPermissions: set.StrictPermissions || set.Settings.StrictPermissions, unread: set.Unread,
	}
	for _, next := range set.Intents {
		p.Changes = append(p.Changes, &Change{Intent: next, objects: map[release.Ref][]preflight.Object{}})
	}
	return p
}

// conclude names each change's action, now that all is known about it.
func (p *Plan) conclude(set *intent.Set) (*Plan, error) {
	p.Changes = slices.DeleteFunc(p.Changes, func(change *Change) bool {
		// A removal or a rollback goes ahead even if the charts of a package whose passed values change are out of reach.
		if !change.Incidental || !change.Applies() || len(change.Problems) == 0 {
			return false
		}
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s keeps the values that were passed to it until `kubepkg upgrade %[1]s`: %v",
			change.Package, change.Problems[0]))
		return true
	})
	for _, change := range p.Changes {
		change.conclude()
	}
	if set.NotInstalled != nil && p.Empty() {
		return nil, set.NotInstalled
	}
	return p, nil
}

// Removes reports whether the plan removes a package.
func (p *Plan) Removes(name string) bool {
	return slices.ContainsFunc(p.Changes, func(c *Change) bool { return c.Package == name && c.Op == intent.Remove })
}

// Uninstalls reports whether the plan removes a package together with its releases.
func (p *Plan) Uninstalls(name string) bool {
	return slices.ContainsFunc(p.Changes, func(c *Change) bool { return c.Package == name && c.Uninstalls() })
}

// Packages names the packages that have a change.
func (p *Plan) Packages() []string {
	var names []string
	for _, change := range p.Changes {
		names = append(names, change.Package)
	}
	return names
}

// Empty reports whether the cluster is already as asked.
func (p *Plan) Empty() bool {
	return p.Others.Empty() && !p.State.SavesSettings(p.Settings) &&
		!slices.ContainsFunc(p.Changes, func(c *Change) bool { return c.Action != Keep })
}

// AllWarnings are the plan's and its changes', with secrets hidden.
func (p *Plan) AllWarnings() []string {
	all := slices.Clone(p.Warnings)
	for _, change := range p.Changes {
		all = append(all, change.Warnings...)
	}
	for i := range all {
		all[i] = p.Redactor.Text(all[i])
	}
	return all
}

// Err gathers the problems of all changes. It is nil if the plan can be applied.
func (p *Plan) Err() error {
	var problems []error
	for _, change := range p.Changes {
		for _, problem := range change.Problems {
			problems = append(problems, fmt.Errorf("%s: %w", change.Package, p.Redactor.Error(problem)))
		}
	}
	return status.List(fmt.Sprintf("the plan has %d problems", len(problems)), problems)
}

// Solved lists the intents of all packages that the solution has and the request touches, whether or not they have a change.
func (p *Plan) Solved() []intent.Intent {
	if p.Goal != nil {
		return p.Goal
	}
	solved := slices.Clone(p.unread)
	for _, change := range p.Changes {
		if change.Op != intent.Remove {
			solved = append(solved, change.Intent)
		}
	}
	return solved
}
