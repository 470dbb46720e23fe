package chart

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/ignore"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

const valuesFile = "values.yaml"

var byteOrderMark = []byte("\uFEFF")

// FromTree composes the chart of a component that has a path: its directory, its libraries under
// charts/, and its valuesFiles merged in place of values.yaml. The root of tree is the directory
// that sourceRef.path names.
func FromTree(tree fs.FS, variant *api.Variant, component *api.Component) (*Chart, error) {
	chart, err := compose(tree, variant, component)
	if err != nil {
		return nil, fmt.Errorf("component %s: %w", component.Name, err)
	}
	return chart, nil
}

// composition is a chart's files by their paths in the chart.
type composition struct {
	files map[string][]byte
	// ignored holds the files that .helmignore keeps from Helm. They count towards the digest.
	ignored map[string]bool
	size    int64
}

func compose(tree fs.FS, variant *api.Variant, component *api.Component) (*Chart, error) {
	c := &composition{files: map[string][]byte{}, ignored: map[string]bool{}}
	if err := c.addDirectory(tree, component.Path, ""); err != nil {
		return nil, err
	}
	for _, name := range component.Libraries {
		library := variant.Library(name)
		if library == nil {
			return nil, hint.With(fmt.Errorf("variant %s has no library %q", variant.Name, name), "list it under the variant's `libraries`")
		}
		if err := c.addDirectory(tree, library.Path, path.Join("charts", name)); err != nil {
			return nil, fmt.Errorf("library %s: %w", name, err)
		}
	}
	if err := c.replaceValues(component.ValuesFiles); err != nil {
		return nil, err
	}
	return c.load(component.Path)
}

// addDirectory copies the tree's directory dir to under.
func (c *composition) addDirectory(tree fs.FS, dir, under string) error {
	source, err := subdirectory(tree, dir)
	if err != nil {
		return err
	}
	rules, err := ignoreRules(source)
	if err != nil {
		return fmt.Errorf("%s: %w", path.Join(dir, ignore.HelmIgnore), err)
	}
	return fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		target := path.Join(under, name)
		c.ignored[target] = c.ignored[path.Dir(target)] || rules.Ignore(name, info)
		if entry.IsDir() {
			return nil
		}
		if err := c.checkLimits(info); err != nil {
			return fmt.Errorf("%s: %w", path.Join(dir, name), err)
		}
		c.files[target], err = fs.ReadFile(source, name)
		return err
	})
}

// checkLimits applies to a tree the limits that Helm sets for an archive.
func (c *composition) checkLimits(file fs.FileInfo) error {
	c.size += file.Size()
	switch {
	case !file.Mode().IsRegular():
		return errors.New("a chart may hold only regular files")
	case file.Size() > loader.MaxDecompressedFileSize:
		return fmt.Errorf("a chart's file may have at most %d MiB", loader.MaxDecompressedFileSize>>20)
	case c.size > loader.MaxDecompressedChartSize:
		return fmt.Errorf("a chart may have at most %d MiB", loader.MaxDecompressedChartSize>>20)
	}
	return nil
}

func subdirectory(tree fs.FS, dir string) (fs.FS, error) {
	clean := path.Clean(dir)
	if !fs.ValidPath(clean) {
		return nil, fmt.Errorf("path %q leaves the package tree", dir)
	}
	if info, err := fs.Stat(tree, clean); err != nil || !info.IsDir() {
		return nil, hint.With(fmt.Errorf("the package tree has no directory %q", dir), "paths start at the tree's sourceRef.path")
	}
	return fs.Sub(tree, clean)
}

func ignoreRules(source fs.FS) (*ignore.Rules, error) {
	text, err := fs.ReadFile(source, ignore.HelmIgnore)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rules, err := ignore.Parse(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	rules.AddDefaults()
	return rules, nil
}

func (c *composition) replaceValues(names []string) error {
	if len(names) == 0 {
		return nil
	}
	merged := map[string]any{}
	for _, name := range names {
		text, found := c.files[path.Clean(name)]
		if !found {
			return hint.With(fmt.Errorf("the chart has no values file %q", name), "valuesFiles are relative to the component's path")
		}
		var layer map[string]any
		if err := yaml.Unmarshal(text, &layer); err != nil {
			return fmt.Errorf("values file %s: %w", name, err)
		}
		merged = values.Merge(merged, layer)
	}
	text, err := yamlfile.Marshal(merged)
	c.files[valuesFile], c.ignored[valuesFile] = text, false
	return err
}

func (c *composition) load(dir string) (*Chart, error) {
	// The digest is defined over the order of a directory walk, which compares one segment at a time.
	names := slices.SortedFunc(maps.Keys(c.files), func(a, b string) int {
		return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
	})
	sum := sha256.New()
	var files []*loader.BufferedFile
	for _, name := range names {
		sum.Write([]byte(name + "\x00"))
		sum.Write(c.files[name])
		if !c.ignored[name] {
			files = append(files, &loader.BufferedFile{Name: name, Data: bytes.TrimPrefix(c.files[name], byteOrderMark)})
		}
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, hint.With(fmt.Errorf("read the chart in %s: %w", dir, err), "check the chart with `helm lint`")
	}
	if err := asHelm4(loaded); err != nil {
		return nil, err
	}
	return &Chart{Digest: fmt.Sprintf("sha256:%x", sum.Sum(nil)), loaded: loaded}, nil
}
