// Package e2e runs kubepkg as its users do, against a real API server. Package world is the harness.
package e2e

import (
	"testing"

	"github.com/kubepkg/kubepkg/internal/cli"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestMain(m *testing.M) { world.Main(m, cli.Main) }
