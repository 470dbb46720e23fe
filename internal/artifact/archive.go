package artifact

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// Limits on an archive's content.
const (
	MaxUnpackedSize = 256 << 20
	MaxArchiveFiles = 50_000
)

// Files are regular files by their slash-separated paths.
type Files map[string][]byte

// Names lists the paths in order.
func (f Files) Names() []string { return slices.Sorted(maps.Keys(f)) }

// Under returns the files below dir, with paths that start there.
func (f Files) Under(dir string) Files {
	below := Files{}
	for name, data := range f {
		if rest, ok := strings.CutPrefix(name, dir+"/"); ok || dir == "." {
			below[rest] = data
		}
	}
	return below
}

// FS returns a read-only file system with a copy of the files.
func (f Files) FS() (fs.FS, error) {
	// A stored zip is the standard library's file system in memory.
	var buffer bytes.Buffer
	writer := zip.NewWriter(&buffer)
	for _, name := range f.Names() {
		file, err := writer.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(f[name]); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return zip.NewReader(bytes.NewReader(buffer.Bytes()), int64(buffer.Len()))
}

// ReadFile reads a file or a pipe, and refuses one that has more bytes than limit.
func ReadFile(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := fmt.Errorf("%s: %w", name, &TooLargeError{Limit: limit})
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

// ErrNotRegular follows the name of a file that ReadFiles refuses.
var ErrNotRegular = errors.New("is a link or a special file; only regular files can be packed")

// ReadFiles reads a whole file system but for .git. Links are refused, since readers of archives refuse them.
func ReadFiles(tree fs.FS) (Files, error) {
	files, left := Files{}, int64(MaxUnpackedSize)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			return nil
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s %w", name, ErrNotRegular)
		case len(files) >= MaxArchiveFiles:
			return fmt.Errorf("there are more than %d files", MaxArchiveFiles)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if left -= info.Size(); left < 0 {
			return &TooLargeError{Limit: MaxUnpackedSize}
		}
		files[name], err = fs.ReadFile(tree, name)
		return err
	})
	return files, err
}

// Archive is a .tar.gz whose bytes depend on nothing but its files.
type Archive struct {
	Data []byte
	// ContentDigest is the hash of the tar, which does not change with the compressor.
	ContentDigest string
}

// Pack archives files, each below prefix.
func Pack(files Files, prefix string) (Archive, error) {
	var plain, compressed bytes.Buffer
	writer := tar.NewWriter(&plain)
	for _, name := range files.Names() {
		header := &tar.Header{
			Typeflag: tar.TypeReg, Name: path.Join(prefix, name), Size: int64(len(files[name])),
			Mode: 0o644, ModTime: time.Unix(0, 0), Format: tar.FormatPAX,
		}
		if err := writer.WriteHeader(header); err != nil {
			return Archive{}, fmt.Errorf("pack %s: %w", name, err)
		}
		if _, err := writer.Write(files[name]); err != nil {
			return Archive{}, fmt.Errorf("pack %s: %w", name, err)
		}
	}
	if err := writer.Close(); err != nil {
		return Archive{}, err
	}
	compressor, _ := gzip.NewWriterLevel(&compressed, gzip.BestCompression) // The level is valid.
	_, err := compressor.Write(plain.Bytes())
	err = errors.Join(err, compressor.Close())
	return Archive{Data: compressed.Bytes(), ContentDigest: Digest(plain.Bytes())}, err
}

// Unpack reads a .tar.gz. It refuses links, paths that leave the archive, and a file given twice.
func Unpack(tgz []byte) (Files, error) { return UnpackOnly(tgz, ".") }

// UnpackOnly is Unpack for one file or directory of the archive. The rest may hold anything.
func UnpackOnly(tgz []byte, only string) (Files, error) {
	plain, err := gzip.NewReader(bytes.NewReader(tgz))
	if err != nil {
		return nil, fmt.Errorf("not a gzip archive: %w", err)
	}
	files, left := Files{}, int64(MaxUnpackedSize)
	reader := tar.NewReader(plain)
	for count := 0; ; count++ {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, fmt.Errorf("damaged archive: %w", err)
		}
		name := path.Clean(header.Name)
		_, repeated := files[name]
		switch left -= header.Size; {
		case count >= MaxArchiveFiles:
			return nil, fmt.Errorf("the archive has more than %d files", MaxArchiveFiles)
		case left < 0 || left > MaxUnpackedSize:
			return nil, fmt.Errorf("the unpacked archive: %w", &TooLargeError{Limit: MaxUnpackedSize})
		case header.Typeflag == tar.TypeDir, header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case only != "." && name != only && !strings.HasPrefix(name, only+"/"):
			continue
		case !fs.ValidPath(name) || name == "." || strings.Contains(name, `\`):
			return nil, fmt.Errorf("the path %q escapes the archive", header.Name)
		case header.Typeflag != tar.TypeReg:
			return nil, fmt.Errorf("%q in the archive is a link or a special file", header.Name)
		case repeated:
			return nil, fmt.Errorf("%q is in the archive twice", header.Name)
		}
		if files[name], err = io.ReadAll(reader); err != nil {
			return nil, fmt.Errorf("damaged archive: %s: %w", name, err)
		}
	}
}
