package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// decideFates finds what each change deletes, leaves in place or hands over.
func (b *builder) decideFates(ctx context.Context) {
	var all []inventory.Change
	for _, change := range b.plan.Changes {
		change.inventory = inventoryOf(change)
	}
	for _, change := range slices.Concat(b.inFlight, b.plan.Changes) {
		if change.inventory != nil {
			all = append(all, *change.inventory)
		}
	}
	taken := inventory.New(b.store.Cluster, b.plan.cluster.Release, slices.Collect(maps.Values(b.plan.State.Releases)), all)
	b.eachChange(func(change *Change) {
		if change.inventory == nil {
			return
		}
		if err := b.decideFatesOf(ctx, taken, change); err != nil {
			change.fail(err)
		}
	})
}

// inventoryOf returns nil for a change that gives up nothing.
func inventoryOf(change *Change) *inventory.Change {
	own := inventory.Change{Package: change.Package, Rewritten: map[release.Ref]inventory.Rewrite{}, Leftovers: change.Record.Leftovers()}
	switch {
	case len(change.Problems) > 0, change.Op == intent.Remove && !change.Uninstalls():
		return nil
	case change.KeepsReleases() && (len(own.Leftovers) == 0 || !change.DeletesAnyData() || change.Target.Package.Spec.Suspend):
		return nil
	case change.Op == intent.Restore:
		return new(inventory.OfRollback(change.Record, change.Rollback))
	}
	for _, step := range change.Steps {
		if step.Rendered != nil {
			own.Rewritten[step.Spec.Ref] = inventory.Rewrite{Objects: step.Rendered.Objects, Partial: step.Rendered.Partial}
		}
	}
	for _, hook := range change.Hooks {
		// A hook's release is made anew, and may have been an ordinary component's until now.
		if hook.Current != nil {
			own.Dropped = append(own.Dropped, hook.Spec.Ref)
		}
	}
	for _, drop := range change.Drops {
		own.Dropped = append(own.Dropped, drop.Ref)
	}
	for _, left := range change.LeftCRDs {
		if change.Record.Package.Spec.CRDPolicy == api.CRDsDelete {
			own.CRDs = append(own.CRDs, left.Name)
		}
	}
	own.KeepsData = !change.DeletesAnyData()
	return &own
}

func (b *builder) decideFatesOf(ctx context.Context, taken *inventory.Inventory, change *Change) error {
	input, warnings, err := taken.Take(ctx, *change.inventory)
	if err != nil {
		return err
	}
	change.warn(warnings)
	input.HasStrays = len(change.straysLeftAlone()) > 0
	input.Removal = change.Op == intent.Remove
	if input.DeletesData = change.DeletesData; change.Rollback != nil {
		input.RestoredRevision = change.Rollback.RevisionOf
	}
	change.Fates = prune.Decide(input)
	for i := range change.LeftCRDs {
		left := &change.LeftCRDs[i]
		if entry := change.Fates.Find(object.CRDKey(left.Name)); entry != nil && entry.Fate == prune.Delete {
			left.Delete = true
			if left.Objects, err = crd.CountObjects(ctx, b.store.Cluster, left.Name); err != nil {
				return err
			}
			if users := b.plan.usersOf(entry.Live); left.Objects > 0 && len(users) > 0 {
				change.Warnf("deleting the CRD %s deletes objects of %s, which stays installed", left.Name, strings.Join(users, ", "))
			}
		}
	}
	return nil
}

// usersOf names the packages that stay, and that require an API of a CRD or are known to have objects of it.
func (p *Plan) usersOf(definition *unstructured.Unstructured) (users []string) {
	usesIt := func(r api.Requirement) bool {
		return slices.ContainsFunc(crd.Kinds(definition), func(kind schema.GroupVersionKind) bool {
			return strings.TrimSuffix(r.Capability, "/"+kind.Kind) == "api:"+kind.GroupVersion().String()
		})
	}
	for _, record := range p.State.Installed() {
		if running := record.Running(); running != nil && !p.Removes(record.Name) {
			if variant := running.Spec.Variant(record.RunningVariant()); variant != nil && slices.ContainsFunc(variant.Requires, usesIt) {
				users = append(users, record.Name)
			}
		}
	}
	return users
}

// Deleted lists the UIDs of all that the change deletes, or has Kubernetes delete.
func (c *Change) Deleted() []types.UID {
	return uidsOf(c.deletedObjects())
}

func (c *Change) deletedObjects() []*unstructured.Unstructured {
	return slices.Concat(c.Fates.With(prune.Delete).Objects(), c.ScaledAway, c.replacedObjects())
}

// DeletedWithConsent is the part of Deleted that goes only because data may.
func (c *Change) DeletedWithConsent() []types.UID {
	return append(c.Fates.NeedConsent(), uidsOf(c.ScaledAway)...)
}

// spares reports whether the change leaves in place what an operator of CRD schema 1 would delete.
func (c *Change) spares() bool {
	return len(c.Fates.With(prune.Leave, prune.Return)) > 0 || c.Op == intent.Remove && !c.Uninstalls()
}

func uidsOf(objects []*unstructured.Unstructured) []types.UID {
	uids := []types.UID{}
	for _, obj := range objects {
		uids = append(uids, obj.GetUID())
	}
	return uids
}
