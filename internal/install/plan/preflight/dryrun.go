package preflight

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// try makes the change as a dry run, as far as the cluster allows today. It returns the server's result, or nil.
func (c *checker) try(ctx context.Context, k *check, change merge.Change, inPlace bool) *unstructured.Unstructured {
	var after *unstructured.Unstructured
	var err error
	switch {
	case !inPlace:
		// The object cannot be tried where it belongs, but a malformed one is refused in any namespace.
		k.noteMalformed(merge.Validate(kube.WithoutWarnings(ctx), c.cluster, k.object, metav1.NamespaceDefault))
	case k.role == hook, k.component.Afresh, kube.IsFailedJob(change.Live), change.Live != nil && change.Live.GetDeletionTimestamp() != nil:
		k.noteMalformed(merge.Validate(ctx, c.cluster, k.object, k.object.GetNamespace()))
	case k.role == fromCRDs:
		after, err = crd.DryRun(ctx, c.cluster, k.object, change.Live)
	default:
		after, err = merge.DryRun(ctx, c.cluster, change)
	}
	if err != nil {
		k.noteRefusal(err, change.Live)
	}
	return after
}

// noteMalformed reports only errors in the object itself, since the dry run differed from the real write.
func (k *check) noteMalformed(err error) {
	malformed := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
	if malformed && !byPolicy(err) && !says(err, "already allocated") {
		k.problems = append(k.problems, err)
	}
}

func (k *check) noteRefusal(err error, live *unstructured.Unstructured) {
	switch {
	case says(err, "does not support dry run"):
	case kube.IsWebhookDown(err):
		k.warnf("%s could not be checked, since an admission webhook does not answer", object.KeyOf(k.object))
	case apierrors.IsNotFound(err),
		(apierrors.IsForbidden(err) || byPolicy(err)) && says(err, "not found", "was found", "does not exist"):
		// It refers to something, such as a service account or a role, that the plan may make first.
	case byPolicy(err):
		k.unlessMended(err)
	case says(err, "violates PodSecurity"):
		k.warnf("%v; that is no obstacle if the component is privileged", err)
	case apierrors.IsInvalid(err) && says(err, "immutable", "updates to", "may not change", "cannot change"):
		k.problems = append(k.problems, hint.With(err, "%s", pastImmutable(cmp.Or(live, k.object), k.object)))
	default:
		k.problems = append(k.problems, err)
	}
}

// pastImmutable names a way past a field that cannot change, and only one that loses nothing.
func pastImmutable(live, desired *unstructured.Unstructured) string {
	const keep = "keep the field's value"
	switch {
	case object.IsStatefulSet(live):
		way := fmt.Sprintf("%s, or first run `kubectl delete statefulset %s -n %s --cascade=orphan`, which leaves its pods and claims", keep, live.GetName(), live.GetNamespace())
		was, _, _ := unstructured.NestedMap(live.Object, "spec", "selector")
		if now, _, _ := unstructured.NestedMap(desired.Object, "spec", "selector"); !reflect.DeepEqual(was, now) {
			way += ", and then delete those pods, which the new selector misses"
		}
		return way
	case object.IsData(live), object.IsSecret(live), object.IsCRD(live), kube.IsCustom(live.GroupVersionKind().Group):
		return keep + ", since making the object anew would lose what it holds"
	}
	return keep + ", or delete the object first so that it is made anew"
}

func byPolicy(err error) bool { return says(err, "admission webhook", "ValidatingAdmissionPolicy") }

func says(err error, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}
