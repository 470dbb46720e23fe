package imagepolicy

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/kubepkg/kubepkg/internal/api"
)

// denialGrace lets a pin arrive that was stored a moment before its pod was made.
const denialGrace = 3 * viewPause

func (w *Webhook) admit(ctx context.Context, request admission.Request) admission.Response {
	// A kubelet's mirror pod only reports what the node runs already.
	if w.spares(request.Namespace) || request.Kind.Kind != "Pod" || slices.Contains(request.UserInfo.Groups, "system:nodes") {
		return admission.Allowed("")
	}
	namespace, err := w.namespace(ctx, request.Namespace)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	mode, seen := Mode(namespace.Labels[api.LabelImagePolicy]), w.view.Load()
	if !mode.isOn() {
		return admission.Allowed("")
	} else if seen == nil {
		return admission.Errored(http.StatusServiceUnavailable, errors.New("kubepkg's image policy is still starting"))
	}
	pod, v, err := seen.review(request)
	if len(v.objections) > 0 && mode == Enforce && await(ctx, seen.superseded, denialGrace) {
		pod, v, err = w.view.Load().review(request)
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if dryRun := request.DryRun != nil && *request.DryRun; !dryRun {
		w.record(pod, namespace, mode, v.objections)
	}
	return v.response(mode)
}

// namespace asks the server if the cache may be behind, since the server calls only for one that has the label.
func (w *Webhook) namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	cached := &corev1.Namespace{}
	if w.view.Load() != nil && w.cache.Get(ctx, client.ObjectKey{Name: name}, cached) == nil && Mode(cached.Labels[api.LabelImagePolicy]).isOn() {
		return cached, nil
	}
	return w.store.Cluster.Typed.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
}

func (v *view) review(request admission.Request) (pod *unstructured.Unstructured, _ verdict, _ error) {
	pod = &unstructured.Unstructured{}
	err := json.Unmarshal(request.Object.Raw, &pod.Object)
	var old *unstructured.Unstructured
	if err == nil && request.Operation == admissionv1.Update {
		old = &unstructured.Unstructured{}
		err = json.Unmarshal(request.OldObject.Raw, &old.Object)
	}
	if err != nil {
		return nil, verdict{}, err
	}
	return pod, review(pod, old, request.Namespace, v.survey, v.relocation), nil
}

func (v verdict) response(mode Mode) admission.Response {
	if len(v.objections) > 0 && mode == Enforce {
		return admission.Denied(strings.Join(v.objections, "; ") + "; list it in a package's images, or label the namespace " + api.LabelImagePolicy + "=off")
	}
	response := admission.Allowed("").WithWarnings(v.objections...)
	if len(v.edits) > 0 {
		response.Patch, _ = json.Marshal(v.edits) // Their values were read from JSON.
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	return response
}

// record puts the Events on the pod's controller or else on its namespace, since the pod may never exist.
func (w *Webhook) record(pod *unstructured.Unstructured, namespace *corev1.Namespace, mode Mode, objections []string) {
	about := &corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: namespace.Name, Name: namespace.Name, UID: namespace.UID}
	if owner := metav1.GetControllerOf(pod); owner != nil {
		about.APIVersion, about.Kind, about.Name, about.UID = owner.APIVersion, owner.Kind, owner.Name, owner.UID
	}
	reason := "UnpinnedImage"
	if mode == Enforce {
		reason = "ImageRefused"
	}
	for _, objection := range objections {
		w.events.Event(about, corev1.EventTypeWarning, reason, objection)
	}
}
