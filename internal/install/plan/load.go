package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Load makes a saved plan again, for the cluster as it is now. It returns a *state.StaleError if
// anything that the plan was made from is different.
func Load(ctx context.Context, saved *Saved, on *store.Store, catalog resolve.Catalog, fetchers Fetchers) (*Plan, error) {
	if err := saved.checkCluster(ctx, on); err != nil {
		return nil, err
	}
	observed, err := observe.State(ctx, on)
	if err != nil {
		return nil, err
	}
	set := &intent.Set{State: observed, Settings: saved.Settings, StrictPermissions: saved.StrictPermissions}
	var names []string
	for _, entry := range saved.Changes {
		next := intent.Intent{
			Package: entry.Package, Op: intent.Apply, Record: observed.Record(entry.Package), Target: entry.Target,
			After: entry.After, Reason: entry.Reason, Disposal: entry.Disposal, Options: entry.Options,
		}
		if entry.Untouched {
			next.Op = intent.Leave
		}
		set.Intents, names = append(set.Intents, next), append(names, entry.Package)
	}
	if err := saved.Basis.Compare(observed.Basis(names)); err != nil {
		return nil, err
	}
	for _, next := range set.Intents {
		if err := checkStillOffered(ctx, catalog, next); err != nil {
			return nil, err
		}
	}
	p, err := Build(ctx, Input{Set: set, Store: on, Fetchers: fetchers})
	if err != nil {
		return nil, err
	}
	if changed := append(saved.changedContent(p), saved.unlistedDeletions(p)...); len(changed) > 0 {
		return nil, &state.StaleError{Changed: changed}
	}
	return p, nil
}

func (s *Saved) checkCluster(ctx context.Context, on *store.Store) error {
	if s.Group != on.Group {
		return hint.With(fmt.Errorf("the plan is for the API group %s", s.Group), "pass --api-group %s", s.Group)
	}
	cluster, err := clusterID(ctx, on)
	if err == nil && cluster != s.Cluster && cluster != "" && s.Cluster != "" {
		return hint.With(fmt.Errorf("the plan was made for another cluster than %s", on.Cluster.Config.Host),
			"choose that one with --context; to repeat a solution in another cluster, use `kubepkg apply -f DIR --lock FILE`")
	}
	return err
}

// checkStillOffered makes sure that a trusted index still lists a version that a saved plan brings
// from one of the cluster's repositories. The file itself is not signed.
func checkStillOffered(ctx context.Context, catalog resolve.Catalog, next intent.Intent) error {
	source, running := next.Target.Source, next.Record.Running()
	if runs := running != nil && api.EqualJSON(&running.Spec, &source.Spec); runs || source.HandWritten() || intent.FromElsewhere(source) {
		return nil
	}
	wanted, err := intent.CandidateOf(source)
	if err != nil {
		return err
	}
	offer, err := catalog.Versions(ctx, next.Package, wanted.Repository)
	if err != nil || slices.ContainsFunc(offer.Candidates, func(c resolve.Candidate) bool { return c.Digest == wanted.Digest && c.Withdrawn == "" }) {
		return err
	}
	return &state.StaleError{Changed: []string{fmt.Sprintf("the repository %s no longer offers this %s %s", wanted.Repository, next.Package, wanted.Version)}}
}

// changedContent names the components whose chart or values are not what they were when the plan was saved.
func (s *Saved) changedContent(p *Plan) (changed []string) {
	for i, change := range p.Changes {
		if len(change.Problems) > 0 {
			continue
		}
		for _, step := range change.AllSteps() {
			if !p.matchesSaved(step, s.Changes[i].Components[step.Name()]) {
				changed = append(changed, fmt.Sprintf("the %s of %s changed", p.unpinnedParts(change, step), change.Label(step.Name())))
			}
		}
	}
	return changed
}

// unlistedDeletions names what would be deleted now, and was not in the plan that was reviewed.
func (s *Saved) unlistedDeletions(p *Plan) (changed []string) {
	for i, change := range p.Changes {
		listed := s.Changes[i].Deletes
		for _, obj := range change.deletedObjects() {
			if listed != nil && !slices.Contains(listed, obj.GetUID()) {
				changed = append(changed, p.Redactor.Text(object.KeyOf(obj).String())+" would be deleted too")
			}
		}
	}
	return changed
}

// unpinnedParts names what can change in a step although the saved plan stays the same.
func (p *Plan) unpinnedParts(change *Change, step *Step) string {
	referenced := len(step.override.ValuesFrom) > 0 || p.Settings.ValuesSecret != ""
	chartPinned := pins(&change.Target.Source.Spec, &step.Spec.Component)
	switch {
	case chartPinned && referenced:
		return "values from Secrets or ConfigMaps"
	case chartPinned:
		return "values"
	}
	return "chart or values"
}
