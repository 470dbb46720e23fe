package helmchart

import (
	"encoding/json"
	"fmt"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/install/content/patch"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// relocator rewrites the images in the text of manifests.
type relocator struct {
	rewriter *images.Rewriter
	// patches repeat what it has done, and reachesHooks says that one of them is for a hook.
	patches      []api.Patch
	reachesHooks bool
}

// relocate comes after the Package's patches, which may name images too.
func (r *Rendering) relocate(files map[string]string) error {
	if r.input.Images == nil {
		return nil
	}
	moved := &relocator{rewriter: images.NewRewriter(*r.input.Images)}
	err := editFiles(files, moved.document)
	r.relocations, r.patchesHooks = moved.patches, r.patchesHooks || moved.reachesHooks
	return err
}

// Relocate rewrites the images of a stored release and of its hooks.
func Relocate(rel *helmrelease.Release, relocation release.Relocation) (err error) {
	moved := &relocator{rewriter: images.NewRewriter(relocation)}
	for _, hook := range rel.Hooks {
		if hook.Manifest, err = editDocuments(hook.Path, hook.Manifest, moved.document); err != nil {
			return err
		}
	}
	manifest, err := editDocuments("the manifest of release "+RefOf(rel).String(), rel.Manifest, moved.document)
	rel.Manifest = "---\n" + manifest + "\n"
	return err
}

// document keeps the text of one in which nothing changes. A List stays a List, since it may be a hook as a whole.
func (r *relocator) document(file, text string) ([]string, error) {
	if !strings.Contains(strings.ToLower(text), "image") {
		return []string{text}, nil
	}
	content, err := decode([]byte(text + "\n"))
	var objects []*unstructured.Unstructured
	if err == nil {
		objects, err = appendObject(nil, content)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	before := len(r.patches)
	for _, obj := range objects {
		if edits := r.rewriter.Rewrite(obj); len(edits) > 0 {
			r.patches, r.reachesHooks = append(r.patches, patchOf(obj, edits)), r.reachesHooks || release.IsHook(obj)
		}
	}
	if len(r.patches) == before {
		return []string{text}, nil
	}
	rewritten, err := yamlfile.Marshal(content)
	if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, sourceComment) {
		return []string{first + "\n" + string(rewritten)}, err
	}
	return []string{string(rewritten)}, err
}

func patchOf(obj *unstructured.Unstructured, edits []images.Edit) api.Patch {
	steps, _ := json.Marshal(edits) // Their values were read from JSON.
	return api.Patch{Patch: apiextensionsv1.JSON{Raw: steps}, Target: patch.SelectorOf(obj)}
}
