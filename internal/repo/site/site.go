// Package site turns an index into web pages.
//
// An index goes in, and files come out that need no server and load nothing from elsewhere. All of the index's text is escaped.
package site

import (
	"bytes"
	"embed"
	"encoding/json"
	"html/template"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Mark is in every file of a site, and tells them from a user's own.
const Mark = "Written by kubepkg repo site"

// PackagesDir has a page for each package.
const PackagesDir = "packages"

//go:embed pages.html catalog.css catalog.js
var assets embed.FS

var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"join": strings.Join, "label": repo.Label, "isWebAddress": IsWebAddress, "mark": func() string { return Mark },
}).ParseFS(assets, "pages.html"))

// Options say how users get to the repository.
type Options struct {
	Title string
	// AddCommand subscribes a cluster to it. It may be "".
	AddCommand string
}

// IsWebAddress reports whether a link is safe to follow.
func IsWebAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && (address.Scheme == "https" || address.Scheme == "http") && address.Host != ""
}

type version struct {
	repo.Entry
	Spec    api.PackageSourceSpec
	Notices []notice.Notice
}

type pkg struct {
	*repo.Package
	Name     string
	Versions []version
	// Current is what an install takes, or the newest version if all are withdrawn.
	Current version
	site    *catalog
}

// Has reports whether the site has a page for a name.
func (p *pkg) Has(name string) bool {
	return slices.ContainsFunc(p.site.Packages, func(other *pkg) bool { return other.Name == name })
}

// Site is what the package is part of.
func (p *pkg) Site() *catalog { return p.site }

type catalog struct {
	Options
	Index    *repo.Index
	Packages []*pkg
}

// Build returns the files by their paths.
func Build(index *repo.Index, options Options) (map[string][]byte, error) {
	c := &catalog{Options: options, Index: index}
	for _, name := range slices.Sorted(maps.Keys(index.Packages)) {
		// No client installs a package of another name, and it would not be safe as a path.
		if api.ValidateName(name) != nil || len(index.Packages[name].Versions) == 0 {
			continue
		}
		p, err := describe(name, index.Packages[name])
		if err != nil {
			return nil, err
		}
		p.site, c.Packages = c, append(c.Packages, p)
	}
	files := map[string][]byte{}
	var err error
	for _, name := range []string{"catalog.css", "catalog.js"} {
		if files[name], err = assets.ReadFile(name); err != nil {
			return nil, err
		}
	}
	for _, p := range c.Packages {
		if files[PackagesDir+"/"+p.Name+".html"], err = execute("package", p); err != nil {
			return nil, err
		}
	}
	files["index.html"], err = execute("catalog", c)
	return files, err
}

func execute[T any](page string, data T) ([]byte, error) {
	var text bytes.Buffer
	err := pages.ExecuteTemplate(&text, page, data)
	return text.Bytes(), err
}

func describe(name string, listed *repo.Package) (*pkg, error) {
	p, published := &pkg{Package: listed, Name: name}, notice.Publication{Bulletin: notice.Bulletin{Advisories: listed.Advisories}}
	for _, entry := range listed.Versions {
		published.Versions = append(published.Versions, resolve.Candidate{Version: entry.Version, Build: entry.Build, Marks: entry.Marks})
	}
	for i, entry := range listed.Versions {
		v := version{Entry: entry, Notices: published.About(published.Versions[i])}
		if err := json.Unmarshal(entry.Spec, &v.Spec); err != nil {
			return nil, err
		}
		p.Versions = append(p.Versions, v)
	}
	p.Current = p.Versions[max(0, slices.IndexFunc(p.Versions, func(v version) bool { return v.Withdrawn == "" && resolve.Admits("*", v.Version) }))]
	return p, nil
}
