// Package bundle carries packages across an air gap in one tar: the repositories' signed files, the
// charts, the trees and the images. Nothing in a bundle is believed unless a signed index reaches it.
package bundle

import (
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
)

// The files of a bundle.
const (
	manifestFile = "bundle.yaml"
	sbomFile     = "sbom.cdx.json"
	sinceFile    = "since.yaml"
	layoutFile   = "oci/oci-layout"
	ociIndexFile = "oci/index.json"

	manifestAPIVersion = "kubepkg.dev/v1"
	manifestKind       = "Bundle"
	sinceVersion       = 1
	// attachedAnnotation marks, in the OCI index, a signature or a referrer, and names its repository.
	attachedAnnotation = "dev.kubepkg.attached-in"
)

func hexOf(digest string) string        { return strings.TrimPrefix(digest, "sha256:") }
func chartPath(digest string) string    { return "charts/" + hexOf(digest) + ".tgz" }
func blobPath(digest string) string     { return "oci/blobs/sha256/" + hexOf(digest) }
func repositoryPath(name string) string { return "repositories/" + name }

// Manifest is the bundle's own list of its contents. It says where to look, and proves nothing.
type Manifest struct {
	APIVersion   string       `json:"apiVersion"`
	Kind         string       `json:"kind"`
	Created      time.Time    `json:"created"`
	Repositories []Repository `json:"repositories"`
	Packages     []Package    `json:"packages"`
	Charts       []api.Chart  `json:"charts,omitempty"`
	Trees        []Tree       `json:"trees,omitempty"`
	Images       []Image      `json:"images,omitempty"`
}

// Repository is one repository's files, as they were published.
type Repository struct {
	Name     string   `json:"name"`
	URL      string   `json:"url"`
	Priority int32    `json:"priority,omitempty"`
	Files    []string `json:"files"`
}

// index is the name of the index among the files or, under TUF, among the targets.
func (r Repository) index() string {
	name := path.Base(filepath.ToSlash(r.URL))
	if u, err := url.Parse(r.URL); err == nil && u.Host != "" {
		name = path.Base(u.Path)
	}
	if slices.ContainsFunc(r.Files, func(file string) bool {
		return file == name || strings.HasPrefix(file, "targets/") && (strings.HasSuffix(file, "."+name) || path.Base(file) == name) && path.Ext(name) != ""
	}) {
		return name
	}
	return artifact.IndexName
}

// Package is one version in one of the Repositories.
type Package struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	Build      int32  `json:"build,omitempty"`
	Repository string `json:"repository"`
	Digest     string `json:"digest"`
}

// Tree is a package tree, by its oci:// URL.
type Tree struct {
	Ref string `json:"ref"`
}

// Image is a container image.
type Image struct {
	Ref      string   `json:"ref"`
	Pinned   bool     `json:"pinned"`
	Packages []string `json:"packages"`
}

// since is what a bundle leaves to an earlier one. It lists and has all manifests, but lacks some charts and blobs.
type since struct {
	Version int `json:"version"`
	// Created is the earlier bundle's date.
	Created time.Time `json:"created"`
	// Blobs has, for each digest that is left out, a repository whose mirror has it.
	Blobs  map[string]string `json:"blobs,omitempty"`
	Charts []api.Chart       `json:"charts,omitempty"`
}
