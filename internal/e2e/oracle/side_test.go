package oracle

import (
	"context"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// key names an object within a side.
type key struct{ kind, name string }

func (k key) String() string { return k.kind + " " + k.name }

func keyOf(obj *unstructured.Unstructured) key { return key{obj.GetKind(), obj.GetName()} }

// side is the namespace of one of the two tools.
type side struct {
	*world.World
	namespace string
	// kinds are those that any version of the chart has.
	kinds       []string
	controllers sync.WaitGroup
	now         snapshot
}

// snapshot is what a side holds.
type snapshot struct {
	objects map[key]*unstructured.Unstructured
	records records
}

func newSide(w *world.World, namespace string, h history) *side {
	s := &side{World: w, namespace: namespace, kinds: []string{secretKind.name}}
	for _, c := range h.charts {
		for _, r := range c.resources {
			s.kinds = append(s.kinds, r.kind.name)
		}
	}
	s.kinds = slices.Compact(slices.Sorted(slices.Values(s.kinds)))
	w.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace + "}}")
	w.T.Cleanup(s.clear)
	if slices.Contains(s.kinds, claimKind.name) || slices.Contains(s.kinds, "StatefulSet") {
		s.provision()
	}
	for _, kind := range s.kinds {
		finalizes := func(e edit) bool { return e.name == finalizing && e.key.kind == kind }
		if slices.ContainsFunc(h.steps, func(s step) bool { return slices.ContainsFunc(s.edits, finalizes) }) {
			s.finalize(kind)
		}
	}
	w.Eventually("the namespace to admit pods", w.Object("v1 ServiceAccount", namespace+"/default").Exists)
	return s
}

func (s *side) resource(kind string) dynamic.ResourceInterface {
	return s.Kube.Dynamic.Resource(kindNamed(kind).resource()).Namespace(s.namespace)
}

// look takes a snapshot, once the controllers have done what they will to the objects themselves.
func (s *side) look() {
	now := snapshot{objects: map[key]*unstructured.Unstructured{}}
	for _, kind := range s.kinds {
		var listed []unstructured.Unstructured
		s.Eventually("each "+kind+" in "+s.namespace+" to settle", func() bool {
			list, err := s.resource(kind).List(s.T.Context(), metav1.ListOptions{})
			s.Must(err)
			listed = slices.DeleteFunc(list.Items, isBystander)
			return !slices.ContainsFunc(listed, isMoving)
		})
		for _, obj := range listed {
			if obj.Object["type"] == recordType {
				now.records = append(now.records, s.readRecord(&obj))
			} else {
				now.objects[keyOf(&obj)] = &obj
			}
		}
	}
	slices.SortFunc(now.records, func(a, b record) int { return a.Version - b.Version })
	s.now = now
}

// isBystander reports whether an object is a controller's, or the Secret in which an adoption keeps values.
func isBystander(obj unstructured.Unstructured) bool {
	return len(obj.GetOwnerReferences()) > 0 || slices.Contains([]string{"default", "kube-root-ca.crt"}, obj.GetName()) ||
		strings.HasPrefix(obj.GetName(), claimTemplate+"-") || strings.HasPrefix(obj.GetName(), name+"-adopted-values")
}

func isMoving(obj unstructured.Unstructured) bool {
	phase, _ := kubetest.Lookup(&obj, "status", "phase")
	return obj.GetDeletionTimestamp() != nil || phase == "Pending" || obj.GetKind() == jobKind.name && !hasFinished(&obj)
}

func hasFinished(obj *unstructured.Unstructured) bool {
	phase, _ := kubetest.Lookup(obj, "status", "phase")
	complete, _ := kubetest.Lookup(obj, "status", "conditions", "Complete", "status")
	return phase == "Succeeded" || complete == "True" || hasFailed(obj)
}

func hasFailed(obj *unstructured.Unstructured) bool {
	phase, _ := kubetest.Lookup(obj, "status", "phase")
	failed, _ := kubetest.Lookup(obj, "status", "conditions", "Failed", "status")
	return phase == "Failed" || failed == "True"
}

var inBackground = metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}

// delete waits until the object has gone.
func (s *side) delete(k key) {
	s.Must(client.IgnoreNotFound(s.resource(k.kind).Delete(s.T.Context(), k.name, inBackground)))
	s.Eventually(k.String()+" to go", func() bool {
		_, err := s.resource(k.kind).Get(s.T.Context(), k.name, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

// create makes an object like one of either side.
func (s *side) create(like *unstructured.Unstructured) {
	_, err := s.resource(like.GetKind()).Create(s.T.Context(), portable(like, s.namespace), metav1.CreateOptions{FieldManager: person})
	s.Must(client.IgnoreAlreadyExists(err))
}

// imitate makes the object of a key like the other side's, which may be nil.
func (s *side) imitate(k key, like *unstructured.Unstructured) {
	if like != nil && s.now.objects[k] != nil {
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			_, err := s.resource(k.kind).Update(s.T.Context(), s.inPlaceOf(k, portable(like, s.namespace)), metav1.UpdateOptions{FieldManager: person})
			return err
		})
		// Some fields cannot be changed, so the object must be made anew.
		if !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) {
			s.Must(err)
			return
		}
	}
	if s.delete(k); like != nil {
		s.create(like)
	}
}

func (s *side) inPlaceOf(k key, obj *unstructured.Unstructured) *unstructured.Unstructured {
	live, err := s.resource(k.kind).Get(s.T.Context(), k.name, metav1.GetOptions{})
	s.Must(err)
	obj.SetResourceVersion(live.GetResourceVersion())
	return obj
}

// clear deletes what would keep controllers busy. It leaves the namespace, whose deletion takes a hundred requests.
func (s *side) clear() {
	ctx := context.WithoutCancel(s.T.Context())
	s.controllers.Wait()
	for k, obj := range s.now.objects {
		if slices.Contains(obj.GetFinalizers(), finalizer) {
			_, _ = s.resource(k.kind).Patch(ctx, k.name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
		}
	}
	for _, kind := range append(s.kinds, claimKind.name) {
		if kind != configMapKind.name && kind != "ServiceAccount" {
			s.Must(s.resource(kind).DeleteCollection(ctx, inBackground, metav1.ListOptions{}))
		}
	}
	s.Must(s.Kube.Dynamic.Resource(volumes).DeleteCollection(ctx, inBackground, metav1.ListOptions{LabelSelector: customGroup + "=" + s.namespace}))
}
