// Package containers runs kubepkg against a node with real containers and no way out: `make test-containers`.
package containers

import (
	"fmt"
	"os"
	"testing"

	"github.com/kubepkg/kubepkg/internal/cli"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// What internal/rig/containers/run and the Makefile provide.
var (
	nodeRegistry  = os.Getenv("KUBEPKG_TEST_REGISTRY")
	operatorImage = os.Getenv("KUBEPKG_TEST_IMAGE")
)

func TestMain(m *testing.M) {
	if words := os.Getenv(lastWordsEnv); words != "" {
		fmt.Println(words)
		os.Exit(1)
	}
	world.Main(m, cli.Main)
}

func newWorld(t *testing.T) *world.World {
	t.Helper()
	if nodeRegistry == "" {
		t.Skip("skipped: `make test-containers` runs this")
	}
	return world.Pristine(t)
}
