package claims

import (
	"context"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// RollbackInput is what a Rollback is worked out from.
type RollbackInput struct {
	Record *state.Record
	// Target is the revision that comes back.
	Target *api.PackageRevision
	// Releases are all of ours, as they stand when the rollback begins.
	Releases []release.Summary
	// Hooks are the releases of the hooks that the failed upgrade ran.
	Hooks []release.Ref
	// Get reads one revision of a release. It returns nil if that is not on record.
	Get func(ctx context.Context, ref release.Ref, revision int) (*release.Release, error)
	// Rewrites, if set, reports whether a release gets other images, and so is written although it runs as the target has it.
	Rewrites func(release.Summary) bool
}

// Rollback is what bringing back a revision touches. It undoes a change from its end, so its lists
// are worked through in the order in which they stand here.
type Rollback struct {
	Target *api.PackageRevision
	// InPlace has the release's revision of each component that is already as it was.
	InPlace map[string]int
	// Reinstall are the components whose releases were uninstalled, each after those that it depends on.
	Reinstall []api.RevisionComponent
	// Revert are the components whose releases have changed, each before those that it depends on.
	Revert []api.RevisionComponent
	// Drops are the releases that were added since.
	Drops []Drop
	// Restored has what each release of Reinstall and Revert comes back to, if that is on record.
	Restored map[release.Ref]*release.Release
}

// PlanRollback compares a package's releases with those of the revision that comes back.
func PlanRollback(ctx context.Context, in RollbackInput) (*Rollback, error) {
	r := &Rollback{Target: in.Target, InPlace: map[string]int{}, Restored: map[release.Ref]*release.Release{}}
	releases := map[release.Ref]release.Summary{}
	for _, rel := range in.Releases {
		releases[rel.Ref] = rel
		added := rel.Package == in.Record.Name && rel.Status != release.Uninstalled && state.ComponentAt(in.Target, rel.Ref) == nil
		// A hook that failed stays, so that its logs can be read.
		if failedHook := rel.Status == release.Failed && slices.Contains(in.Hooks, rel.Ref); added && !failedHook {
			r.Drops = append(r.Drops, dropOf(in.Record, rel.Ref))
		}
	}
	for _, component := range in.Target.Spec.Components {
		ref := state.RefOf(component)
		current, revision := releases[ref], in.Target.BackendRevision(component.Name)
		deployed := current.Status == release.Deployed && (in.Rewrites == nil || !in.Rewrites(current))
		if deployed && current.Revision == revision {
			r.InPlace[component.Name] = revision
			continue
		}
		earlier, err := in.Get(ctx, ref, revision)
		if err != nil {
			return nil, err
		}
		if earlier != nil {
			if deployed && current.Digest != "" && current.Digest == earlier.Digest {
				r.InPlace[component.Name] = current.Revision
				continue
			}
			r.Restored[ref] = earlier
		}
		if current.LastGood == 0 {
			r.Reinstall = append(r.Reinstall, component)
		} else {
			r.Revert = append(r.Revert, component)
		}
	}
	slices.Reverse(r.Revert)
	return r, nil
}

// DependsOn reports whether one component of the target depends on another, directly or not.
func (r *Rollback) DependsOn(one, other api.RevisionComponent) bool {
	needed := slices.Clone(one.DependsOn)
	for _, component := range slices.Backward(r.Target.Spec.Components) {
		if slices.Contains(needed, component.Name) {
			needed = append(needed, component.DependsOn...)
		}
	}
	return slices.Contains(needed, other.Name)
}

// RevisionOf is the revision that a release goes back to, or 0 if the target does not have the release.
func (r *Rollback) RevisionOf(ref release.Ref) int {
	if component := state.ComponentAt(r.Target, ref); component != nil {
		return r.Target.BackendRevision(component.Name)
	}
	return 0
}
