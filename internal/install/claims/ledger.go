// Package claims works out who holds each release, object and CRD once a plan is applied.
//
// The State and the rendered changes of a plan go in. A Ledger comes out, with the conflicts of each
// change. The Ledger then answers what a release may take over.
//
// A release or an object has one holder: of two changes that claim the same, the later is refused.
// Nothing here reads a cluster, except through the Reader that the caller gives.
package claims

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// Reader reads what a State does not hold.
type Reader interface {
	// Release reads the newest revision of a release, whoever made it. It returns nil if there is none.
	Release(ctx context.Context, ref release.Ref) (*release.Release, error)
	// CRDOwners maps each CRD that is marked as a package's to that package.
	CRDOwners(ctx context.Context) (map[string]release.CRDOwner, error)
}

// Input is what a Ledger is built from.
type Input struct {
	State *state.State
	// Group is the API group of the packages.
	Group string
	// InFlight are the changes of earlier plans that are still being applied.
	InFlight []Claimant
	// Planned are the plan's changes, in order.
	Planned []Claimant
	Reader  Reader
}

// Claimant is the change of one package.
type Claimant struct {
	Intent *intent.Intent
	// Applies says that it makes a revision, and so writes its releases and takes its CRDs.
	Applies  bool
	Releases []Release
	Drops    []Drop
}

// Release is a release that a package will have.
type Release struct {
	release.Ref
	Component string
	// Hook says that the release is uninstalled again once the upgrade is done.
	Hook bool
	// Privileged says that its namespace must allow privileged pods.
	Privileged bool
	// Current is the release as it stands, whoever made it, or nil.
	Current *release.Summary
	// Rendered is nil for a release that does not change.
	Rendered *release.Rendered
}

// Finding is what Build found for one planned change.
type Finding struct {
	// Conflicts keep the change from being applied.
	Conflicts []error
	// Refused names the components whose release it may not take over.
	Refused []string
	// Drops are the claimant's, without the releases that another change takes over.
	Drops []Drop
	// CRDs are those that the package marks as its own. For a removal, they are those that it owns
	// and that no other change takes.
	CRDs []string
}

// Ledger knows the holders. Once it is built, only ClaimLate changes it, and goroutines may share it.
type Ledger struct {
	state  *state.State
	group  string
	reader Reader

	// planned has each package's change in the plan.
	planned map[string]*intent.Intent
	// releases has the claim to each release, and objects has the release that each rendered object is in.
	releases map[release.Ref]claim
	objects  map[object.Key]release.Ref
	dropped  map[release.Ref]bool
	// crds has the first package that lists or brings each CRD, and ownedCRDs has those that each will own.
	crds      map[string]string
	ownedCRDs map[string][]string

	// late is like objects, for the releases that were rendered when their turn came.
	lateMu sync.Mutex
	late   map[object.Key]release.Ref
}

// claim is a package's claim to a release.
type claim struct {
	Release
	by *intent.Intent
	// label names the component for people.
	label string
	// refused says that the release exists, and is not the package's to take.
	refused bool
}

func (c Claimant) claim(rel Release) claim {
	return claim{Release: rel, by: c.Intent, label: c.Intent.Label(rel.Component, len(c.Releases)+len(c.Drops))}
}

func (c claim) sameHolder(other claim) bool {
	return c.by.Package == other.by.Package && c.Component == other.Component
}

// Build returns the Ledger, and a Finding for each of the planned changes, in their order.
func Build(ctx context.Context, in Input) (*Ledger, []Finding) {
	l := &Ledger{
		state: in.State, group: in.Group, reader: in.Reader,
		planned: map[string]*intent.Intent{}, releases: map[release.Ref]claim{}, objects: map[object.Key]release.Ref{},
		dropped: map[release.Ref]bool{}, crds: map[string]string{}, ownedCRDs: map[string][]string{}, late: map[object.Key]release.Ref{},
	}
	for _, claimant := range in.InFlight {
		l.enter(claimant) // Its conflicts were found when it was planned.
	}
	findings := make([]Finding, len(in.Planned))
	for i, claimant := range in.Planned {
		l.enterPlanned(claimant)
		findings[i].Conflicts = l.enter(claimant)
	}
	// A change may take what a later one gives up, so takeovers are judged once all claims are in.
	for i, claimant := range in.Planned {
		refused, conflicts := l.judgeReleases(claimant)
		findings[i].Refused, findings[i].Conflicts = refused, append(findings[i].Conflicts, conflicts...)
		findings[i].Drops = slices.DeleteFunc(slices.Clone(claimant.Drops), func(drop Drop) bool {
			_, takenOver := l.releases[drop.Ref]
			return takenOver
		})
	}
	for i, claimant := range in.Planned {
		crds, conflicts := l.judgeCRDs(ctx, claimant, findings[i].Refused)
		findings[i].CRDs, findings[i].Conflicts = crds, append(findings[i].Conflicts, conflicts...)
		l.ownedCRDs[claimant.Intent.Package] = crds
	}
	return l, findings
}

func (l *Ledger) enterPlanned(claimant Claimant) {
	name := claimant.Intent.Package
	l.planned[name] = cmp.Or(l.planned[name], claimant.Intent)
	for _, drop := range claimant.Drops {
		l.dropped[drop.Ref] = true
	}
	for _, crd := range claimant.crdNames(nil) {
		l.crds[crd] = cmp.Or(l.crds[crd], name)
	}
}

// enter records a claimant's releases and objects, and returns a conflict for each that is taken already.
func (l *Ledger) enter(claimant Claimant) (conflicts []error) {
	for _, rel := range claimant.Releases {
		own := claimant.claim(rel)
		if other, taken := l.releases[rel.Ref]; taken {
			conflicts = append(conflicts, releaseConflict(other.label, own))
			continue
		}
		l.releases[rel.Ref] = own
		if rel.Rendered == nil {
			continue
		}
		for _, obj := range rel.Rendered.Objects {
			key := object.KeyOf(obj)
			// Objects with a generated name have no name yet, so they cannot clash.
			if other, taken := l.objects[key]; taken && other != rel.Ref && key.Name != "" {
				conflicts = append(conflicts, objectConflict(obj, l.releases[other].label, own.label))
				continue
			}
			l.objects[key] = rel.Ref
		}
	}
	return conflicts
}

// HeldByAnother reports whether a change of another package than pkg claims a release.
func (l *Ledger) HeldByAnother(ref release.Ref, pkg string) bool {
	holder, claimed := l.releases[ref]
	return claimed && holder.by.Package != pkg
}

// willHold reports whether one of our releases has an object once the plan is applied.
func (l *Ledger) willHold(ctx context.Context, ref release.Ref, key object.Key) (bool, error) {
	has := func(lists ...[]*unstructured.Unstructured) bool {
		return slices.ContainsFunc(slices.Concat(lists...), func(obj *unstructured.Unstructured) bool { return object.KeyOf(obj) == key })
	}
	if rendered := l.releases[ref].Rendered; rendered.Complete() {
		return has(rendered.Objects, rendered.CRDs), nil
	}
	if l.dropped[ref] || l.state.Releases[ref].Status == release.Uninstalled {
		return false, nil
	}
	rel, err := l.reader.Release(ctx, ref)
	return rel != nil && has(rel.Objects, rel.CRDs), err
}
