package images

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Edit is one step of a JSON patch.
type Edit struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Replace puts another image in the field.
func (u Use) Replace(image artifact.Reference) Edit {
	text := u.flag + image.String()
	u.set(text)
	return Edit{Op: "replace", Path: u.Pointer, Value: text}
}

// Locate gives an image the digest of its pin, which may be nil, and its place in a mirror, which may be "".
// An image that it has given stays as it is.
func Locate(ref artifact.Reference, pin *Pin, mirror string) artifact.Reference {
	if pin != nil && ref.Digest == "" {
		ref.Tag, ref.Digest = ref.Selector(), pin.Digest
	}
	if mirror == "" {
		return ref
	}
	if _, inMirror := pathIn(mirror, ref); !inMirror || pin != nil && pin.Name() == ref.Name() {
		return ref.InMirror(mirror)
	}
	return ref
}

// pathIn is an image's path below a mirror.
func pathIn(mirror string, ref artifact.Reference) (path string, inMirror bool) {
	return strings.CutPrefix(ref.Name(), strings.TrimPrefix(strings.TrimRight(mirror, "/"), "oci://")+"/")
}

// Rewriter carries out one Relocation.
type Rewriter struct {
	release.Relocation
	pins Pins
}

// NewRewriter returns a Rewriter that is safe for concurrent use.
func NewRewriter(relocation release.Relocation) *Rewriter {
	return &Rewriter{Relocation: relocation, pins: NewPins(ParsePins("", relocation.Pins), relocation.Mirror)}
}

// Rewrite changes an object in place, and returns what it has changed.
func (r *Rewriter) Rewrite(obj *unstructured.Unstructured) (edits []Edit) {
	for _, use := range Uses(obj) {
		if located, moves := r.locate(use); moves {
			edits = append(edits, use.Replace(located))
		}
	}
	return append(edits, AddPullSecret(obj, r.PullSecret)...)
}

func (r *Rewriter) locate(use Use) (_ artifact.Reference, moves bool) {
	ref, isImage := use.Parse()
	if !isImage || r.Mirror == "" {
		return ref, false
	}
	if path, wasMoved := pathIn(r.EarlierMirror, ref); wasMoved {
		// A path below a mirror is its own path below any other.
		ref.Registry, ref.Path, _ = strings.Cut(path, "/")
		ref = ref.InMirror(r.Mirror)
		return ref, ref.String() != use.Text
	}
	var pin *Pin
	if found := r.pins.Find(ref); len(found) > 0 {
		pin = &found[0]
	}
	ref = Locate(ref, pin, r.Mirror)
	return ref, (pin != nil || use.certain()) && ref.String() != use.Text
}

// AddPullSecret names a Secret in the pod spec of a built-in workload. It does nothing for the name "".
func AddPullSecret(obj *unstructured.Unstructured, name string) []Edit {
	pod, pointer := object.PodSpecOf(obj)
	secrets, _ := pod["imagePullSecrets"].([]any)
	isNamed := func(entry any) bool {
		reference, _ := entry.(map[string]any)
		return reference["name"] == name
	}
	if name == "" || !object.IsWorkload(obj) || slices.ContainsFunc(secrets, isNamed) {
		return nil
	}
	pod["imagePullSecrets"] = append(secrets, map[string]any{"name": name})
	return []Edit{{Op: "add", Path: pointer + "/imagePullSecrets", Value: pod["imagePullSecrets"]}}
}
