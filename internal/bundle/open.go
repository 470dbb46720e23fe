package bundle

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

const (
	maxEntries  = 1_000_000
	blockSize   = 512
	copyHint    = "copy the bundle again, or create it again"
	alteredHint = "kubepkg writes no such tar, so it was altered: do not unpack it, and get the bundle again from whoever made it"
)

// Bundle is an open bundle. Its content is read in place, and is safe to read concurrently.
type Bundle struct {
	Manifest
	Path      string
	Size      int64
	Platforms Platforms

	data    io.ReaderAt
	entries map[string]section
	index   ocispec.Index
	since   *since
}

type section struct{ offset, size int64 }

// Open reads a bundle's table of contents. It verifies nothing but the form.
func Open(file string) (*Bundle, error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", file, errors.Unwrap(err))
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file, and a bundle is read in place", file)
	}
	data, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	b, err := read(data, info.Size())
	if err != nil {
		return nil, errors.Join(fmt.Errorf("bundle %s: %w", file, err), data.Close())
	}
	b.Path = file
	return b, nil
}

// Close releases the file.
func (b *Bundle) Close() error {
	if file, ok := b.data.(io.Closer); ok {
		return file.Close()
	}
	return nil
}

func read(data io.ReaderAt, size int64) (*Bundle, error) {
	b := &Bundle{Size: size, data: data, entries: map[string]section{}}
	if err := b.scan(); err != nil {
		return nil, err
	}
	if err := decode(b, manifestFile, &b.Manifest); err != nil {
		return nil, err
	}
	if b.has(sinceFile) {
		b.since = &since{}
		if err := decode(b, sinceFile, b.since); err != nil {
			return nil, err
		}
		if b.since.Version != sinceVersion {
			return nil, hint.With(fmt.Errorf("%s has version %d, which this kubepkg cannot read", sinceFile, b.since.Version), "upgrade kubepkg")
		}
	}
	if b.has(ociIndexFile) {
		text, err := b.readFile(ociIndexFile, yamlfile.MaxSize)
		if err == nil {
			err = json.Unmarshal(text, &b.index)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ociIndexFile, err)
		}
	}
	return b, cmp.Or(b.readPlatforms(), b.checkManifest())
}

func (b *Bundle) scan() error {
	file := io.NewSectionReader(b.data, 0, b.Size)
	reader, end := tar.NewReader(file), int64(0)
	for count := 0; ; count++ {
		header, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) && end+2*blockSize <= b.Size:
			return nil
		case err != nil && count == 0:
			return hint.With(errors.New("it is not a tar file, or is truncated"), "a bundle is an uncompressed tar, so decompress it first if it was compressed")
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return hint.With(fmt.Errorf("the tar is truncated after %d bytes", b.Size), copyHint)
		case err != nil:
			return hint.With(fmt.Errorf("the tar is damaged near byte %d: %w", end, err), copyHint)
		case count >= maxEntries:
			return fmt.Errorf("it has more than %d files", maxEntries)
		}
		offset, _ := file.Seek(0, io.SeekCurrent) // It only reports the position.
		end = offset + header.Size
		switch name := path.Clean(header.Name); {
		case header.Typeflag == tar.TypeXGlobalHeader:
		case !fs.ValidPath(name) || strings.ContainsAny(name, `\:`):
			return hint.With(fmt.Errorf("the path %q escapes the bundle", header.Name), alteredHint)
		case header.Typeflag == tar.TypeDir:
		case header.Typeflag != tar.TypeReg:
			return hint.With(fmt.Errorf("%q is a link or a special file, and a bundle holds only regular files", header.Name), alteredHint)
		case b.has(name):
			return hint.With(fmt.Errorf("%q is in the tar twice", header.Name), alteredHint)
		default:
			b.entries[name] = section{offset: offset, size: header.Size}
		}
	}
}

func decode[T any](b *Bundle, name string, into *T) error {
	text, err := b.readFile(name, yamlfile.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it has no %s, so it is not a kubepkg bundle", name)
	} else if err != nil {
		return err
	}
	_, err = yamlfile.Unmarshal(name, text, into)
	return err
}

func (b *Bundle) checkManifest() error {
	if b.Kind != manifestKind || len(b.Repositories) == 0 || len(b.Packages) == 0 {
		return fmt.Errorf("%s is not a %s with repositories and packages", manifestFile, manifestKind)
	}
	names := map[string]bool{}
	for _, r := range b.Repositories {
		if !fs.ValidPath(r.Name) || r.Name == "." || strings.ContainsAny(r.Name, `/\:`) || names[r.Name] {
			return fmt.Errorf("%s: the repository name %q is repeated, or escapes its directory", manifestFile, r.Name)
		}
		names[r.Name] = true
	}
	for _, p := range b.Packages {
		if api.ValidateName(p.Name) != nil || !names[p.Repository] {
			return fmt.Errorf("%s: the package %q is invalid, or its repository is not in the bundle", manifestFile, p.Name)
		}
	}
	slices.SortStableFunc(b.Repositories, func(x, y Repository) int { return cmp.Compare(y.Priority, x.Priority) })
	return nil
}

func (b *Bundle) has(name string) bool {
	_, ok := b.entries[name]
	return ok
}

func (b *Bundle) open(name string) (*io.SectionReader, error) {
	entry, ok := b.entries[name]
	if !ok {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return io.NewSectionReader(b.data, entry.offset, entry.size), nil
}

func (b *Bundle) readFile(name string, limit int64) ([]byte, error) {
	file, err := b.open(name)
	if err != nil {
		return nil, err
	}
	if file.Size() > limit {
		return nil, fmt.Errorf("%s: %w", name, &artifact.TooLargeError{Limit: limit})
	}
	data := make([]byte, file.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// readChecked reads a file that must have a digest.
func (b *Bundle) readChecked(name, digest string, limit int64) ([]byte, error) {
	data, err := b.readFile(name, limit)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.With(fmt.Errorf("the bundle lacks %s", digest), copyHint)
	}
	if got := artifact.Digest(data); err == nil && got != digest {
		return nil, damaged(digest, got)
	}
	return data, err
}

func damaged(digest, got string) error {
	return hint.With(fmt.Errorf("the blob %s is damaged or was tampered with: its content has the digest %s", digest, got), copyHint)
}

// OpenBlob gives a chart, or a manifest or layer of a tree, to an artifact.Client, which checks it.
func (b *Bundle) OpenBlob(digest string) (io.ReadCloser, error) {
	file, err := b.open(chartPath(digest))
	if err != nil {
		file, err = b.open(blobPath(digest))
	}
	if err != nil {
		return nil, err
	}
	return io.NopCloser(file), nil
}
