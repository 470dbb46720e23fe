package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/operatorcmd"
	"github.com/kubepkg/kubepkg/internal/operator/deploy"
)

// archives writes one for each platform, the operator's chart, and their checksums.
func (r *release) archives() error {
	manual, err := readManual()
	if err != nil {
		return err
	}
	var checksums bytes.Buffer
	write := func(name string, data []byte, err error) error {
		path := filepath.Join(r.dir, name)
		if err == nil {
			err = atomicfile.Write(path, data, 0o644)
		}
		if err == nil {
			fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(data), name)
			_, err = fmt.Fprintln(r.report, path)
		}
		return err
	}
	for _, platform := range r.platforms {
		program, err := r.program(platform)
		if err != nil {
			return err
		}
		suffix, pack, programs := ".tar.gz", tarball, programFiles(program)
		if strings.HasPrefix(platform, "windows/") {
			// A zip cannot hold a link.
			suffix, pack, programs = ".zip", zipped, []file{{"kubepkg.exe", 0o755, program}, {operatorcmd.ProgramName + ".exe", 0o755, program}}
		}
		data, err := pack(append(programs, manual...))
		if err := write(fmt.Sprintf("kubepkg_%s_%s%s", r.version, strings.ReplaceAll(platform, "/", "_"), suffix), data, err); err != nil {
			return err
		}
	}
	chart, err := deploy.Archive(r.version, api.DefaultGroup)
	if err := write(deploy.ChartName+"_"+r.version+".tgz", chart, err); err != nil {
		return err
	}
	return write("checksums.txt", checksums.Bytes(), nil)
}

// readManual reads the README and the pages that it links to.
func readManual() ([]file, error) {
	pages, err := fs.Glob(os.DirFS("."), "docs/*.md")
	if err != nil {
		return nil, err
	}
	var files []file
	for _, name := range append([]string{"README.md"}, pages...) {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, text})
	}
	return files, nil
}

type file struct {
	name string
	mode int64
	data []byte
}

// linkMode marks a file as a symbolic link, whose data is its target.
const linkMode = 0o120777

func programFiles(program []byte) []file {
	return []file{{"kubepkg", 0o755, program}, {operatorcmd.ProgramName, linkMode, []byte("kubepkg")}}
}

// stamp is the time of every file, so that the same input gives the same bytes.
var stamp = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// tarball takes a name that ends in a slash for a directory.
func tarball(files []file) ([]byte, error) {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressor)
	for _, f := range files {
		header := &tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.data)), ModTime: stamp}
		if f.mode == linkMode {
			header.Typeflag, header.Linkname, header.Mode, header.Size, f.data = tar.TypeSymlink, string(f.data), 0o777, 0, nil
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return data.Bytes(), err
}

func zipped(files []file) ([]byte, error) {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: stamp}
		header.SetMode(fs.FileMode(f.mode))
		entry, err := archive.CreateHeader(header)
		if err == nil {
			_, err = entry.Write(f.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return data.Bytes(), err
}
