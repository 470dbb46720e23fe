package tools

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Each pair of files is a Go module apart from ours, which may have no replace lines.
//
//go:embed modules
var modules embed.FS

// Built outside its own tree, Kubernetes calls itself v0.0.0, which charts refuse.
const kubernetesVersion = "v1.37.1"

// fetch installs a program from conda-forge into a folder, where it gets the path.
func fetch(ctx context.Context, p program, prefix, path string) error {
	micromamba, err := exec.LookPath("micromamba")
	switch {
	case p.conda == "":
		return errors.New("conda-forge does not have it")
	case os.Getenv(FromSourceEnv) != "":
		return errors.New(FromSourceEnv + " is set")
	case err != nil:
		return errors.New("micromamba is not on PATH")
	}
	// This makes the folder an environment, whatever Go has built into it before.
	if err := os.MkdirAll(filepath.Join(prefix, "conda-meta"), 0o755); err != nil {
		return err
	}
	if prefix == dir {
		if err := pinVersions(); err != nil {
			return err
		}
	}
	fmt.Fprintf(os.Stderr, "fetching %s from conda-forge into %s\n", p.conda, prefix)
	if err := run(ctx, dir, micromamba, "install", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", p.conda); err != nil {
		return err
	}
	_, err = os.Stat(path)
	return err
}

// pinVersions keeps a program from arriving in another version as a dependency, as Helm would with helmfile.
func pinVersions() error {
	var pins []string
	for _, p := range programs {
		if strings.Contains(p.conda, "=") {
			pins = append(pins, p.conda+"\n")
		}
	}
	slices.Sort(pins)
	return os.WriteFile(filepath.Join(dir, "conda-meta", "pinned"), []byte(strings.Join(slices.Compact(pins), "")), 0o644)
}

// unpackDebian takes one program out of a Debian package. That needs no root, and starts no service.
func unpackDebian(ctx context.Context, p program, prefix, path string) error {
	work, err := os.MkdirTemp(prefix, "debian-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	// apt gets lists of its own, since a fresh machine has none.
	const script = `mkdir -p lists/partial && own="-o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD" && apt-get $own update && apt-get $own download "$1" && dpkg-deb -x ./*.deb .`
	if err := run(ctx, work, "sh", "-c", script, "sh", p.debian); err != nil {
		return err
	}
	return os.Rename(filepath.Join(work, "usr", "bin", filepath.Base(path)), path)
}

// build compiles a program from its pinned module.
func build(ctx context.Context, p program, path string) error {
	work, err := os.MkdirTemp(dir, "build-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := unpack(p.module, work); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "building %s from source into %s; the first build can take ten minutes\n", p.main, dir)
	built := filepath.Join(work, "program")
	if err := run(ctx, work, "go", "build", "-trimpath", "-ldflags", linkerFlags(), "-o", built, p.main); err != nil {
		return err
	}
	return os.Rename(built, path)
}

func unpack(module, into string) error {
	for _, ext := range []string{".mod", ".sum"} {
		content, err := modules.ReadFile("modules/" + module + ext)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(into, "go"+ext), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func linkerFlags() string {
	parts := strings.Split(strings.TrimPrefix(kubernetesVersion, "v"), ".")
	flags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s", pkg, kubernetesVersion, parts[0], parts[1])
	}
	return flags
}

func run(ctx context.Context, in, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = in
	cmd.Env = append(slices.Clone(environment), "CGO_ENABLED=0", "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
