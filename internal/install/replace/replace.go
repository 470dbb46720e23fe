// Package replace finds out whether a write that the server refuses would pass if something were deleted first.
//
// A refused write goes in. An Obstacle comes out: the object itself, if it cannot be changed in place, or
// the objects that go in the same change and may hold what it needs. It sends only reads and dry runs. The
// plan and the run both ask it, so that they refuse in the same words.
package replace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Obstacle is what stands in the way of one write. As an error it names the cause and the way on.
type Obstacle struct {
	// Of is the release that writes.
	Of    release.Ref
	Write merge.Change
	// Predecessors are the objects that may be in the way. Without any, the object itself is.
	Predecessors prune.List
	// Loss says what making the object anew would lose. If it is set, the object is never replaced.
	Loss string
	// First are the merge patches that let a new StatefulSet take over the pods and the claims of the old one.
	First []*unstructured.Unstructured
	// Warnings say what replacing does not achieve.
	Warnings []string

	refusal error
	// fields are those that cannot change, where the server does not name them.
	fields []string
}

// Find returns nil if no deletion would help. fates are those of the objects that the package gives up.
func Find(ctx context.Context, cluster *kube.Cluster, of release.Ref, write merge.Change, refusal error, fates prune.List) (*Obstacle, error) {
	o := &Obstacle{Of: of, Write: write, refusal: refusal}
	if write.Live != nil && mayBeImmutable(refusal) && fitsAsNew(merge.Validate(kube.WithoutWarnings(ctx), cluster, write.Desired, write.Desired.GetNamespace())) {
		return o, o.examine(ctx, cluster)
	}
	if o.Predecessors = predecessors(write.Desired, refusal, fates); len(o.Predecessors) > 0 {
		return o, nil
	}
	return nil, context.Cause(ctx)
}

// Try is Find for a write that has not been tried yet, and whose live object is not read yet.
func Try(ctx context.Context, cluster *kube.Cluster, of release.Ref, write merge.Change, fates prune.List) (_ *Obstacle, err error) {
	if write.Live, err = cluster.Get(ctx, write.Desired); err != nil {
		return nil, err
	}
	if write.Live != nil && write.Live.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	if _, refusal := merge.DryRun(ctx, cluster, write); refusal != nil {
		return Find(ctx, cluster, of, write, refusal, fates)
	}
	return nil, nil
}

func (o *Obstacle) examine(ctx context.Context, cluster *kube.Cluster) error {
	after, err := o.Write.Predict()
	if err != nil {
		return err
	}
	var owned []object.Key
	if !object.IsStatefulSet(o.Write.Live) {
		if owned, err = inventory.Owned(ctx, cluster, o.Write.Live); err != nil {
			return err
		}
	}
	if o.Loss = lossOf(o.Write, after, owned); !object.IsStatefulSet(o.Write.Live) {
		return nil
	}
	return o.examineStatefulSet(ctx, cluster, after)
}

// mayBeImmutable takes a policy's word for it, since making an object anew must not become a way round a policy.
func mayBeImmutable(refusal error) bool {
	if kube.IsDeniedByPolicy(refusal) {
		return kube.Says(refusal, "immutable", "cannot be changed", "cannot change", "may not change", "can't be changed")
	}
	return apierrors.IsInvalid(refusal) && !isTaken(refusal)
}

// fitsAsNew judges the server's answer to the object as a new one. The old one may hold its port or its quota.
func fitsAsNew(answer error) bool { return answer == nil || isTaken(answer) }

func isTaken(refusal error) bool { return kube.Says(refusal, "already allocated", "exceeded quota") }

// predecessors lists the objects of the same kind that go anyway. If the refusal names some, only those count.
func predecessors(successor *unstructured.Unstructured, refusal error, fates prune.List) prune.List {
	if !kube.IsDeniedByPolicy(refusal) && !isTaken(refusal) {
		return nil
	}
	going := fates.With(prune.Delete).Where(func(entry prune.Entry) bool {
		return entry.Key().GroupKind() == object.KeyOf(successor).GroupKind() && !entry.Deferred && !entry.IsData()
	})
	words := strings.FieldsFunc(refusal.Error(), func(r rune) bool { return strings.ContainsRune(" /\"':,;()[]", r) })
	if named := going.Where(func(entry prune.Entry) bool { return slices.Contains(words, entry.Live.GetName()) }); len(named) > 0 {
		return named
	}
	return going
}

// InPlace reports whether the object itself is in the way.
func (o *Obstacle) InPlace() bool { return len(o.Predecessors) == 0 }

// Key identifies the object that is written.
func (o *Obstacle) Key() object.Key { return object.KeyOf(o.Write.Desired) }

// Goes lists the live objects that are deleted to let the write through.
func (o *Obstacle) Goes() []*unstructured.Unstructured {
	if o.InPlace() {
		return []*unstructured.Unstructured{o.Write.Live}
	}
	return o.Predecessors.Objects()
}

// MayGo reports whether the obstacle may be removed, given what a person lets go. A finished Job of the release needs nobody's word.
func (o *Obstacle) MayGo(consent func(live *unstructured.Unstructured) bool) bool {
	if live := o.Write.Live; o.InPlace() && o.Loss == "" && object.IsJob(live) && object.HasEnded(live) {
		if release.HolderOf(live) == o.Of || release.HolderOf(live) == (release.Ref{}) && release.IsHook(live) {
			return true
		}
	}
	return o.Loss == "" && !slices.ContainsFunc(o.Goes(), func(live *unstructured.Unstructured) bool { return !consent(live) })
}

// Anew is the manifest of the object that replaces the live one. It has the replicas that a change in place would have kept.
func (o *Obstacle) Anew() *unstructured.Unstructured {
	anew := o.Write.Desired.DeepCopy()
	if after, err := o.Write.Predict(); err == nil && object.RollsPods(anew) {
		if replicas, set, _ := unstructured.NestedInt64(after.Object, "spec", "replicas"); set {
			_ = unstructured.SetNestedField(anew.Object, replicas, "spec", "replicas") // The server has taken its spec for a map.
		}
	}
	return anew
}

func (o *Obstacle) Error() string {
	if len(o.fields) > 0 {
		return fmt.Sprintf("%s: %s cannot be changed in place", o.Key(), strings.Join(o.fields, " and "))
	}
	return o.refusal.Error()
}

func (o *Obstacle) Unwrap() error { return o.refusal }

// Hint names a way on that loses nothing.
func (o *Obstacle) Hint() string {
	const flag = "pass --replace, or set upgrade.replace in the Package,"
	switch {
	case !o.InPlace():
		return fmt.Sprintf("if the conflict is with %s, which this change deletes, %s to delete it first", o.Predecessors[0].Key(), flag)
	case o.Loss != "" && !object.IsData(o.Write.Live) && !release.IsKept(o.Write.Live):
		// An object that loses its name goes with the change, unless it is data.
		return fmt.Sprintf("keep the field's value, or annotate the object with %s=keep and rename it in the chart; kubepkg will not recreate it, since %s",
			release.AnnotationResourcePolicy, o.Loss)
	case o.Loss != "":
		return "keep the field's value, or rename the object; kubepkg will not recreate it, since " + o.Loss
	case object.IsStatefulSet(o.Write.Live):
		return flag + " to recreate it; its pods and claims stay"
	}
	return flag + " to delete and recreate it"
}

// ByHand is the obstacle as an error for a backend that cannot remove it.
func (o *Obstacle) ByHand() error {
	first := o.Goes()[0]
	command := fmt.Sprintf("kubectl delete %s %s", strings.ToLower(object.KeyOf(first).GroupKind().String()), first.GetName())
	if first.GetNamespace() != "" {
		command += " -n " + first.GetNamespace()
	}
	if object.IsStatefulSet(first) {
		command += " --cascade=orphan"
	}
	if o.Loss != "" {
		return o
	}
	return hint.With(errors.New(o.Error()), "this backend replaces nothing; keep the value, or first run `%s`", command)
}

// OfFailedJob is the obstacle of a Job that has failed. It can neither be changed nor run again.
func OfFailedJob(of release.Ref, write merge.Change) *Obstacle {
	return &Obstacle{Of: of, Write: write, refusal: fmt.Errorf("%s has failed", object.KeyOf(write.Live))}
}
