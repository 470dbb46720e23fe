package workload

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
)

// Figures can be compared only while the workloads stay the same.
func TestTheWorkloadsDoNotChange(t *testing.T) {
	if _, limit, err := Platform(t.TempDir(), "registry.test", 30); err != nil || limit != 20*time.Second {
		t.Errorf("the critical path is %s (%v)", limit, err)
	}
	dir := t.TempDir()
	if err := Catalog(dir, 300); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(filepath.Join(dir, "libsolv.t")); err != nil || api.Digest(text) != "sha256:0e3731a1d7b2100d69f7cc3eb4826e43c67ae7a993617f22cf38715d2edff80d" {
		t.Errorf("the catalog has changed (%v)", err)
	}
}
