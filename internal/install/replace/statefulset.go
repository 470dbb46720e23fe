package replace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// examineStatefulSet names the fields that change, and finds what the new StatefulSet needs of the old one's pods and claims.
func (o *Obstacle) examineStatefulSet(ctx context.Context, cluster *kube.Cluster, predicted *unstructured.Unstructured) error {
	var before, after appsv1.StatefulSet
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := errors.Join(convert(o.Write.Live.Object, &before), convert(predicted.Object, &after)); err != nil {
		return fmt.Errorf("%s: %w", o.Key(), err)
	}
	o.fields = fixedFieldsThatDiffer(&before.Spec, &after.Spec)
	if err := o.relabelPods(ctx, cluster, &before, &after); err != nil {
		return err
	}
	claims, err := cluster.Typed.CoreV1().PersistentVolumeClaims(before.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the claims of %s: %w", o.Key(), err)
	}
	for _, claim := range claims.Items {
		if _, made := object.ClaimOrdinal(o.Write.Live, claim.Name); made {
			o.fitClaim(ctx, cluster, &claim, templateOf(&after, claim.Name))
		}
	}
	return context.Cause(ctx)
}

// fixedFieldsThatDiffer allows for the defaults that the server has filled in before, and not after.
func fixedFieldsThatDiffer(before, after *appsv1.StatefulSetSpec) (fields []string) {
	sameTemplate := func(was, now corev1.PersistentVolumeClaim) bool {
		return was.Name == now.Name && labels.Equals(was.Labels, now.Labels) && labels.Equals(was.Annotations, now.Annotations) &&
			equality.Semantic.DeepEqual(was.Spec.StorageClassName, now.Spec.StorageClassName) && equality.Semantic.DeepDerivative(now.Spec, was.Spec)
	}
	for _, field := range []struct {
		name string
		same bool
	}{
		{"selector", equality.Semantic.DeepEqual(before.Selector, after.Selector)},
		{"serviceName", before.ServiceName == after.ServiceName},
		{"podManagementPolicy", before.PodManagementPolicy == cmp.Or(after.PodManagementPolicy, appsv1.OrderedReadyPodManagement)},
		{"volumeClaimTemplates", slices.EqualFunc(before.VolumeClaimTemplates, after.VolumeClaimTemplates, sameTemplate)},
	} {
		if !field.same {
			fields = append(fields, "spec."+field.name)
		}
	}
	return fields
}

// relabelPods lets a new selector find the old pods. Otherwise they would keep the names that the new ones need.
func (o *Obstacle) relabelPods(ctx context.Context, cluster *kube.Cluster, before, after *appsv1.StatefulSet) error {
	if equality.Semantic.DeepEqual(before.Spec.Selector, after.Spec.Selector) {
		return nil
	}
	selector := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(before.Spec.Selector)}
	pods, err := cluster.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(before.Namespace).List(ctx, selector)
	if err != nil {
		return fmt.Errorf("list the pods of %s: %w", o.Key(), err)
	}
	for _, pod := range pods.Items {
		if metav1.IsControlledBy(&pod, before) {
			labelled := object.Named(pod.GroupVersionKind(), pod.GetNamespace(), pod.GetName())
			labelled.SetLabels(after.Spec.Template.Labels)
			o.First = append(o.First, labelled)
		}
	}
	return nil
}

// templateOf returns the template from which a StatefulSet would make the named claim, or nil.
func templateOf(set *appsv1.StatefulSet, claim string) *corev1.PersistentVolumeClaim {
	for i, template := range set.Spec.VolumeClaimTemplates {
		if _, made := object.OrdinalIn(claim, template.Name, set.Name); made {
			return &set.Spec.VolumeClaimTemplates[i]
		}
	}
	return nil
}

// fitClaim grows a claim to its new template's size if the server allows it, and warns of what stays as it is.
func (o *Obstacle) fitClaim(ctx context.Context, cluster *kube.Cluster, claim, template *corev1.PersistentVolumeClaim) {
	warnf := func(format string, args ...any) {
		o.Warnings = append(o.Warnings, fmt.Sprintf("the claim %s/%s ", claim.Namespace, claim.Name)+fmt.Sprintf(format, args...))
	}
	if template == nil {
		warnf("stays with its data, and the new StatefulSet does not use it")
		return
	}
	if class := template.Spec.StorageClassName; class != nil && !equality.Semantic.DeepEqual(class, claim.Spec.StorageClassName) {
		warnf("keeps its storage class; only new claims get %q", *class)
	}
	has, wants := claim.Spec.Resources.Requests.Storage(), template.Spec.Resources.Requests.Storage()
	if wants.Cmp(*has) <= 0 {
		return
	}
	grown := object.Named(corev1.SchemeGroupVersion.WithKind(object.KindClaim), claim.Namespace, claim.Name)
	live, err := cluster.Get(ctx, grown)
	_ = unstructured.SetNestedField(grown.Object, wants.String(), "spec", "resources", "requests", "storage") // It has no spec yet.
	if live != nil {
		_, err = merge.DryRun(ctx, cluster, merge.Change{Desired: grown, Live: live})
	}
	switch {
	case err != nil:
		warnf("stays at %s, since it cannot grow to %s: %v", has, wants, cmp.Or(errors.Unwrap(err), err))
	case live != nil:
		o.First = append(o.First, grown)
	}
}

// OverOrphans gives the manifest of a StatefulSet that is made where pods of an earlier one may still run, as after a
// replacement that was interrupted. It has the replicas that a change in place would keep, and never so few that claims would go.
func OverOrphans(ctx context.Context, cluster *kube.Cluster, write merge.Change) (*unstructured.Unstructured, error) {
	desired := write.Desired
	pods, err := cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(desired.GetNamespace()).
		List(ctx, metav1.ListOptions{LabelSelector: appsv1.StatefulSetPodNameLabel})
	if err != nil {
		return nil, fmt.Errorf("look for the pods of %s: %w", object.KeyOf(desired), err)
	}
	write.Live = write.Previous[len(write.Previous)-1].DeepCopy()
	first, _, _ := unstructured.NestedInt64(write.Live.Object, "spec", "ordinals", "start")
	running := orphanedReplicas(desired.GetName(), first, pods.Items)
	if running == 0 {
		return desired, nil
	}
	_ = unstructured.SetNestedField(write.Live.Object, running, "spec", "replicas") // The server has taken its spec for a map.
	anew := (&Obstacle{Write: write}).Anew()
	if object.ScalesAway(write.Live, anew) != nil {
		_ = unstructured.SetNestedField(anew.Object, running, "spec", "replicas")
	}
	return anew, nil
}

// orphanedReplicas is how many replicas it takes to cover the pods that a StatefulSet has left behind.
func orphanedReplicas(statefulSet string, first int64, pods []metav1.PartialObjectMetadata) (replicas int64) {
	for _, pod := range pods {
		number, isOne := strings.CutPrefix(pod.Name, statefulSet+"-")
		if ordinal, err := strconv.ParseInt(number, 10, 32); isOne && err == nil && len(pod.OwnerReferences) == 0 && pod.DeletionTimestamp == nil {
			replicas = max(replicas, ordinal+1-first)
		}
	}
	return replicas
}
