package build

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/inspect"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// manifestsTemplate prints the files as they are, so braces in them never reach the template engine.
const manifestsTemplate = `{{- range $path, $_ := .Files.Glob "manifests/*" }}
---
{{ $.Files.Get $path }}
{{- end }}
`

// editor applies a chart's exclude and patches.
type editor struct {
	spec      recipe.Chart
	fromChart bool
	// used holds the exclusions that have matched, and patched the indexes of such patches.
	used     map[recipe.Selector]bool
	patched  []int
	warnings []string
}

// edit returns the documents that stay. Only a patched one loses its text.
func (e *editor) edit(data []byte) (kept []inspect.Document, changed bool, err error) {
	documents, err := inspect.Documents(string(yamlfile.Text(data)))
	if err != nil {
		return nil, false, err
	}
	for _, d := range documents {
		kind, name, excluded := d.Object.GetKind(), d.Object.GetName(), false
		for _, selector := range e.spec.Exclude {
			if selector.Matches(kind, name) {
				e.used[selector], excluded, changed = true, true, true
			}
		}
		if excluded {
			continue
		}
		if d.Text == "" {
			if d.Text, err = serialize(d, []byte("{}")); err != nil {
				return nil, false, err
			}
		}
		for i, patch := range e.spec.Patches {
			if patch.Matches(kind, name) {
				if d.Text, err = serialize(d, patch.Merge.Raw); err != nil {
					return nil, false, fmt.Errorf("patch %s: %w", patch.Selector, err)
				}
				e.patched, changed = append(e.patched, i), true
			}
		}
		kept = append(kept, d)
	}
	return kept, changed, nil
}

func serialize(d inspect.Document, patch []byte) (string, error) {
	data, err := json.Marshal(d.Object.Object)
	if d.Text != "" {
		data, err = yaml.YAMLToJSON([]byte(d.Text))
	}
	if err == nil {
		data, err = jsonpatch.MergePatch(data, patch)
	}
	if err == nil {
		data, err = yaml.JSONToYAML(data)
	}
	return string(data), err
}

func (e *editor) finish(warn func(string)) error {
	for i, patch := range e.spec.Patches {
		if !slices.Contains(e.patched, i) {
			err := fmt.Errorf("the patch of %s matches no object", patch.Selector)
			if e.fromChart {
				return hint.With(err, "in a chart, patches reach only crds/; change its templates with values or an overlay")
			}
			return hint.With(err, "upstream may have renamed it; an excluded object is not patched")
		}
	}
	for _, selector := range e.spec.Exclude {
		if !e.used[selector] {
			warn(fmt.Sprintf("the exclusion of %s matches no object", selector))
		}
	}
	if e.fromChart && e.spec.CRDsDir {
		warn("crdsDir has no effect on a chart, only on manifests")
	}
	for _, warning := range e.warnings {
		warn(warning)
	}
	return nil
}

func join(documents []inspect.Document) []byte {
	var out bytes.Buffer
	for i, d := range documents {
		if i > 0 {
			out.WriteString("---\n")
		}
		if out.WriteString(d.Text); !strings.HasSuffix(d.Text, "\n") {
			out.WriteByte('\n')
		}
	}
	return out.Bytes()
}

// wrap makes a chart that installs the sources' manifests.
func (e *editor) wrap(sources map[string]artifact.Files) (artifact.Files, error) {
	w := wrapper{files: artifact.Files{}}
	for _, source := range e.spec.From {
		for _, name := range sources[source].Names() {
			if base := path.Base(name); !yamlfile.HasExtension(name) || strings.HasPrefix(base, ".") || strings.HasPrefix(base, "kustomization.") {
				continue
			}
			data := yamlfile.Text(sources[source][name])
			documents, changed, err := e.edit(data)
			if err != nil {
				return nil, fmt.Errorf("source %s: %s: %w", source, name, err)
			}
			if bytes.Contains(data, []byte("<no value>")) {
				e.warnings = append(e.warnings, name+` has the text "<no value>", which Helm removes from all that it renders`)
			}
			isCRD := func(d inspect.Document) bool { return e.spec.CRDsDir && object.IsCRD(d.Object) }
			if !changed && len(documents) > 0 && !slices.ContainsFunc(documents, isCRD) && int64(len(data)) <= chart.MaxFileSize() {
				w.put("manifests", name, data)
				continue
			}
			w.add("crds", name, slices.DeleteFunc(slices.Clone(documents), func(d inspect.Document) bool { return !isCRD(d) }))
			w.add("manifests", name, slices.DeleteFunc(documents, isCRD))
		}
	}
	if len(w.files) == 0 {
		return nil, errors.New("its sources have no objects after the exclusions")
	}
	w.files[chartFile] = []byte("apiVersion: v2\ntype: application\n")
	w.files[valuesFile] = []byte("{}\n")
	w.files["templates/manifests.yaml"] = []byte(manifestsTemplate)
	return w.files, nil
}

// wrapper numbers the files, so that they keep their order.
type wrapper struct{ files artifact.Files }

func (w wrapper) put(dir, name string, data []byte) {
	w.files[fmt.Sprintf("%s/%04d-%s", dir, len(w.files), path.Base(name))] = data
}

// add halves what Helm would find too large for one file.
func (w wrapper) add(dir, name string, documents []inspect.Document) {
	switch data := join(documents); {
	case len(documents) > 1 && int64(len(data)) > chart.MaxFileSize():
		w.add(dir, name, documents[:len(documents)/2])
		w.add(dir, name, documents[len(documents)/2:])
	case len(documents) > 0:
		w.put(dir, name, data)
	}
}
