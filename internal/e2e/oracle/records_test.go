package oracle

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	recordType = "helm.sh/release.v1"
	// releaseName is the annotation by which a release knows its objects.
	releaseName = "meta.helm.sh/release-name"
	// resourcePolicy is the annotation that keeps an object when its release gives it up.
	resourcePolicy = "helm.sh/resource-policy"
)

// record is one revision of a release, as Helm stores it.
type record struct {
	helmrelease.Release
	secret *unstructured.Unstructured
	json   []byte
	// objects are those of its manifest.
	objects map[key]*unstructured.Unstructured
}

func (s *side) readRecord(secret *unstructured.Unstructured) record {
	// The API adds one layer of base64 to Helm's own.
	stored, _, _ := unstructured.NestedString(secret.Object, "data", "release")
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, base64.NewDecoder(base64.StdEncoding, strings.NewReader(stored))))
	s.Must(err)
	r := record{secret: secret}
	r.json, err = io.ReadAll(unpacked)
	s.Must(errors.Join(err, json.Unmarshal(r.json, &r.Release)))
	r.objects = parseManifest(r.Manifest)
	return r
}

// imitateRecords replaces the side's history with the other side's.
func (s *side) imitateRecords(like records) {
	s.Must(s.resource(secretKind.name).DeleteCollection(s.T.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "owner=helm"}))
	for _, r := range like {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write(bytes.ReplaceAll(r.json, []byte(r.Namespace), []byte(s.namespace)))
		s.Must(errors.Join(err, packer.Close()))
		secret := r.secret.DeepCopy()
		labels := secret.GetLabels()
		secret.SetLabels(map[string]string{"name": name, "owner": "helm", "status": labels["status"], "version": labels["version"]})
		secret.Object["data"] = map[string]any{"release": base64.StdEncoding.EncodeToString(base64.StdEncoding.AppendEncode(nil, packed.Bytes()))}
		s.create(secret)
	}
}

func (r record) hook(k key) *helmrelease.Hook {
	if i := slices.IndexFunc(r.Hooks, func(h *helmrelease.Hook) bool { return k == key{h.Kind, h.Name} }); i >= 0 {
		return r.Hooks[i]
	}
	return nil
}

func parseManifest(text string) map[key]*unstructured.Unstructured {
	objects := map[key]*unstructured.Unstructured{}
	for document := range strings.SplitSeq(text, "\n---") {
		obj := &unstructured.Unstructured{}
		if yaml.Unmarshal([]byte(document), &obj.Object) != nil || obj.Object == nil {
			continue
		}
		listed := []any{obj.Object}
		if obj.IsList() {
			listed = entriesOf(obj.Object["items"])
		}
		for _, content := range listed {
			item := &unstructured.Unstructured{Object: fieldsOf(content)}
			objects[keyOf(item)] = item
		}
	}
	return objects
}

// records are a release's history, oldest first.
type records []record

// newest has no version and no status if there is no release.
func (h records) newest() record {
	if len(h) == 0 {
		return record{Release: helmrelease.Release{Info: &helmrelease.Info{}}}
	}
	return h[len(h)-1]
}

// summary is what `helm list` and `helm get notes` would say.
func (h records) summary() string {
	r := h.newest()
	if r.Version == 0 {
		return "no release"
	}
	return fmt.Sprintf("revision %d of %s, %s, with the notes %q", r.Version, r.Chart.Metadata.Version, r.Info.Status, r.Info.Notes)
}

// lastGood is the index of the newest revision that succeeded, or -1.
func (h records) lastGood() int {
	for i, r := range slices.Backward(h) {
		if r.Info.Status == helmrelease.StatusDeployed || r.Info.Status == helmrelease.StatusSuperseded {
			return i
		}
	}
	return -1
}

// inEffect are the revisions whose objects may be in the cluster: the last that succeeded, and all since.
func (h records) inEffect() records { return h[max(0, h.lastGood()):] }

// manifests are the forms that an object has in the revisions that have it.
func (h records) manifests(k key) (forms []*unstructured.Unstructured) {
	for _, r := range h {
		if obj := r.objects[k]; obj != nil {
			forms = append(forms, obj)
		}
	}
	return forms
}
