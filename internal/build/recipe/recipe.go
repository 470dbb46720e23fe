// Package recipe reads and writes recipe.yaml, which says how a package is made from upstream files.
package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// FileName is a recipe's name in its directory.
const FileName = "recipe.yaml"

// Recipe makes one build of one version of a package.
type Recipe struct {
	APIVersion string   `json:"apiVersion,omitempty"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`

	// File is where the recipe lies. Its paths start in that directory.
	File string `json:"-"`
}

// Metadata is copied to the PackageSource.
type Metadata struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Spec is a recipe's content.
type Spec struct {
	Version string            `json:"version"`
	Build   int32             `json:"build,omitempty"`
	Sources map[string]Source `json:"sources,omitempty"`
	Charts  map[string]Chart  `json:"charts,omitempty"`
	// Package has no version, build or sourceRef. A component's path names one of Charts.
	Package api.PackageSourceSpec `json:"package"`
	Verify  Verify                `json:"verify,omitzero"`
}

// Source is one of a URL, a published chart, a directory and a plugin's output.
type Source struct {
	URL    string `json:"url,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	// Path is a file or directory inside the archive at URL.
	Path  string     `json:"path,omitempty"`
	Chart *api.Chart `json:"chart,omitempty"`
	Dir   string     `json:"dir,omitempty"`
	Plugin
}

// Digest is SHA256 in the form of every other hash.
func (s Source) Digest() string {
	return "sha256:" + strings.ToLower(strings.TrimPrefix(s.SHA256, "sha256:"))
}

// Plugin names a program, and what it gets on its standard input.
type Plugin struct {
	Name string                `json:"plugin,omitempty"`
	With *apiextensionsv1.JSON `json:"with,omitempty"`
}

// Chart is made from one chart or from manifests, by its fields in this order.
type Chart struct {
	From    []string              `json:"from"`
	Exclude []Selector            `json:"exclude,omitempty"`
	Patches []Patch               `json:"patches,omitempty"`
	CRDsDir bool                  `json:"crdsDir,omitempty"`
	Values  *apiextensionsv1.JSON `json:"values,omitempty"`
	Overlay string                `json:"overlay,omitempty"`
	Steps   []Plugin              `json:"steps,omitempty"`
}

// Selector picks objects. An empty field matches all.
type Selector struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
}

// Matches reports whether an object is picked.
func (s Selector) Matches(kind, name string) bool {
	return (s.Kind == "" || s.Kind == kind) && (s.Name == "" || s.Name == name)
}

func (s Selector) String() string { return strings.TrimSpace(s.Kind + " " + s.Name) }

// Patch is a JSON merge patch of the objects that it picks.
type Patch struct {
	Selector
	Merge *apiextensionsv1.JSON `json:"merge"`
}

// Verify says whose signatures upstream must have.
type Verify struct {
	Images []ImageRule `json:"images,omitempty"`
	Charts []ChartRule `json:"charts,omitempty"`
}

// ImageRule is a cosign check of the images in some repositories.
type ImageRule struct {
	Repositories          []string `json:"repositories"`
	Key                   string   `json:"key,omitempty"`
	Identity              string   `json:"identity,omitempty"`
	Issuer                string   `json:"issuer,omitempty"`
	SignatureDigest       string   `json:"signatureDigest,omitempty"`
	IgnoreTransparencyLog bool     `json:"ignoreTransparencyLog,omitempty"`
}

// ChartRule is a check of the Helm provenance of some sources.
type ChartRule struct {
	Sources []string `json:"sources"`
	Keyring string   `json:"keyring"`
}

// Path is where a path in the recipe leads.
func (r *Recipe) Path(relative string) string {
	if filepath.IsAbs(relative) {
		return relative
	}
	return filepath.Join(filepath.Dir(r.File), filepath.FromSlash(relative))
}

// ChartVersion is the version of the charts that the recipe makes.
func (r *Recipe) ChartVersion() string {
	return fmt.Sprintf("%s-%d", strings.TrimPrefix(r.Spec.Version, "v"), r.Spec.Build)
}

// CheckNames reports the package's entries that can never match. A recipe that has them still builds.
func (r *Recipe) CheckNames() error {
	if err := r.Spec.Package.CheckNames(); err != nil {
		return fmt.Errorf("%s: %w", r.File, err)
	}
	return nil
}

// Load reads and checks the recipe in a directory, or in a file.
func Load(path string, warn func(string)) (*Recipe, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, FileName)
	}
	data, err := yamlfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.With(err, "start a recipe with `kubepkg init`")
	} else if err != nil {
		return nil, err
	}
	return Parse(path, data, warn)
}

// Parse reads and checks a recipe.
func Parse(file string, data []byte, warn func(string)) (*Recipe, error) {
	document, err := yamlfile.Only(file, data)
	switch {
	case err != nil:
		return nil, err
	case document.Field("kind") != "Recipe":
		return nil, &yamlfile.Error{Position: document.Locate("kind"), Message: "this is not a recipe", Remedy: "write kind: Recipe"}
	}
	r := &Recipe{}
	warnings, err := document.Decode(r)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		warn(warning.String())
	}
	r.File = file
	check := checker{Recipe: r, document: document}
	if err := check.all(); err != nil {
		return nil, err
	}
	return r, nil
}

// Find lists the recipes at any depth of dir, but not below another recipe.
func Find(dir string) ([]string, error) {
	var found []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		file := filepath.Join(dir, name, FileName)
		if _, err := os.Stat(file); err == nil {
			found = append(found, file)
			return fs.SkipDir
		}
		return nil
	})
	return found, err
}
