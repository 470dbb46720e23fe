// Release builds what is handed to users. Run it from the top of the checkout.
//
//	release [flags] archives   an archive for each platform, the operator's chart, and checksums
//	release [flags] image      the operator's image, as a file or straight into a registry
package main

import (
	"bytes"
	"debug/buildinfo"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kubepkg/kubepkg/internal/version"
)

type release struct {
	// version is empty until the first program is built, unless it was given.
	version   string
	platforms []string
	dir       string
	// report is told what was made.
	report  io.Writer
	compile func(platform, version string) ([]byte, error)
}

func main() {
	log.SetFlags(0)
	r := &release{report: os.Stdout, compile: compile}
	flag.StringVar(&r.version, "version", "", "what kubepkg is to call its `version` (default Go's name for the tag or the commit)")
	flag.StringVar(&r.dir, "out", "dist", "the directory to write to")
	platforms := flag.String("platforms", "", "OS/ARCH pairs, separated by spaces")
	push := flag.String("push", "", "push the image to this reference, and write no file")
	flag.Parse()
	r.platforms = strings.Fields(*platforms)
	do := map[string]func() error{"archives": r.archives, "image": func() error { return r.image(*push) }}[flag.Arg(0)]
	if do == nil || len(r.platforms) == 0 {
		log.Fatal("usage: release -platforms 'OS/ARCH…' [flags] archives|image")
	}
	if err := do(); err != nil {
		log.Fatal(err)
	}
}

// program returns kubepkg for a platform. The version is read from the program itself, so that
// the names of files, the image's tag and the chart cannot differ from what it says.
func (r *release) program(platform string) ([]byte, error) {
	program, err := r.compile(platform, r.version)
	if err != nil || r.version != "" {
		return program, err
	}
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil {
		return nil, err
	}
	r.version = version.Recorded(info)
	return program, nil
}

func compile(platform, version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "kubepkg-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	log.Printf("building for %s", platform)
	system, arch, _ := strings.Cut(platform, "/")
	path := filepath.Join(dir, "kubepkg")
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=auto", "-o", path,
		"-ldflags", "-s -w -X github.com/kubepkg/kubepkg/internal/version.release="+version, "./cmd/kubepkg")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("build for %s: %w", platform, err)
	}
	return os.ReadFile(path)
}
