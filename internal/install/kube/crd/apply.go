package crd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// establishPatience is how long a CRD may take to be served, for a caller with no deadline of its own.
const establishPatience = time.Minute

// Writes reports whether an object of a chart's crds/ directory is written, given whether it exists.
func Writes(mode api.CRDUpgrade, firstInstall, exists bool) bool {
	return mode == api.CRDsCreate || mode == api.CRDsCreateReplace || firstInstall && !exists
}

// Apply writes a chart's crds/ directory as the mode says, and waits until the kinds are served.
func Apply(ctx context.Context, cluster *kube.Cluster, crds []*unstructured.Unstructured, mode api.CRDUpgrade, firstInstall bool) error {
	if !Writes(mode, firstInstall, false) {
		return nil
	}
	return kube.Each(Distinct(crds), func(_ int, desired *unstructured.Unstructured) error {
		var live *unstructured.Unstructured
		// Another package of the plan may bring the same CRD at the same moment.
		err := retry.OnError(retry.DefaultRetry, apierrors.IsAlreadyExists, func() (err error) {
			if live, err = cluster.Get(ctx, desired); err != nil {
				return err
			}
			if live != nil && live.GetDeletionTimestamp() != nil {
				return hint.With(fmt.Errorf("%s is being deleted", object.KeyOf(live)), "run this again once it has gone; a finalizer on one of its objects may be holding it")
			}
			if Writes(mode, firstInstall, live != nil) && (live == nil || !Equal(desired, live) || !hasMetadata(desired, live)) {
				live, err = write(ctx, cluster, desired, live, nil)
			}
			return err
		})
		if err != nil {
			return err
		}
		_, err = AwaitServed(ctx, cluster, live)
		return err
	})
}

// Distinct keeps the first of each object, since subcharts often carry the same CRD.
func Distinct(crds []*unstructured.Unstructured) []*unstructured.Unstructured {
	seen := map[object.Key]bool{}
	return slices.DeleteFunc(slices.Clone(crds), func(obj *unstructured.Unstructured) bool {
		repeated := seen[object.KeyOf(obj)]
		seen[object.KeyOf(obj)] = true
		return repeated
	})
}

func decode(obj *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	if obj.GroupVersionKind() != kind {
		return nil, errors.New("not a CRD")
	}
	typed := &apiextensionsv1.CustomResourceDefinition{}
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
}

// Equal reports whether live defines what desired does, allowing for the server's defaults.
func Equal(desired, live *unstructured.Unstructured) bool {
	want, wantErr := decode(desired)
	have, haveErr := decode(live)
	if wantErr != nil || haveErr != nil {
		for field, value := range desired.Object {
			if field != "metadata" && !reflect.DeepEqual(value, live.Object[field]) {
				return false
			}
		}
		return true
	}
	// An operator or a CA injector fills these in where the chart leaves them out, or has a blank placeholder.
	if want.Spec.Conversion == nil {
		want.Spec.Conversion = have.Spec.Conversion
	}
	if wanted, had := webhookClient(want), webhookClient(have); wanted != nil && had != nil && len(bytes.TrimSpace(wanted.CABundle)) == 0 {
		wanted.CABundle = had.CABundle
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(want)
	return equality.Semantic.DeepEqual(want.Spec, have.Spec)
}

func webhookClient(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.WebhookClientConfig {
	if conversion := crd.Spec.Conversion; conversion != nil && conversion.Webhook != nil {
		return conversion.Webhook.ClientConfig
	}
	return nil
}

func hasMetadata(desired, live *unstructured.Unstructured) bool {
	within := func(part, whole map[string]string) bool {
		for key, value := range part {
			if whole[key] != value {
				return false
			}
		}
		return true
	}
	return within(desired.GetLabels(), live.GetLabels()) && within(desired.GetAnnotations(), live.GetAnnotations())
}

// AwaitServed waits until the kinds of a live CRD can be used, and returns it with the status that says so.
// Any other object needs no wait.
func AwaitServed(ctx context.Context, cluster *kube.Cluster, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if !object.IsCRD(live) {
		return live, nil
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, establishPatience, fmt.Errorf("timed out after %s", establishPatience))
		defer cancel()
	}
	established, refusal := isEstablished(live)
	if !established && refusal == nil {
		err := kube.FollowObject(ctx, cluster.CRDs, live, func(now *unstructured.Unstructured) bool {
			if now != nil {
				live = object.WithOwnMetadata(live)
				live.Object["status"] = now.Object["status"]
				established, refusal = isEstablished(live)
			}
			return established || refusal != nil
		})
		if err != nil {
			return nil, fmt.Errorf("wait for %s to be established: %w", object.KeyOf(live), err)
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	for _, gvk := range Kinds(live) {
		if err := cluster.AwaitServed(ctx, gvk); err != nil {
			return nil, err
		}
	}
	return live, nil
}

func isEstablished(live *unstructured.Unstructured) (established bool, refusal error) {
	if condition, found := kube.ConditionOf(live, "Established"); found && condition.Status == "True" {
		return true, nil
	}
	if condition, found := kube.ConditionOf(live, "NamesAccepted"); found && condition.Status == "False" {
		return false, hint.With(fmt.Errorf("%s is not served: %s", object.KeyOf(live), condition.Message), "another CRD of the group has that name: see `kubectl get crds`")
	}
	return false, nil
}
