package helmchart

import (
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/install/content/patch"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// patch changes the rendered files before they are sorted into hooks and objects, so that a patch can also turn one into
// the other. The release's record then has the result, which is all that drift, diffs and rollbacks look at.
func (r *Rendering) patch(files map[string]string) error {
	if len(r.input.Patches) == 0 {
		return nil
	}
	patches, err := patch.NewSet(r.input.Patches, r.input.Namespace)
	if err != nil {
		return err
	}
	err = editFiles(files, func(file, document string) ([]string, error) { return r.patchDocument(patches, file, document) })
	if err != nil {
		return err
	}
	return patches.CheckMatched()
}

// documentEdit gives the documents that take the place of one.
type documentEdit func(file, document string) ([]string, error)

func editFiles(files map[string]string, edit documentEdit) (err error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(path.Base(name), "_") {
			continue
		}
		if files[name], err = editDocuments(name, files[name], edit); err != nil {
			return err
		}
	}
	return nil
}

func editDocuments(file, text string, edit documentEdit) (string, error) {
	documents := releaseutil.SplitManifests(text)
	order := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(order))
	var texts []string
	for _, key := range order {
		edited, err := edit(file, documents[key])
		if err != nil {
			return "", err
		}
		texts = append(texts, edited...)
	}
	return strings.Join(texts, "\n---\n"), nil
}

// patchDocument keeps the text of a document that no patch matches. A List that one does match falls into its items.
func (r *Rendering) patchDocument(patches *patch.Set, file, document string) ([]string, error) {
	objects, err := parse(file, document+"\n")
	if err != nil {
		return nil, err
	}
	changed := false
	for i, obj := range objects {
		if objects[i], err = patches.Apply(obj); err != nil {
			return nil, err
		}
		if objects[i] != obj {
			changed, r.patchesHooks = true, r.patchesHooks || release.IsHook(obj)
		}
	}
	if !changed {
		return []string{document}, nil
	}
	var texts []string
	for _, obj := range objects {
		if obj == nil {
			continue
		}
		text, err := yamlfile.Marshal(obj.Object)
		if err != nil {
			return nil, err
		}
		texts = append(texts, string(text))
	}
	return texts, nil
}
