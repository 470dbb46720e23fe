package state

import (
	"slices"

	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Divergence is a release that is no longer as a package's newest revision left it.
type Divergence struct {
	release.Ref
	// Missing says that it is gone. Otherwise it has a revision that the package's does not know of.
	Missing bool
}

// Diverged lists such releases, if the newest revision was applied in full. The record must have been read with its releases.
func (r *Record) Diverged() []Divergence {
	if !r.Classify().Good() || r.Terminating() {
		return nil
	}
	var diverged []Divergence
	latest := r.Latest()
	for _, component := range latest.Spec.Components {
		ref, recorded := RefOf(component), latest.BackendRevision(component.Name)
		if slices.Contains(r.Unread, ref.Namespace) {
			continue
		}
		rel, runs := r.release(ref)
		// kubepkg 1.3 did not always number its releases, nor record their numbers.
		numbered := recorded != 0 && rel.Revision != 0
		if !runs || rel.Status != release.Deployed || numbered && rel.Revision != recorded {
			diverged = append(diverged, Divergence{Ref: ref, Missing: !runs})
		}
	}
	return diverged
}

// release finds one of the package's releases, unless it is uninstalled.
func (r *Record) release(ref release.Ref) (release.Summary, bool) {
	installed := r.installedReleases()
	if i := slices.IndexFunc(installed, func(rel release.Summary) bool { return rel.Ref == ref }); i >= 0 {
		return installed[i], true
	}
	return release.Summary{}, false
}

func (r *Record) installedReleases() []release.Summary {
	return slices.DeleteFunc(slices.Clone(r.Releases), func(rel release.Summary) bool { return rel.Status == release.Uninstalled })
}
