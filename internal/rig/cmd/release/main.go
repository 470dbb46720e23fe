// Release builds what is handed to users. Run it from the top of the checkout.
//
//	release [flags] archives   an archive for each platform, the operator's chart, and checksums
//	release [flags] image      the operator's image, as a file or straight into a registry
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/operator/deploy"
)

var (
	version   = flag.String("version", "devel", "what `kubepkg version` is to say")
	platforms = flag.String("platforms", "", "OS/ARCH pairs, separated by spaces")
	out       = flag.String("out", "dist", "the directory to write to")
	push      = flag.String("push", "", "push the image to this reference, and write no file")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	do := map[string]func([]string) error{"archives": archives, "image": image}[flag.Arg(0)]
	if do == nil || strings.TrimSpace(*platforms) == "" {
		log.Fatal("usage: release -platforms 'OS/ARCH…' [flags] archives|image")
	}
	if err := os.MkdirAll(*out, 0o755); err != nil {
		log.Fatal(err)
	}
	if err := do(strings.Fields(*platforms)); err != nil {
		log.Fatal(err)
	}
}

// compile returns kubepkg for a platform.
func compile(platform string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "kubepkg-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	log.Printf("building for %s", platform)
	system, arch, _ := strings.Cut(platform, "/")
	path := filepath.Join(dir, "kubepkg")
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X github.com/kubepkg/kubepkg/internal/version.release="+*version, "-o", path, "./cmd/kubepkg")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("build for %s: %w", platform, err)
	}
	return os.ReadFile(path)
}

func archives(platforms []string) error {
	var checksums bytes.Buffer
	write := func(name string, data []byte, err error) error {
		if err != nil {
			return err
		}
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(data), name)
		fmt.Println(filepath.Join(*out, name))
		return os.WriteFile(filepath.Join(*out, name), data, 0o644)
	}
	for _, platform := range platforms {
		program, err := compile(platform)
		if err != nil {
			return err
		}
		suffix, pack, files := ".tar.gz", tarball, []file{{"kubepkg", 0o755, program}}
		if strings.HasPrefix(platform, "windows/") {
			suffix, pack, files[0].name = ".zip", zipped, "kubepkg.exe"
		}
		if readme, err := os.ReadFile("README.md"); err == nil {
			files = append(files, file{"README.md", 0o644, readme})
		}
		data, err := pack(files)
		if err := write(fmt.Sprintf("kubepkg_%s_%s%s", *version, strings.ReplaceAll(platform, "/", "_"), suffix), data, err); err != nil {
			return err
		}
	}
	chart, err := deploy.Archive(*version)
	if err := write(deploy.ChartName+"_"+*version+".tgz", chart, err); err != nil {
		return err
	}
	return write("checksums.txt", checksums.Bytes(), nil)
}

type file struct {
	name string
	mode int64
	data []byte
}

// stamp is the time of every file, so that the same input gives the same bytes.
var stamp = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// tarball takes a name that ends in a slash for a directory.
func tarball(files []file) ([]byte, error) {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressor)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.data)), ModTime: stamp}); err != nil {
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
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: stamp})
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
