package state

import (
	"cmp"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// setStraysApart takes from Releases those that only carry the package's label. Anyone with rights in one
// namespace can set a label, so a release is the package's only if a revision, the Package's note of one, or the stored target names it.
// An uninstalled release has nothing left to run or to delete, so its label is enough.
func (r *Record) setStraysApart() {
	if len(r.Releases) == 0 {
		return
	}
	named := r.named(r.Revisions)
	var own []release.Summary
	for _, rel := range r.Releases {
		if slices.Contains(named, rel.Ref) || rel.Status == release.Uninstalled {
			own = append(own, rel)
		} else {
			r.Strays = append(r.Strays, rel)
		}
	}
	r.Releases = own
}

// named lists the releases of some revisions, of the Package's note of one, and of the stored target.
func (r *Record) named(revisions []*api.PackageRevision) []release.Ref {
	named := r.namedByTarget()
	if r.Package != nil {
		named = append(named, r.lastApplied().Releases...)
	}
	for _, revision := range revisions {
		named = append(named, r.namedBy(revision)...)
	}
	return named
}

// Names reports whether a revision on record names a release.
func (r *Record) Names(ref release.Ref) bool {
	return slices.ContainsFunc(r.Revisions, func(revision *api.PackageRevision) bool { return slices.Contains(r.namedBy(revision), ref) })
}

// Needs reports whether a revision must stay on record, however short the history is kept. That is so for the
// last good one, for one that bars the way back to that, for the last to name a release that a failure has left,
// and for the failure that has just been rolled back, which has the cause and starts the pause before the next try.
func (r *Record) Needs(revision *api.PackageRevision) bool {
	good := r.LastGood()
	_, failed := r.Failures(Desired(r.Latest()))
	return revision == good || revision == failed || revision == r.UnsafeSince(good) || !r.Classify().Good() && r.lastToName(revision)
}

// lastToName reports whether a revision is the newest to name one of the package's installed releases.
// Without it, that release would be taken for a stray.
func (r *Record) lastToName(revision *api.PackageRevision) bool {
	newer := &Record{Name: r.Name, Revisions: r.Revisions[slices.Index(r.Revisions, revision)+1:]}
	return slices.ContainsFunc(r.Releases, func(rel release.Summary) bool {
		return rel.Status != release.Uninstalled && slices.Contains(r.namedBy(revision), rel.Ref) && !newer.Names(rel.Ref)
	})
}

// namedBy lists the releases of a revision, with those of its hooks.
func (r *Record) namedBy(revision *api.PackageRevision) []release.Ref {
	var refs []release.Ref
	for _, component := range revision.Spec.Components {
		refs = append(refs, RefOf(component))
	}
	if snapshot := revision.Spec.Snapshot; snapshot != nil {
		refs = append(refs, r.releasesOf(&snapshot.Source, &snapshot.Package, revision.Spec.Variant)...)
	}
	return refs
}

func (r *Record) namedByTarget() []release.Ref {
	if r.Package == nil || r.Source == nil {
		return nil
	}
	return r.releasesOf(&r.Source.Spec, &r.Package.Spec, cmp.Or(r.Package.Spec.Variant, r.RunningVariant()))
}

func (r *Record) releasesOf(source *api.PackageSourceSpec, pkg *api.PackageSpec, variantName string) []release.Ref {
	variant := source.Variant(variantName)
	if variant == nil {
		return nil
	}
	var refs []release.Ref
	for i := range variant.Components {
		if component := &variant.Components[i]; component.Install != nil {
			if spec, enabled := release.SpecOf(r.Name, source, pkg, variant, component); enabled {
				refs = append(refs, spec.Ref)
			}
		}
	}
	return refs
}

// CurrentNamespaces are those of the releases that run, or that are about to.
func (r *Record) CurrentNamespaces() []string {
	return namespacesOf(r.named(slices.DeleteFunc([]*api.PackageRevision{r.Latest(), r.LastGood()}, func(revision *api.PackageRevision) bool { return revision == nil })))
}
