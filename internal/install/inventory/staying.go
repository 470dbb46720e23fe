package inventory

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// staying is what our releases have once the plan is applied.
type staying struct {
	heirs       map[object.Key]prune.Heir
	occupied    map[string]bool
	used        map[object.Key]bool
	uninstalled map[release.Ref]bool
	unread      []unreadRelease
}

type unreadRelease struct {
	release.Summary
	err error
}

// readStaying reads every release that no change touches, since any of them may have an object that another now holds.
func (inv *Inventory) readStaying(ctx context.Context) staying {
	touched := map[release.Ref]bool{}
	for _, change := range inv.changes {
		for _, ref := range slices.AppendSeq(slices.Clone(change.Dropped), maps.Keys(change.Rewritten)) {
			touched[ref] = true
		}
	}
	untouched := slices.DeleteFunc(slices.Clone(inv.ours), func(rel release.Summary) bool { return touched[rel.Ref] || rel.Status == release.Uninstalled })
	slices.SortFunc(untouched, func(a, b release.Summary) int { return a.Compare(b.Ref) })
	read, errs := make([]*release.Release, len(untouched)), make([]error, len(untouched))
	_ = kube.Each(untouched, func(i int, rel release.Summary) error {
		read[i], errs[i] = inv.releases(ctx, rel.Ref)
		return nil
	})

	s := staying{heirs: map[object.Key]prune.Heir{}, occupied: map[string]bool{}, used: map[object.Key]bool{}, uninstalled: map[release.Ref]bool{}}
	for i, rel := range untouched {
		if errs[i] != nil {
			s.unread = append(s.unread, unreadRelease{rel, errs[i]})
		}
		s.add(prune.Heir{Ref: rel.Ref, Package: rel.Package}, read[i].InEffect(), rel.Status == release.Deployed)
	}
	for _, change := range inv.changes {
		for ref, rewrite := range change.Rewritten {
			objects := rewrite.Objects
			if rewrite.Partial {
				// What its chart has now is taken to stay. If the release cannot be read, its own change is refused.
				current, _ := inv.releases(ctx, ref)
				objects = append(slices.DeleteFunc(current.InEffect(), release.Describes), objects...)
			}
			s.add(prune.Heir{Ref: ref, Package: change.Package}, objects, false)
		}
		for _, ref := range change.Dropped {
			s.uninstalled[ref] = true
		}
	}
	return s
}

// add notes a release's objects. A settled release is deployed and will not write them again.
func (s staying) add(heir prune.Heir, objects []*unstructured.Unstructured, settled bool) {
	s.occupied[heir.Namespace] = true
	for _, obj := range objects {
		if settled {
			heir.Manifest = obj
		}
		s.heirs[object.KeyOf(obj)], s.occupied[obj.GetNamespace()] = heir, true
		for _, key := range object.Uses(obj) {
			s.used[key] = true
		}
	}
}

// occupied has the namespaces that a package must not delete, because something stays in them.
func (inv *Inventory) occupied(ctx context.Context, pkg string) map[string]bool {
	occupied := maps.Clone(inv.staying.occupied)
	for _, other := range inv.changes {
		if !other.KeepsData || other.Package == pkg {
			continue
		}
		for _, ref := range other.Dropped {
			// If the release cannot be read, its own change is refused.
			dropped, _ := inv.releases(ctx, ref)
			for _, obj := range dropped.InEffect() {
				occupied[obj.GetNamespace()] = true
			}
		}
	}
	return occupied
}
