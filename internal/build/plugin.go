package build

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// outputGrace is how long a program's children may hold its output open after it has ended.
const outputGrace = 5 * time.Second

// runPlugin runs kubepkg-KIND-NAME on a directory that holds files, and returns what it holds afterwards.
func (b *Builder) runPlugin(ctx context.Context, r *recipe.Recipe, kind string, plugin recipe.Plugin, files artifact.Files) (artifact.Files, error) {
	name := "kubepkg-" + kind + "-" + plugin.Name
	program, err := exec.LookPath(name)
	if err != nil {
		return nil, hint.With(fmt.Errorf("the plugin %s is not on PATH", name), "install it, or add its directory to PATH")
	}
	recipeDir, err := filepath.Abs(r.Path("."))
	if err != nil {
		return nil, err
	}
	work, err := os.MkdirTemp("", "kubepkg-plugin-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	if err := writeFiles(work, files); err != nil {
		return nil, err
	}
	input := []byte("{}")
	if plugin.With != nil {
		input = plugin.With.Raw
	}
	cmd := exec.CommandContext(ctx, program)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = recipeDir, bytes.NewReader(input), b.Log, b.Log, outputGrace
	cmd.Env = append(cmd.Environ(), "KUBEPKG_RECIPE_DIR="+recipeDir, "KUBEPKG_OUT="+work, "KUBEPKG_PACKAGE="+r.Metadata.Name, "KUBEPKG_VERSION="+r.Spec.Version)
	if files != nil {
		cmd.Env = append(cmd.Env, "KUBEPKG_CHART="+work)
	}
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("the plugin %s failed: %w", name, err)
	}
	return artifact.ReadFiles(os.DirFS(work))
}

func writeFiles(dir string, files artifact.Files) error {
	tree, err := files.FS()
	if err != nil {
		return err
	}
	return os.CopyFS(dir, tree)
}
