package claims

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// crdNames are the CRDs that a claimant's source lists or its charts bring, leaving out the components in except.
func (c Claimant) crdNames(except []string) []string {
	if !c.Applies {
		return nil
	}
	names := slices.Clone(c.Intent.Target.Source.Spec.CRDs)
	for _, rel := range c.Releases {
		if rel.Rendered != nil && !rel.Hook && !slices.Contains(except, rel.Component) {
			names = append(names, object.CRDNames(slices.Concat(rel.Rendered.CRDs, rel.Rendered.Objects))...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// judgeCRDs finds the CRDs that a claimant owns. A package owns each CRD that its source lists, and it is
// a conflict if another package keeps that one. It owns a CRD that a chart merely brings only if no other does.
func (l *Ledger) judgeCRDs(ctx context.Context, claimant Claimant, refused []string) (owned []string, conflicts []error) {
	pkg, names, removing := claimant.Intent.Package, claimant.crdNames(refused), claimant.Intent.Op == intent.Remove
	if len(names) == 0 && !removing {
		return nil, nil
	}
	owners, err := l.reader.CRDOwners(ctx)
	if err != nil {
		return nil, []error{err}
	}
	if removing {
		return l.crdsLeftBy(pkg, owners), nil
	}
	for _, name := range names {
		marked := owners[name].Package != ""
		owner, keepsIt := cmp.Or(owners[name].Package, l.crds[name]), false
		if marked && owners[name].Group != l.group {
			owner, keepsIt = owner+" of the API group "+owners[name].Group, true
		} else if owner != pkg {
			if keepsIt, err = l.willHoldCRD(ctx, owner, name); err != nil {
				return owned, append(conflicts, err)
			}
		}
		listed := slices.Contains(claimant.Intent.Target.Source.Spec.CRDs, name)
		switch {
		case listed && keepsIt && marked:
			conflicts = append(conflicts, crdConflict(name, owner))
		case listed, !keepsIt && (marked || owner == pkg):
			owned = append(owned, name)
		}
	}
	return owned, conflicts
}

func crdConflict(name, owner string) error {
	return status.WithReason(api.ReasonCRDOwnershipConflict, hint.With(fmt.Errorf("the CRD %s belongs to %s", name, owner),
		"upgrade %s to a version without it, or remove %s; the CRD and its objects stay", owner, owner))
}

// crdsLeftBy lists the CRDs of a package that is removed, without those that another change takes.
func (l *Ledger) crdsLeftBy(pkg string, owners map[string]release.CRDOwner) []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		if owners[name] == (release.CRDOwner{Group: l.group, Package: pkg}) && l.crds[name] == "" {
			names = append(names, name)
		}
	}
	return names
}

// willHoldCRD reports whether a package still lists or brings a CRD once the plan is applied.
func (l *Ledger) willHoldCRD(ctx context.Context, pkg, name string) (bool, error) {
	record := l.state.Record(pkg)
	source := record.Running()
	if planned := l.planned[pkg]; planned != nil {
		source = planned.Source()
	}
	if source == nil {
		return false, nil
	}
	// A release that cannot be read may still bring it.
	if slices.Contains(source.Spec.CRDs, name) || len(record.Unread) > 0 {
		return true, nil
	}
	for _, rel := range record.Releases {
		if holds, err := l.willHold(ctx, rel.Ref, object.CRDKey(name)); holds || err != nil {
			return holds, err
		}
	}
	return false, nil
}
