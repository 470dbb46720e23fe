// Package prune decides what becomes of each object that a change no longer has.
//
// The live objects that a package gives up go in, with what stays in the cluster and what was said about
// data. A List comes out, which the plan shows and the gate enforces. No other code decides that an object
// of a release is deleted.
//
// An object that another release has is never deleted, and data is deleted only if that was asked for.
package prune

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Fate is what becomes of an object.
type Fate int

// The fates. The zero value deletes nothing.
const (
	// Keep leaves an object that is not the package's to delete.
	Keep Fate = iota
	// Leave makes it a leftover, which the package can take back or delete later.
	Leave
	// HandOver leaves it for another release, which will write it.
	HandOver
	// Return gives it back to a release that has had it in its manifest all along, and is not applied again.
	Return
	Delete
)

// Candidate is a live object that a package gives up.
type Candidate struct {
	// Live has no UID if the caller may not read it.
	Live *unstructured.Unstructured
	// From is the release that has had it. It is zero for a CRD, which belongs to the package.
	From release.Ref
	// Manifests are its forms in that release's revisions that are in effect, oldest first.
	Manifests []*unstructured.Unstructured
	// Leftover says that an earlier change has left it in place.
	Leftover bool
	// Spared says that Helm would leave it, because of its chart's resource policy or because a hook made it.
	Spared bool
	// Unmarked says that it has lost the release's marks, so that it may be someone's own by now.
	Unmarked bool
	// Custom says that its kind is not built into Kubernetes.
	Custom bool
	// Takes is the data that deleting it would delete too.
	Takes []object.Key
	// Strands are the claims that it has made, and that outlive it.
	Strands []object.Key
	// Contents are the objects in it, if it is a namespace.
	Contents []*unstructured.Unstructured
}

// Key identifies the object.
func (c Candidate) Key() object.Key { return object.KeyOf(c.Live) }

// IsData reports whether deleting the object would delete stored data.
func (c Candidate) IsData() bool { return object.IsData(c.Live) || len(c.Takes) > 0 }

// isSecret is false for the Secret in which a backend passes values to its controller.
func (c Candidate) isSecret() bool { return object.IsSecret(c.Live) && !release.Describes(c.Live) }

// irreplaceable reports whether the object may hold something that its chart cannot make again.
func (c Candidate) irreplaceable() bool {
	return c.IsData() || c.isSecret() || c.Custom && !release.Describes(c.Live)
}

// Heir is a release that has an object once the plan is applied.
type Heir struct {
	release.Ref
	Package string
	// Manifest is set if the release is deployed and stays as it is.
	Manifest *unstructured.Unstructured
}

// Input is all that a List depends on.
type Input struct {
	Candidates []Candidate
	Heirs      map[object.Key]Heir
	// Occupied has the namespaces in which a release, or an object of one, stays.
	Occupied map[string]bool
	// Used has the claims and the Secrets that the objects of those releases refer to.
	Used map[object.Key]bool
	// Uninstalled has the releases that the plan uninstalls.
	Uninstalled map[release.Ref]bool
	// Removal says that the package goes. Nothing undoes that, so data need not wait for its success.
	Removal bool
	// HasStrays says that a release of the package is left alone. Its data may need the package's Secrets.
	HasStrays bool
	// DeletesData reports whether the data, or the Secret left with data, that has a UID may go.
	DeletesData func(types.UID) bool
	// RestoredRevision is set for a rollback. It gives the revision that a release returns to, or 0.
	RestoredRevision func(release.Ref) int
	// MayDelete, if set, narrows what may go. What it refuses becomes a leftover.
	MayDelete func(live *unstructured.Unstructured) bool
}

// Decide gives each candidate its fate.
func Decide(in Input) List {
	list := make(List, len(in.Candidates))
	for i, candidate := range in.Candidates {
		list[i] = Entry{Candidate: candidate, Fate: in.fateOf(candidate), Heir: in.Heirs[candidate.Key()]}
	}
	slices.SortStableFunc(list, func(a, b Entry) int { return a.Key().Compare(b.Key()) })
	list.reconcileCRDs()
	// Data is of no use without its password, so Secrets stay with it, and go no sooner.
	// A removal that is resumed no longer sees the data of the releases that have gone, and so assumes some.
	dataStays := in.Removal || in.HasStrays || slices.ContainsFunc(list, Entry.leavesData)
	for i, entry := range list {
		if entry.Fate == Delete && entry.isSecret() && dataStays && !in.DeletesData(entry.Live.GetUID()) {
			list[i].Fate = Leave
		}
	}
	for i, entry := range list {
		if entry.Fate == Delete && object.IsNamespace(entry.Live) && in.staysIn(entry, list) {
			list[i].Fate = Keep
		}
	}
	dataGoes := slices.ContainsFunc(list, func(e Entry) bool { return e.Fate == Delete && e.IsData() })
	for i, entry := range list {
		list[i].Deferred = entry.Fate == Delete && !in.Removal && (entry.IsData() || entry.isSecret() && dataGoes)
	}
	return list
}

func (in Input) fateOf(c Candidate) Fate {
	heir, inherited := in.Heirs[c.Key()]
	switch {
	case c.Unmarked:
		return Keep
	case inherited && heir.Manifest != nil:
		return Return
	case inherited:
		return HandOver
	case c.Spared, in.keeps(c):
		return Keep
	case in.Used[c.Key()]:
		return Leave
	case (c.IsData() || c.Leftover && c.irreplaceable()) && !in.DeletesData(c.Live.GetUID()):
		return Leave
	case in.MayDelete != nil && !in.MayDelete(c.Live):
		return Leave
	}
	return Delete
}

func (in Input) keeps(c Candidate) bool {
	name := c.Live.GetName()
	switch {
	case object.IsCRD(c.Live):
		// A CRD is a candidate only under crdPolicy: Delete, which overrides its resource policy.
		return false
	case release.IsKept(c.Live):
		return true
	case object.IsNamespace(c.Live) && (name == c.From.Namespace || in.Occupied[name]):
		return true
	}
	// A rollback never deletes an object that existed before its release took it over.
	return in.RestoredRevision != nil && release.TakenAfter(c.Live, in.RestoredRevision(c.From))
}

// leavesData reports whether the entry is, or has made, data that stays unused. A namespace that is kept for others is none.
func (e Entry) leavesData() bool {
	switch e.Fate {
	case Leave:
		return e.IsData() || len(e.Strands) > 0
	case Keep:
		return e.IsData() && !object.IsNamespace(e.Live) || len(e.Strands) > 0
	case Delete:
		return len(e.Strands) > 0
	}
	return false
}
