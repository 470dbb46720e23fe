package bundle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// trusted is one of a bundle's repositories, ready to be loaded under the user's policy for it.
type trusted struct {
	name string
	repo.Request
}

// repositories are in order of priority.
func (b *Bundle) repositories(policies trust.Policies) ([]trusted, error) {
	var names []string
	for _, r := range b.Repositories {
		names = append(names, r.Name)
	}
	assigned, err := policies.Assign(names)
	if err != nil {
		return nil, err
	}
	var all []trusted
	for _, named := range assigned {
		r := b.Repositories[slices.Index(names, named.Name)]
		// What was accepted is remembered by location. Under a name of the user's, a bundle cannot shed that by claiming another URL.
		identity := artifact.MirrorPath(r.URL)
		if len(policies.Named) > 0 {
			identity = r.Name + "/" + artifact.Digest(fmt.Append(nil, slices.Sorted(slices.Values(named.PublicKeys))))
		}
		all = append(all, trusted{name: r.Name, Request: repo.Request{
			Location: "bundle://" + identity, Site: site{b, repositoryPath(r.Name)}, Index: r.index(),
			Policy: named.Policy, Fallback: repo.FallbackNever,
		}})
	}
	return all, nil
}

// refused words the error of a repository that did not load.
func (b *Bundle) refused(name string, err error, policies trust.Policies) error {
	refusal, ok := errors.AsType[*trust.Refusal](err)
	if ok && len(b.Repositories) > 1 && len(policies.Named) == 0 && slices.Contains([]trust.Reason{trust.Unsigned, trust.WrongKey, trust.Downgrade}, refusal.Reason) {
		err = hint.With(err, "if the bundle's repositories are trusted in different ways, give each its own flags, such as --trust %s:root-key=FILE", name)
	}
	return fmt.Errorf("repository %s: %w", name, err)
}

// Sources offers the bundle's packages, and only those, to one run.
func (b *Bundle) Sources(policies trust.Policies) ([]sources.AdHoc, error) {
	repositories, err := b.repositories(policies)
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", b.Path, err)
	}
	origin, _ := filepath.Abs(b.Path) // The file was opened by this path.
	var all []sources.AdHoc
	for _, r := range repositories {
		only := map[string][]string{}
		for _, p := range b.packagesOf(r.name) {
			only[p.Name] = append(only[p.Name], p.Digest)
		}
		all = append(all, sources.AdHoc{
			Location: r.Location, Policy: r.Policy, Site: r.Site, Index: r.Index,
			Name: artifact.MirrorPath(r.name), Origin: origin, Blobs: b, Only: only,
		})
	}
	return all, nil
}

func (b *Bundle) packagesOf(repository string) []Package {
	return slices.DeleteFunc(slices.Clone(b.Packages), func(p Package) bool { return p.Repository != repository })
}

// site is one repository's files in a bundle.
type site struct {
	bundle *Bundle
	dir    string
}

func (s site) Get(_ context.Context, name string, limit int64, _ bool) (artifact.File, error) {
	name = s.dir + "/" + name
	file, err := s.bundle.open(name)
	if err != nil {
		return artifact.File{}, err
	}
	if file.Size() > limit {
		return artifact.File{}, fmt.Errorf("%s: %w", name, &artifact.TooLargeError{Limit: limit})
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return artifact.File{}, err
	}
	digest := fmt.Sprintf("sha256:%x", sum.Sum(nil))
	return artifact.File{Digest: digest, Size: file.Size(), Read: func() ([]byte, error) { return s.bundle.readChecked(name, digest, limit) }}, nil
}
