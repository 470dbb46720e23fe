package claims

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// judgeReleases names the components of a claimant that would take over a release that is not theirs to take.
func (l *Ledger) judgeReleases(claimant Claimant) (refused []string, conflicts []error) {
	if !claimant.Applies {
		return nil, nil
	}
	for _, rel := range claimant.Releases {
		own := claimant.claim(rel)
		err := l.mayTakeRelease(own)
		if err == nil {
			continue
		}
		refused, conflicts = append(refused, rel.Component), append(conflicts, err)
		if l.releases[rel.Ref].sameHolder(own) {
			// The release stays as it is, and so do its objects.
			own.Rendered, own.refused = nil, true
			l.releases[rel.Ref] = own
		}
	}
	return refused, conflicts
}

func (l *Ledger) mayTakeRelease(own claim) error {
	current := own.Current
	if current == nil || current.Status == release.Uninstalled || l.dropped[current.Ref] {
		return nil
	}
	_, ours := l.state.Releases[current.Ref]
	labelled := current.Package == own.by.Package
	switch {
	case labelled && (ours || own.Rendered == nil):
		// A release whose Package was lost comes back by its label alone only if nothing of it changes.
		return nil
	case ours && l.state.Record(current.Package).Package != nil:
		if !l.releases[current.Ref].sameHolder(own) {
			return nil // Both packages are in the plan, and enter has reported the conflict.
		}
		return releaseConflict(current.Package, own)
	case own.by.Target.Adopts():
		return nil
	case labelled:
		return conflict(fmt.Errorf("the Helm release %s exists with another chart, other values or missing objects, and no Package has it on record", current.Ref),
			"take it over in place, with its values, with `%s`", own.adoption())
	}
	return conflict(fmt.Errorf("the Helm release %s exists and is not managed by kubepkg", current.Ref),
		"take it over in place with `%s`", own.adoption())
}

// MayTake returns a conflict unless a planned release may take over a live object that it does not hold yet.
func (l *Ledger) MayTake(ctx context.Context, by release.Ref, live *unstructured.Unstructured) error {
	own, key, holder := l.releases[by], object.KeyOf(live), release.HolderOf(live)
	rel, ours := l.state.Releases[holder]
	if taker, planned := l.releases[holder]; planned && !ours {
		if taker.refused {
			return nil // That is the conflict to mend first.
		}
		// The plan takes that release over.
		rel.Package, ours = taker.by.Package, true
	}
	if ours {
		holds, err := l.willHold(ctx, holder, key)
		_, claimed := l.objects[key]
		// If the holder is rendered in this plan too, Build has reported the conflict.
		if reported := claimed && l.releases[holder].Rendered.Complete(); holds && !reported {
			return objectConflict(live, rel.Package, own.label)
		}
		return err
	}
	hasHolder := holder != release.Ref{}
	if l.inheritsCRD(own, live) || !hasHolder && key == object.NamespaceKey(by.Namespace) {
		return nil
	}
	if hasHolder {
		foreign, err := l.reader.Release(ctx, holder)
		if err != nil {
			return err
		}
		if foreign != nil && foreign.Status != release.Uninstalled {
			return status.WithReason(api.ReasonConflict, &heldError{key: key, holder: holder, wanted: own})
		}
		// The package has dropped that release, and left the object in place.
		if own.by.Record.Names(holder) || own.by.Record.Left(live) || release.IsKeptFor(live, l.group, own.by.Package) {
			return nil
		}
	}
	if own.by.Target.Adopts() {
		return nil
	}
	return conflict(fmt.Errorf("%s exists and is not managed by kubepkg", key), "take it over in place with `%s`", own.adoption())
}

// inheritsCRD reports whether live is a CRD that a removed package left behind, or that passes to the claim's package.
func (l *Ledger) inheritsCRD(own claim, live *unstructured.Unstructured) bool {
	if !object.IsCRD(live) {
		return false
	}
	passesOn := live.GetAnnotations()[api.AnnotationOwnedBy] != "" && slices.Contains(l.ownedCRDs[own.by.Package], live.GetName())
	return passesOn || live.GetLabels()[release.LabelLeftBy] != ""
}

func conflict(err error, nextStep string, args ...any) error {
	return status.WithReason(api.ReasonConflict, hint.With(err, nextStep, args...))
}

func releaseConflict(other string, own claim) error {
	err := fmt.Errorf("both %s and %s claim the release %s", other, own.label, own.Ref)
	if target := own.by.Target; target != nil && target.FromPlatform {
		return conflict(err, "if %s is the new name of %s, pass --prune, which hands the release over; else give it another releaseName or namespace", own.by.Package, other)
	}
	return conflict(err, "set spec.components.%s.releaseName or namespace in the Package %s", own.Component, own.by.Package)
}

func objectConflict(obj *unstructured.Unstructured, other, own string) error {
	reason := api.ReasonConflict
	if object.IsCRD(obj) {
		reason = api.ReasonCRDOwnershipConflict
	}
	return status.WithReason(reason, hint.With(fmt.Errorf("both %s and %s have %s", other, own, object.KeyOf(obj)),
		"switch it off or rename it in one of them, through its values"))
}
