package preflight

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/replace"
)

const skipIfAccepted = "if an earlier step will make the object valid, pass --skip-dry-run"

// try makes the change as a dry run, as far as the cluster allows today. It returns the server's result, or nil.
func (c *checker) try(ctx context.Context, k *check, change merge.Change, inPlace bool) *unstructured.Unstructured {
	var after *unstructured.Unstructured
	var err error
	ctx = kube.WarningsAbout(ctx, object.KeyOf(k.object))
	switch {
	case !inPlace:
		c.tryElsewhere(kube.WithoutWarnings(ctx), k)
	case k.role == hook, k.component.Afresh, change.Live != nil && change.Live.GetDeletionTimestamp() != nil:
		c.tryAsNew(ctx, k)
	case kube.IsFailedJob(change.Live):
		if c.tryAsNew(ctx, k); release.HolderOf(change.Live) == k.component.Ref && !release.IsKept(change.Live) && !c.input.Verbatim {
			k.replaces = append(k.replaces, replace.OfFailedJob(k.component.Ref, change))
		}
	case k.role == fromCRDs:
		after, err = crd.DryRun(ctx, c.cluster, k.object, change.Live)
	default:
		after, err = merge.DryRun(ctx, c.cluster, change)
	}
	if err != nil {
		c.noteRefusal(ctx, k, change, err)
	}
	return after
}

// tryElsewhere is for an object whose namespace does not exist yet. A malformed one is refused in any
// namespace, and it takes two to tell that from the doing of one namespace's own defaults.
func (c *checker) tryElsewhere(ctx context.Context, k *check) {
	err := merge.Validate(ctx, c.cluster, k.object, metav1.NamespaceDefault)
	if !isMalformed(err) {
		return
	}
	if second := merge.Validate(ctx, c.cluster, k.object, corev1.NamespaceNodeLease); second != nil {
		k.refuse(err)
	}
}

// tryAsNew is for an object that is not patched.
func (c *checker) tryAsNew(ctx context.Context, k *check) {
	if err := merge.Validate(ctx, c.cluster, k.object, k.object.GetNamespace()); isMalformed(err) && !c.getsNewDefaults(k.object) {
		k.refuse(err)
	}
}

// isMalformed reports whether a refusal is of the object itself, and so holds although the dry run differed from the real write.
func isMalformed(err error) bool {
	malformed := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
	return malformed && !kube.IsDeniedByPolicy(err) && !kube.Says(err, "already allocated")
}

// getsNewDefaults is true of a Pod that today's LimitRange may have made invalid.
func (c *checker) getsNewDefaults(obj *unstructured.Unstructured) bool {
	return object.IsPod(obj) && c.judgedAnew(obj)
}

func (c *checker) noteRefusal(ctx context.Context, k *check, change merge.Change, err error) {
	notAdmitted := apierrors.IsForbidden(err) || kube.IsDeniedByPolicy(err)
	switch {
	case kube.Says(err, "does not support dry run"):
	case kube.IsWebhookDown(err):
		k.warnf("%s could not be checked, since an admission webhook does not answer", object.KeyOf(k.object))
	case apierrors.IsNotFound(err), notAdmitted && kube.Says(err, "not found", "was found", "does not exist"):
		// It refers to something, such as a service account or a role, that the plan may make first.
	case kube.Says(err, "violates PodSecurity"):
		k.warnf("%v; that is no obstacle if the component is privileged", err)
	case k.role == member && c.noteObstacle(ctx, k, change, err):
	case notAdmitted && c.judgedAnew(k.object), c.getsNewDefaults(k.object):
		k.warnf("%v; the plan changes a namespace, quota or policy that affects it, so it is checked when it is applied", err)
	case isMalformed(err):
		k.refuse(err)
	case kube.IsDeniedByPolicy(err):
		k.unlessMended(hint.With(err, skipIfAccepted))
	default:
		k.refuse(hint.With(err, skipIfAccepted))
	}
}

// noteObstacle reports whether a refusal is one that deleting something would end.
func (c *checker) noteObstacle(ctx context.Context, k *check, change merge.Change, refusal error) bool {
	component := k.component
	obstacle, err := replace.Find(ctx, c.cluster, component.Ref, change, refusal, component.Fates)
	switch {
	case err != nil:
		k.refuse(errors.Join(refusal, err))
	case obstacle == nil:
		return false
	case !c.input.Verbatim && obstacle.MayGo(func(*unstructured.Unstructured) bool { return component.Options.Replace }):
		k.replaces, k.warnings = append(k.replaces, obstacle), append(k.warnings, obstacle.Warnings...)
	case !obstacle.InPlace() && (component.Follows || c.judgedAnew(k.object)):
		k.warnf("%v; it is checked again when it is applied", obstacle)
	case component.HooksFirst && !component.Options.SkipDryRun:
		k.doubts = append(k.doubts, obstacle)
		k.warnf("%v; unless a hook fixes that, the change stops before any object is written; %s", obstacle, obstacle.Hint())
	case c.input.Verbatim:
		k.refuse(obstacle.ByHand())
	default:
		k.refuse(obstacle)
	}
	return true
}
