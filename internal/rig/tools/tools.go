// Package tools gets the programs that tests and the demo run, once for each machine.
package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/version"
)

const (
	// DirEnv names another folder for the programs.
	DirEnv = "CLUSTER_TOOLS"
	// FromSourceEnv, when set, builds missing programs with Go even where micromamba could fetch them.
	FromSourceEnv = "KUBEPKG_TOOLS_FROM_SOURCE"
	// KubernetesEnv names another version of the control plane, such as 1.29. That comes only from conda-forge.
	KubernetesEnv = "KUBEPKG_TEST_KUBERNETES"

	serverPackage = "kubernetes-server="
)

// program says where a program comes from. Any way may be missing.
type program struct {
	conda  string // package spec on conda-forge
	module string // name of the module under modules/ that pins its source
	main   string // import path
	debian string // package, for what conda-forge lacks
}

var programs = map[string]program{
	"etcd":                    {conda: "etcd", module: "kubernetes", main: "go.etcd.io/etcd/server/v3"},
	"kube-apiserver":          {conda: serverPackage + "1.34", module: "kubernetes", main: "k8s.io/kubernetes/cmd/kube-apiserver"},
	"kube-controller-manager": {conda: serverPackage + "1.34", module: "kubernetes", main: "k8s.io/kubernetes/cmd/kube-controller-manager"},
	"kube-scheduler":          {conda: serverPackage + "1.34", module: "kubernetes", main: "k8s.io/kubernetes/cmd/kube-scheduler"},
	"kubectl":                 {conda: "kubernetes-client=1.34", module: "kubernetes", main: "k8s.io/kubernetes/cmd/kubectl"},
	"helm":                    {conda: "kubernetes-helm=3.19", module: "kubernetes", main: "helm.sh/helm/v3/cmd/helm"},
	"kwok":                    {module: "kwok", main: "sigs.k8s.io/kwok/cmd/kwok"},
	"controller-gen":          {module: "generator", main: "sigs.k8s.io/controller-tools/cmd/controller-gen"},
	"kubelet":                 {conda: "kubernetes-node=1.34"},
	"kube-proxy":              {conda: "kubernetes-node=1.34"},
	"helmfile":                {conda: "helmfile"},
	"crane":                   {conda: "crane"},
	"flux":                    {conda: "flux"},
	"promtool":                {debian: "prometheus"},
	"cosign":                  {conda: "cosign"},
	"sops":                    {conda: "go-sops"},
	"age-keygen":              {conda: "age"},
	"golangci-lint":           {conda: "golangci-lint=2.12"},
}

// ForDemo names the programs that the demo and its guides cannot do without.
var ForDemo = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kwok", "kubectl", "helm"}

// Tests move HOME, so the folder and the installers' environment are fixed at start.
var (
	dir         = findDir()
	environment = os.Environ()
)

func findDir() string {
	if dir := os.Getenv(DirEnv); dir != "" {
		if abs, err := filepath.Abs(dir); err == nil {
			return abs
		}
	}
	if cache := os.Getenv("XDG_CACHE_HOME"); cache != "" {
		return filepath.Join(cache, "test-cluster")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		home = os.TempDir()
	}
	return filepath.Join(home, ".cache", "test-cluster")
}

// BinDir is the folder that holds the programs.
func BinDir() string { return filepath.Join(dir, "bin") }

// Path returns the path of a program, which it installs first if need be.
func Path(ctx context.Context, name string) (string, error) {
	p, known := programs[name]
	if !known {
		return "", fmt.Errorf("unknown program %q: choose from %s", name, strings.Join(slices.Sorted(maps.Keys(programs)), ", "))
	}
	if err := os.MkdirAll(BinDir(), 0o755); err != nil {
		return "", err
	}
	// Looking takes the lock too, so that nobody runs a half-written file.
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	defer func() { _ = lock.Unlock() }()

	prefix := dir
	if version := os.Getenv(KubernetesEnv); version != "" && strings.HasPrefix(p.conda, serverPackage) {
		prefix, p = filepath.Join(dir, "kubernetes-"+version), program{conda: serverPackage + version}
	}
	path := filepath.Join(prefix, "bin", name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	get := fetch
	if p.debian != "" {
		get = unpackDebian
	}
	fetchErr := get(ctx, p, prefix, path)
	switch {
	case fetchErr == nil:
		return path, nil
	case p.module != "":
		if err := build(ctx, p, path); err != nil {
			return "", fmt.Errorf("get %s: %w", name, errors.Join(fetchErr, err))
		}
		return path, nil
	}
	if prefix != dir {
		return "", fmt.Errorf("get %s: %w", p.conda, fetchErr)
	}
	if own, err := exec.LookPath(name); err == nil {
		return own, nil
	}
	return "", fmt.Errorf("%s is not on PATH and cannot be fetched: %w", name, fetchErr)
}

// Need is Path for a test. Where a program that Go cannot build (helmfile,
// crane, flux, cosign) is not to be had, it skips the test and says why.
func Need(t testing.TB, name string) string {
	t.Helper()
	path, err := Path(context.WithoutCancel(t.Context()), name)
	if p, known := programs[name]; err != nil && known && p.module == "" {
		t.Skipf("skipped: %v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// NeedKubernetes skips a test if an older control plane than 1.minor was asked for.
func NeedKubernetes(t testing.TB, minor int, why string) {
	t.Helper()
	if asked, err := version.ParseGeneric(os.Getenv(KubernetesEnv)); err == nil && int(asked.Minor()) < minor {
		t.Skipf("skipped before Kubernetes 1.%d: %s", minor, why)
	}
}
