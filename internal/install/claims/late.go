package claims

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// ClaimLate enters the objects of a release that was rendered only when its turn came. It returns a
// conflict for each that another release of the plan has.
func (l *Ledger) ClaimLate(by release.Ref, objects []*unstructured.Unstructured) error {
	l.lateMu.Lock()
	defer l.lateMu.Unlock()
	var conflicts []error
	for _, obj := range objects {
		key := object.KeyOf(obj)
		other, taken := l.objects[key]
		if !taken {
			other, taken = l.late[key]
		}
		if taken && other != by && key.Name != "" {
			conflicts = append(conflicts, objectConflict(obj, l.releases[other].label, l.releases[by].label))
		} else {
			l.late[key] = by
		}
	}
	return errors.Join(conflicts...)
}

// MayTakeLate is MayTake for such a release. If the plan did not foresee that it has the object, the
// holder is read again, since the run may have written that meanwhile.
func (l *Ledger) MayTakeLate(ctx context.Context, by release.Ref, live *unstructured.Unstructured, get func(context.Context, release.Ref, int) (*release.Release, error)) error {
	key, holder := object.KeyOf(live), release.HolderOf(live)
	if foreseen := l.objects[key] == by; !foreseen && holder != (release.Ref{}) {
		now, err := get(ctx, holder, 0)
		if err != nil {
			return err
		}
		if now != nil && now.Package != "" && now.Status != release.Uninstalled && object.ByKey(now.Objects)[key] != nil {
			return objectConflict(live, now.Package, l.releases[by].label)
		}
	}
	return l.MayTake(ctx, by, live)
}
