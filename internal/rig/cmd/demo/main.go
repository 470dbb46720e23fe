// Demo installs from the example repository into a throwaway cluster, and leaves both running.
// Run it from the top of the checkout, once bin/kubepkg is built.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/rig/tools"
)

const (
	// dir holds the demo's files. The servers stop when it is deleted, or after lifetime.
	dir      = ".demo"
	lifetime = 12 * time.Hour
	example  = "testdata/example"
	// exampleRegistry stands for the demo's registry in the example's files.
	exampleRegistry = "registry.example.org"
)

func main() {
	log.SetFlags(0)
	run := show
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		run = serve
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func show(ctx context.Context) error {
	top, err := os.Getwd()
	if err != nil {
		return err
	}
	at, err := start(ctx)
	if err != nil {
		return err
	}
	own := func(name string) string { return filepath.Join(top, dir, name) }
	settings := []string{
		"KUBECONFIG=" + own("kubeconfig"), "KUBEPKG_CACHE_DIR=" + own("cache"),
		"HELM_CONFIG_HOME=" + own("helm"), "HELM_CACHE_HOME=" + own("helm/cache"),
		"REGISTRY=" + at.Registry, "MIRROR=" + at.Mirror, "SITE=" + at.Site, "CHARTS=" + at.Charts,
	}
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	script := ""
	for _, setting := range settings {
		script += "export " + quote(setting) + "\n"
	}
	script += fmt.Sprintf("export PATH=%s:%s:\"$PATH\"\n", quote(filepath.Join(top, "bin")), quote(tools.BinDir()))
	if err := os.WriteFile(filepath.Join(dir, "env"), []byte(script), 0o600); err != nil {
		return err
	}
	plain := " --plain-http-registry " + at.Registry
	for _, line := range []string{
		"repo keygen .demo/example",
		"repo index " + example + "/sources -o .demo/site/index.yaml --sign-key .demo/example.key --relocate " + exampleRegistry + "=" + at.Registry + plain,
		"repo add example " + at.Site + "/index.yaml --public-key .demo/example.pub" + plain,
		"search",
		"install shop@~1.0 --yes",
		"list",
	} {
		fmt.Printf("\n$ kubepkg %s\n", line)
		cmd := exec.Command(filepath.Join(top, "bin", "kubepkg"), strings.Fields(line)...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), settings...), os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return errors.Join(fmt.Errorf("kubepkg %s: %w", line, err), os.RemoveAll(dir))
		}
	}
	fmt.Printf(`
The cluster, whose pods are simulated, stays up for %.0f hours. To keep playing in this shell:

  . .demo/env
  kubepkg why nginx
  kubepkg plan reports                     # needs an older postgres than shop does
  kubepkg plan traefik                     # conflicts with nginx
  kubepkg plan shop --variant ha --diff
  kubepkg upgrade shop --latest
  kubectl get pods -A

To stop it and remove its files:

  make demo-clean
`, lifetime.Hours())
	return nil
}
