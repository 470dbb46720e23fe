package sources

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// AdHoc is a repository for this run only.
type AdHoc struct {
	// Location is an index's URL or path, or a directory of PackageSources.
	Location string
	Policy   trust.Policy

	// The remaining fields are for a repository inside a bundle, whose Location only identifies it.
	Name   string
	Origin string
	Site   artifact.Site
	Index  string
	Blobs  artifact.Blobs
	// Only lists, by package, the spec digests whose content the bundle holds.
	Only map[string][]string
}

type member struct {
	name, origin string
	request      repo.Request
	only         map[string][]string
}

func (s *Set) addAdHoc(given AdHoc) {
	location, access := given.Location, artifact.Access{Blobs: given.Blobs}
	if file, local := artifact.LocalPath(location); local {
		if absolute, err := filepath.Abs(file); err == nil && given.Site == nil {
			given.Origin = cmp.Or(given.Origin, absolute)
		}
	} else if u, err := url.Parse(location); err == nil && u.User != nil {
		access.Username = u.User.Username()
		access.Password, _ = u.User.Password()
		u.User = nil
		location = u.String()
		access.Origin = location
	}
	origin := cmp.Or(given.Origin, artifact.Redact(location))
	name := cmp.Or(given.Name, nameFor(origin))
	for base, n := name, 2; slices.ContainsFunc(s.adHoc, func(m member) bool { return m.name == name }); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	s.adHoc = append(s.adHoc, member{name: name, origin: origin, only: given.Only, request: repo.Request{
		Location: location, Policy: given.Policy, Site: given.Site, Index: given.Index, Client: s.options.Artifacts.With(access),
	}})
}

func (s *Set) loadAdHoc(ctx context.Context, m member) repo.Layer {
	layer := s.load(ctx, m.name, m.request)
	if layer.Err == nil && m.only != nil {
		layer.Err = layer.Restrict(m.only)
	}
	return layer
}

// nameFor makes a label value from the last part of a location, or from the one before if the last is "index".
func nameFor(origin string) string {
	const maxLength = 58
	segments := strings.Split(artifact.MirrorPath(filepath.ToSlash(origin)), "/")
	name := segments[len(segments)-1]
	if extension := path.Ext(name); slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
		name = strings.TrimSuffix(name, extension)
	}
	if name == "index" && len(segments) > 1 {
		name = segments[len(segments)-2]
	}
	return cmp.Or(strings.Trim(strings.ReplaceAll(name[:min(len(name), maxLength)], "_", "-"), ".-"), "repo")
}

// Location is where one of the catalog's repositories is published, without credentials.
func (s *Set) Location(name string) (location string, priority int32) {
	if i := slices.IndexFunc(s.adHoc, func(m member) bool { return m.name == name }); i >= 0 {
		return s.adHoc[i].origin, int32(len(s.adHoc) - 1 - i)
	}
	repositories, _ := s.listed.peek()
	for _, r := range repositories {
		if r.Name == name {
			return artifact.Redact(r.Spec.URL), r.Spec.Priority
		}
	}
	return "", 0
}

// IsBundle reports whether the catalog is a bundle's.
func (s *Set) IsBundle() bool { return s.AdHoc() && s.adHoc[0].request.Site != nil }
