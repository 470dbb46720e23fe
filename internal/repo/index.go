package repo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/bigyaml"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

const (
	indexAPIVersion = "kubepkg.dev/v1alpha1"
	indexKind       = "RepositoryIndex"
)

// Index is a whole index, as a publisher holds it. Readers use a Catalog.
type Index struct {
	trust.Dates
	Packages map[string]*Package
}

// Package is all that an index has under one name.
type Package struct {
	Description, Home string
	notice.Bulletin
	Versions []Entry
}

// Entry is one build of one version.
type Entry struct {
	Version string `json:"version"`
	Build   int32  `json:"build,omitempty"`
	Digest  string `json:"digest"`
	// Spec stays encoded, so that fields from a newer kubepkg survive a merge.
	Spec       json.RawMessage   `json:"spec"`
	Signatures []trust.Signature `json:"signatures,omitempty"`
	// SkipPlatformValues carries the PackageSource's annotation of that name.
	SkipPlatformValues bool `json:"skipPlatformValues,omitempty"`
	resolve.Marks
}

// maxNotes keeps an index, which holds the notes of every version, small.
const maxNotes = 16 << 10

// MarksOf reads a source's annotations.
func MarksOf(annotations map[string]string) (resolve.Marks, error) {
	marks := resolve.Marks{Notes: annotations[api.AnnotationReleaseNotes], UpgradeFrom: strings.TrimSpace(annotations[api.AnnotationUpgradeFrom])}
	if _, err := semver.NewConstraint(marks.UpgradeFrom); err != nil && marks.UpgradeFrom != "" {
		return marks, hint.With(fmt.Errorf("the annotation %s: %q is not a version constraint", api.AnnotationUpgradeFrom, marks.UpgradeFrom), `write one such as ">=1.4"`)
	}
	if len(marks.Notes) > maxNotes {
		return marks, hint.With(fmt.Errorf("the annotation %s is over the limit of %d KiB", api.AnnotationReleaseNotes, maxNotes>>10), "link to the whole text instead")
	}
	return marks, nil
}

// NewEntry returns the entry of a spec, with the digest that readers will compute.
func NewEntry(spec *api.PackageSourceSpec) (Entry, error) {
	encoded, err := json.Marshal(spec)
	if err == nil && passesValues(spec) {
		// Free-form values are hashed as they come back from YAML: keys sorted, 1.0 as 1.
		spec = &api.PackageSourceSpec{}
		if encoded, err = yaml.JSONToYAML(encoded); err == nil {
			err = yaml.Unmarshal(encoded, spec)
		}
		if err == nil {
			encoded, err = json.Marshal(spec)
		}
	}
	return Entry{Version: spec.Version, Build: spec.Build, Digest: api.Digest(encoded), Spec: encoded}, err
}

// EntryOf is NewEntry with what an entry keeps of a source's annotations.
func EntryOf(spec *api.PackageSourceSpec, annotations map[string]string) (Entry, error) {
	entry, err := NewEntry(spec)
	entry.SkipPlatformValues = annotations[api.AnnotationSkipPlatformValues] == "true"
	if err == nil {
		entry.Marks, err = MarksOf(annotations)
	}
	return entry, err
}

// Annotations are those that EntryOf has kept, and that a cluster needs.
func (e Entry) Annotations() map[string]string {
	if !e.SkipPlatformValues {
		return nil
	}
	return map[string]string{api.AnnotationSkipPlatformValues: "true"}
}

func passesValues(spec *api.PackageSourceSpec) bool {
	return slices.ContainsFunc(spec.Variants, func(v api.Variant) bool {
		return slices.ContainsFunc(v.Requires, func(r api.Requirement) bool { return len(r.Components) > 0 })
	})
}

// Signed is what a delegated signature of the entry covers.
func (e Entry) Signed(name string) trust.Entry {
	return trust.Entry{Package: name, Version: e.Version, Build: e.Build, Digest: e.Digest, SkipPlatformValues: e.SkipPlatformValues}
}

// Label names a version for people, such as "1.2.0" or "1.2.0 build 3".
func Label(version string, build int32) string {
	return api.VersionLabel(cmp.Or(version, "(unversioned)"), build)
}

// ReadIndex decodes and checks a whole index. It does not check signatures.
func ReadIndex(text []byte) (*Index, error) {
	index := &Index{Packages: map[string]*Package{}}
	var mu sync.Mutex
	var err error
	index.Dates, err = walkIndex(text, func(read *readPackage) error {
		pkg := &Package{Description: read.description, Home: read.home, Bulletin: read.bulletin}
		for _, version := range read.versions {
			pkg.Versions = append(pkg.Versions, version.Entry)
		}
		pkg.Versions = append(pkg.Versions, read.unknown...)
		mu.Lock()
		defer mu.Unlock()
		index.Packages[read.name] = pkg
		return nil
	})
	return index, err
}

// Marshal writes the index byte for byte as sigs.k8s.io/yaml would, but one entry at a time.
// It sorts the versions. Packages come in the order of their bytes.
func (x *Index) Marshal() ([]byte, error) {
	out := []byte("apiVersion: " + indexAPIVersion + "\n")
	out = appendDate(out, "expires", x.Expires)
	out = appendDate(out, "generated", x.Generated)
	out = append(out, "kind: "+indexKind+"\npackages:"...)
	if len(x.Packages) == 0 {
		return append(out, " {}\n"...), nil
	}
	out = append(out, '\n')
	for _, name := range slices.Sorted(maps.Keys(x.Packages)) {
		var err error
		if out, err = x.Packages[name].appendTo(out, name); err != nil {
			return nil, fmt.Errorf("package %s: %w", name, err)
		}
	}
	return out, nil
}

func appendDate(out []byte, key string, date time.Time) []byte {
	if date.IsZero() {
		return out
	}
	return fmt.Appendf(out, "%s: %q\n", key, date.UTC().Format(time.RFC3339))
}

func (p *Package) appendTo(out []byte, name string) ([]byte, error) {
	type head struct {
		notice.Bulletin
		Description string     `json:"description,omitempty"`
		Home        string     `json:"home,omitempty"`
		Versions    []struct{} `json:"versions"`
	}
	text, err := yaml.Marshal(map[string]map[string]head{"packages": {name: {p.Bulletin, p.Description, p.Home, []struct{}{}}}})
	if err != nil {
		return nil, err
	}
	text = bytes.TrimPrefix(text, []byte("packages:\n"))
	if len(p.Versions) == 0 {
		return append(out, text...), nil
	}
	out = append(append(out, bytes.TrimSuffix(text, []byte(" []\n"))...), '\n')
	parsed := map[string]*semver.Version{}
	for _, entry := range p.Versions {
		if parsed[entry.Version], err = api.ParseVersion(entry.Version); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(p.Versions, func(a, b Entry) int {
		return cmp.Or(parsed[b.Version].Compare(parsed[a.Version]), cmp.Compare(b.Build, a.Build), cmp.Compare(b.Version, a.Version))
	})
	for _, entry := range p.Versions {
		if out, err = bigyaml.AppendItem(out, entry, 3); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// GeneratedOf reads the date at the top of an index file. It is zero if there is no such file or date.
func GeneratedOf(path string) time.Time {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return time.Time{}
	}
	file, err := os.Open(path)
	if err != nil {
		return time.Time{}
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, trust.DateWindow)) // What was read is enough to try.
	return trust.ClaimedDate(head)
}
