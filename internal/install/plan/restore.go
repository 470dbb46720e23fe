package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// layOutRestore finds the releases that a rollback drops, and checks that the others can be restored.
func (c *Change) layOutRestore(observed *state.State) {
	revision := c.Restores
	var wanted []release.Ref
	for _, component := range revision.Spec.Components {
		ref := state.RefOf(component)
		wanted = append(wanted, ref)
		if rel := observed.Releases[ref]; rel.Package != c.Package || !slices.Contains(rel.History, revision.BackendRevision(component.Name)) {
			c.fail(c.recordIsGone(ref))
		}
	}
	c.Drops = claims.DropsOf(&c.Intent, wanted)
}

func (c *Change) recordIsGone(ref release.Ref) error {
	return hint.With(fmt.Errorf("the release %s no longer has the record that revision %d needs", ref, c.Restores.Spec.Revision),
		"install that version again with `kubepkg install %s@%s`", c.Package, c.Restores.Spec.Version)
}

// checkRecordsAreOriginal refuses to restore a release's record that only has the number of the wanted one.
// `helm uninstall` deletes a release's history, and the next install counts from 1 again.
func (b *builder) checkRecordsAreOriginal(ctx context.Context, change *Change) error {
	for _, component := range change.Restores.Spec.Components {
		ref := state.RefOf(component)
		wanted := chartAt(change.Record, change.Restores, ref)
		var others []*artifact.ChartRef
		for _, revision := range change.Record.Revisions {
			if other := chartAt(change.Record, revision, ref); wanted != nil && other != nil && other.Version != wanted.Version {
				others = append(others, other)
			}
		}
		if len(others) == 0 {
			continue
		}
		found, err := b.plan.Backend.Get(ctx, ref, change.Restores.BackendRevision(component.Name))
		if err != nil {
			return err
		}
		// A chart may call itself otherwise than its tag does, so only another revision's version proves the mix-up.
		if found != nil && !wanted.HasVersion(found.ChartVersion) &&
			slices.ContainsFunc(others, func(other *artifact.ChartRef) bool { return other.HasVersion(found.ChartVersion) }) {
			return change.recordIsGone(ref)
		}
	}
	return nil
}

// chartAt returns the chart that a revision gave a release, or nil if that is not on record.
func chartAt(record *state.Record, revision *api.PackageRevision, ref release.Ref) *artifact.ChartRef {
	component := state.ComponentAt(revision, ref)
	if component == nil || revision.Spec.Snapshot == nil {
		return nil
	}
	if definition := record.Components(revision)[component.Name]; definition != nil {
		return (*artifact.ChartRef)(definition.Chart)
	}
	return nil
}
