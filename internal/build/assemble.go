package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// assemble makes the files of one of a recipe's charts.
func (b *Builder) assemble(ctx context.Context, r *recipe.Recipe, name string, sources map[string]artifact.Files, rename renamer) (artifact.Files, error) {
	spec := r.Spec.Charts[name]
	edit := &editor{spec: spec, used: map[recipe.Selector]bool{}}
	files, err := edit.start(sources)
	if err != nil {
		return nil, err
	}
	if err := edit.finish(func(text string) { b.Warn(fmt.Sprintf("%s: chart %s: %s", r.File, name, text)) }); err != nil {
		return nil, err
	}
	if spec.Values != nil {
		if files[valuesFile], err = mergeValues(files[valuesFile], spec.Values.Raw); err != nil {
			return nil, fmt.Errorf("%s: %w", valuesFile, err)
		}
	}
	if spec.Overlay != "" {
		if _, err := os.Stat(r.Path(spec.Overlay)); err != nil {
			return nil, fmt.Errorf("overlay: %w", err)
		}
		overlay, err := artifact.ReadFiles(os.DirFS(r.Path(spec.Overlay)))
		if err != nil {
			return nil, fmt.Errorf("overlay %s: %w", spec.Overlay, err)
		}
		maps.Copy(files, overlay)
	}
	for _, step := range spec.Steps {
		if err := rename(files, name, r.ChartVersion()); err != nil {
			return nil, err
		}
		if files, err = b.runPlugin(ctx, r, "step", step, files); err != nil {
			return nil, err
		}
	}
	return files, rename(files, name, r.ChartVersion())
}

// start gives a copy of the one chart, or a chart around the manifests, with the objects edited.
func (e *editor) start(sources map[string]artifact.Files) (artifact.Files, error) {
	from := e.spec.From
	i := slices.IndexFunc(from, func(name string) bool { return isChart(sources[name]) })
	if i < 0 {
		return e.wrap(sources)
	}
	if len(from) > 1 {
		return nil, hint.With(fmt.Errorf("source %s is a chart, which cannot be joined with other sources", from[i]), "add files to a chart with overlay")
	}
	e.fromChart = true
	files := maps.Clone(sources[from[0]])
	for _, name := range files.Names() {
		if !yamlfile.HasExtension(name) || !inCRDsDir(name) || len(e.spec.Exclude)+len(e.spec.Patches) == 0 {
			continue
		}
		documents, changed, err := e.edit(files[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if len(documents) == 0 {
			delete(files, name)
		} else if changed {
			files[name] = join(documents)
		}
	}
	return files, nil
}

// inCRDsDir reports whether a file is in the crds/ of a chart or of a subchart.
func inCRDsDir(name string) bool {
	segments := strings.Split(name, "/")
	for len(segments) > 2 && segments[0] == "charts" {
		segments = segments[2:]
	}
	return len(segments) > 1 && segments[0] == "crds"
}

func mergeValues(defaults, own []byte) ([]byte, error) {
	below, err := chart.ReadDefaults(defaults)
	if err != nil {
		return nil, err
	}
	above, err := values.Decode(own)
	if err != nil {
		return nil, err
	}
	return yamlfile.Marshal(values.Merge(below, above))
}

// renamer gives a chart its name and version.
type renamer func(files artifact.Files, name, version string) error

// renameKeepingKeys spells Chart.yaml as kubepkg 1.3 does, with its unknown and empty keys.
func renameKeepingKeys(files artifact.Files, name, version string) (err error) {
	metadata := map[string]any{}
	if err := yaml.Unmarshal(files[chartFile], &metadata); err != nil {
		return fmt.Errorf("%s: %w", chartFile, err)
	}
	metadata["name"], metadata["version"] = name, version
	files[chartFile], err = yaml.Marshal(metadata)
	return err
}

func renameAsHelm(files artifact.Files, name, version string) (err error) {
	if !isChart(files) {
		return errors.New("it has no " + chartFile)
	}
	var metadata chart.Metadata
	if err := yaml.Unmarshal(yamlfile.Text(files[chartFile]), &metadata); err != nil {
		return fmt.Errorf("%s: %w", chartFile, err)
	}
	metadata.Name, metadata.Version = name, version
	files[chartFile], err = yaml.Marshal(&metadata)
	return err
}

// checkDependencies refuses what Helm would refuse to install.
func checkDependencies(loaded *chart.Chart) error {
	if loaded.IsLibrary() {
		return errors.New("a library chart cannot be installed")
	}
	if name, missing := loaded.MissingDependency(); missing {
		return hint.With(fmt.Errorf("the chart's dependency %s is not in charts/", name), "run `helm dependency build` in the chart's directory")
	}
	return nil
}
