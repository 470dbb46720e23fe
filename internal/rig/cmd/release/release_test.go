//go:build unix

package main

import (
	"archive/tar"
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	imagefile "github.com/google/go-containerregistry/pkg/v1/tarball"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

const top = "../../../.."

// pretend stands in for the compiler, which takes minutes for each foreign platform.
func pretend(platform, version string) ([]byte, error) { return []byte(platform + " " + version), nil }

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	Must(t, err)
	return data
}

func TestAnArchiveRunsOutsideTheCheckoutAndAgreesOnItsVersion(t *testing.T) {
	if testing.Short() {
		t.Skip("skipped: -short links no program")
	}
	t.Chdir(top)
	r := &release{platforms: []string{runtime.GOOS + "/" + runtime.GOARCH}, dir: t.TempDir(), report: io.Discard, compile: compile}
	Must(t, r.archives())
	sources, err := filepath.Abs("testdata/example/sources")
	Must(t, err)
	home := t.TempDir()
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
		return string(output)
	}
	run("tar", "xzf", filepath.Join(r.dir, fmt.Sprintf("kubepkg_%s_%s_%s.tar.gz", r.version, runtime.GOOS, runtime.GOARCH)))
	Says(t, run("./kubepkg", "version"), "kubepkg "+r.version+" (Helm v3.")
	Says(t, run("./kubepkg", "plan", "shop", "--no-cluster", "--repo", sources, "--allow-unsigned"), "4 to install")
	Says(t, run("./kubepkg-operator", "-help"), "kubepkg-operator [flags]", "--image-policy")
	run("./kubepkg", "operator", "chart")
	if string(read(t, home, "kubepkg-operator.tgz")) != string(read(t, r.dir, "kubepkg-operator_"+r.version+".tgz")) {
		t.Error("the program has another chart than the one beside its archive")
	}
	// Go records the commit only where .git is a directory.
	if git, err := os.Stat(".git"); err == nil && git.IsDir() {
		Says(t, r.version, "v")
		Omits(t, r.version, "devel")
	}
}

func TestArchivesHaveTheProgramTheManualAndChecksums(t *testing.T) {
	t.Chdir(top)
	r := &release{version: "v1.2.3", platforms: []string{"darwin/arm64", "windows/amd64"}, dir: t.TempDir(), report: io.Discard, compile: pretend}
	Must(t, r.archives())
	var want strings.Builder
	for _, name := range []string{"kubepkg_v1.2.3_darwin_arm64.tar.gz", "kubepkg_v1.2.3_windows_amd64.zip", "kubepkg-operator_v1.2.3.tgz"} {
		fmt.Fprintf(&want, "%x  %s\n", sha256.Sum256(read(t, r.dir, name)), name)
	}
	Is(t, string(read(t, r.dir, "checksums.txt")), want.String())

	windows, err := zip.OpenReader(filepath.Join(r.dir, "kubepkg_v1.2.3_windows_amd64.zip"))
	Must(t, err)
	defer windows.Close()
	for name, text := range map[string]string{"kubepkg.exe": "windows/amd64 v1.2.3", "README.md": "# kubepkg", "docs/quick-start.md": "# Quick start"} {
		data, err := fs.ReadFile(windows, name)
		Must(t, err)
		Says(t, string(data), text)
	}
	chart, err := loader.Load(filepath.Join(r.dir, "kubepkg-operator_v1.2.3.tgz"))
	Must(t, err)
	Is(t, chart.Metadata.Version+" "+chart.AppVersion(), "1.2.3 v1.2.3")
}

func programIn(t *testing.T, image v1.Image) string {
	t.Helper()
	files := mutate.Extract(image)
	defer files.Close()
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		Must(t, err)
		if header.Name == "kubepkg" {
			data, err := io.ReadAll(archive)
			Must(t, err)
			return string(data)
		}
	}
}

func TestTheImageIsWrittenOrPushed(t *testing.T) {
	authority := filepath.Join(t.TempDir(), "ca.pem")
	Must(t, os.WriteFile(authority, nil, 0o600))
	t.Setenv("SSL_CERT_FILE", authority)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	registry := fixture.NewRegistry()
	defer registry.Close()
	var report strings.Builder
	r := &release{version: "v1.2.3+dirty", platforms: []string{"linux/amd64", "linux/arm64"}, dir: t.TempDir(), report: &report, compile: pretend}

	Says(t, r.image(""), "a file holds one platform")
	Must(t, r.image(fixture.Host(registry)+"/kubepkg:v1"))
	pushed, err := name.NewDigest(strings.TrimSpace(report.String()))
	Must(t, err)
	image, err := remote.Image(pushed, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"}))
	Must(t, err)
	Is(t, programIn(t, image), "linux/arm64 v1.2.3+dirty")

	r.platforms = r.platforms[:1]
	Must(t, r.image(""))
	image, err = imagefile.ImageFromPath(filepath.Join(r.dir, "image.tar"), new(name.MustParseReference("kubepkg:v1.2.3_dirty").(name.Tag)))
	Must(t, err)
	Is(t, programIn(t, image), "linux/amd64 v1.2.3+dirty")
}
