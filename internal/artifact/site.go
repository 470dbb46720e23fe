package artifact

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/hint"
)

const (
	// IndexName is an index's name where its location gives none.
	IndexName = "index.yaml"

	siteConfigType = "application/vnd.kubepkg.repository.config.v1+json"
	siteFileType   = "application/vnd.kubepkg.repository.file.v1"
	// largeFile is the limit above which a file is fetched conditionally and kept on disk.
	largeFile = 4 << 20
)

// Site is the directory in which an index lies, with its signatures and roots. It is for one goroutine.
type Site interface {
	// Get fetches a file by its slash-separated name. With fresh, nothing cached is believed.
	// A missing file's error wraps fs.ErrNotExist.
	Get(ctx context.Context, name string, limit int64, fresh bool) (File, error)
}

// LocalPath returns the path that a location names, unless it is on a server.
func LocalPath(location string) (string, bool) {
	if u, err := url.Parse(location); err == nil && u.Scheme == "file" {
		if filepath.VolumeName(strings.TrimPrefix(u.Path, "/")) != "" {
			return filepath.FromSlash(u.Path[1:]), true
		}
		return filepath.FromSlash(strings.TrimPrefix(u.Host, "localhost") + u.Path), true
	}
	return location, !strings.Contains(location, "://")
}

// Site returns the directory of an index given by URL or path, and the index's name in it.
func (c *Client) Site(location string) (site Site, index string, err error) {
	if file, ok := LocalPath(location); ok {
		return FSSite{FS: os.DirFS(filepath.Dir(file)), hashes: c.hashesOf(filepath.Dir(file))}, filepath.Base(file), nil
	}
	if strings.HasPrefix(location, "oci://") {
		ref, err := ParseOCI(location)
		return &registrySite{client: c, ref: ref}, IndexName, err
	}
	base, err := url.Parse(location)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, "", hint.With(fmt.Errorf("%q is not the location of an index", Redact(location)), "use https://, http://, oci:// or a path")
	}
	dir, index := path.Split(base.Path)
	if index == "" {
		index = IndexName
	}
	base.Path = dir
	if base.RawPath != "" {
		base.RawPath, _ = path.Split(base.RawPath)
	}
	return webSite{client: c, base: base}, index, nil
}

type webSite struct {
	client *Client
	base   *url.URL
}

func (s webSite) Get(ctx context.Context, name string, limit int64, fresh bool) (File, error) {
	location := s.base.JoinPath((&url.URL{Path: name}).EscapedPath()).String()
	if limit > largeFile {
		return s.client.Get(ctx, location, limit, fresh)
	}
	data, err := s.client.Download(ctx, location, "", limit)
	return fileOf(data), err
}

// FSSite is a Site in a file system.
type FSSite struct {
	FS fs.FS
	// hashes is a directory in which the digests of large files are remembered, or "".
	hashes string
}

func (c *Client) hashesOf(dir string) string {
	absolute, _ := filepath.Abs(dir) // Any name serves as a key.
	return filepath.Join(c.options.CacheDir, "local", strings.TrimPrefix(Digest([]byte(absolute)), "sha256:")[:32])
}

func (s FSSite) hash(name string, sum hash.Hash, limit int64) ([]byte, int64, error) {
	file, err := s.FS.Open(name)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	size, err := copyLimited(sum, file, limit)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", name, err)
	}
	return sum.Sum(nil), size, nil
}

// digest tells an unchanged large file by its checksum, which is many times faster than its hash.
// A forged checksum gains nothing: the old digest stands for the old content, and Read checks it.
func (s FSSite) digest(name string, size, limit int64, fresh bool) (string, int64, error) {
	var note, seen string
	if s.hashes != "" && size > largeFile {
		checksum, size, err := s.hash(name, crc32.New(crc32.MakeTable(crc32.Castagnoli)), limit)
		if err != nil {
			return "", 0, err
		}
		note, seen = filepath.Join(s.hashes, path.Base(name)), fmt.Sprintf("v1 %d %x ", size, checksum)
		known, _ := os.ReadFile(note) // Without it the file is hashed.
		if digest, same := strings.CutPrefix(string(known), seen); same && IsDigest(digest) && !fresh {
			return digest, size, nil
		}
	}
	sum, size, err := s.hash(name, sha256.New(), limit)
	digest := fmt.Sprintf("sha256:%x", sum)
	if err == nil && note != "" {
		_ = atomicfile.WriteUnsynced(note, []byte(seen+digest), 0o600) // It only saves time.
	}
	return digest, size, err
}

// Get hashes the file, and leaves it on disk until it is read.
func (s FSSite) Get(_ context.Context, name string, limit int64, fresh bool) (File, error) {
	info, err := fs.Stat(s.FS, name)
	if err != nil {
		return File{}, err
	}
	if info.Size() > limit {
		return File{}, fmt.Errorf("%s: %w", name, &TooLargeError{Limit: limit})
	}
	digest, size, err := s.digest(name, info.Size(), limit, fresh)
	if err != nil {
		return File{}, err
	}
	return File{Digest: digest, Size: size, Read: func() ([]byte, error) {
		data, err := fs.ReadFile(s.FS, name)
		if err == nil && Digest(data) != digest {
			if s.hashes != "" {
				_ = os.Remove(filepath.Join(s.hashes, path.Base(name)))
			}
			return nil, fmt.Errorf("%s: %w", name, ErrChanged)
		}
		return data, err
	}}, nil
}

// registrySite is one manifest with a layer for each file, so its files always belong together.
type registrySite struct {
	client   *Client
	ref      Reference
	manifest *ocispec.Manifest
}

func (s *registrySite) Get(ctx context.Context, name string, limit int64, _ bool) (File, error) {
	if s.manifest == nil {
		manifest, _, err := s.client.manifest(ctx, s.ref)
		if err != nil {
			// Not wrapped: a missing repository must not pass for one missing file.
			return File{}, hint.With(fmt.Errorf("%s: %v", s.ref.URL(), err), "%s", strings.Join(hint.Of(err), "; "))
		}
		s.manifest = manifest
	}
	i := slices.IndexFunc(s.manifest.Layers, func(l ocispec.Descriptor) bool { return l.Annotations[ocispec.AnnotationTitle] == name })
	if i < 0 {
		return File{}, fmt.Errorf("%s: %s: %w", s.ref.URL(), name, fs.ErrNotExist)
	}
	layer := s.manifest.Layers[i]
	if layer.Size > limit {
		return File{}, fmt.Errorf("%s: %s: %w", s.ref.URL(), name, &TooLargeError{Limit: limit})
	}
	return File{Digest: layer.Digest.String(), Size: layer.Size, Read: func() ([]byte, error) {
		data, err := download(ctx, limit, func(ctx context.Context) (io.ReadCloser, error) { return s.client.openLayer(ctx, s.ref, layer) })
		if got := Digest(data); err == nil && got != layer.Digest.String() {
			err = &MismatchError{Want: layer.Digest.String(), Got: got}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", s.ref.URL(), name, err)
		}
		return data, nil
	}}, nil
}

// PushSite publishes a repository's files, by name, at an oci:// location, and returns the manifest's digest.
func (c *Client) PushSite(ctx context.Context, location string, files map[string][]byte) (string, error) {
	ref, err := ParseOCI(location)
	if err != nil {
		return "", err
	}
	artifact := packed{config: blobOf(siteConfigType, []byte(`{"version":1}`))}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		layer := blobOf(siteFileType, files[name])
		layer.Annotations = map[string]string{ocispec.AnnotationTitle: name}
		artifact.layers = append(artifact.layers, layer)
	}
	return c.push(ctx, ref, artifact)
}
