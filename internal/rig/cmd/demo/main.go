// Demo installs from the example repository into a throwaway cluster, and leaves both running.
// Run it from the top of the checkout, once bin/kubepkg is built.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/rig/child"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
)

const (
	// dir holds the demo's files. The servers stop when it is deleted, or after lifetime.
	dir      = ".demo"
	lifetime = 12 * time.Hour
	example  = "testdata/example"
)

var addressFile = filepath.Join(dir, "addresses.json")

type addresses struct{ Registry, Index string }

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

// serve is the background process: the cluster, the registry and the index's web server.
func serve(ctx context.Context) error {
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer c.Stop()
	repository, err := fixture.NewRepository(filepath.Join(dir, "server"))
	if err != nil {
		return err
	}
	defer repository.Close()
	site := fixture.NewSite(filepath.Join(dir, "site"))
	defer site.Close()
	text, err := json.Marshal(addresses{fixture.Host(repository.Registry), site.URL + "/index.yaml"})
	err = errors.Join(err, repository.PushCharts(ctx, filepath.Join(example, "charts")), cluster.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), c.RESTConfig()))
	if err == nil {
		err = atomicfile.Write(addressFile, text, 0o600)
	}
	for end := time.Now().Add(lifetime); err == nil && time.Now().Before(end); time.Sleep(time.Second / 2) {
		if now, _ := os.ReadFile(addressFile); string(now) != string(text) {
			break
		}
	}
	return err
}

// start ends an earlier demo, and returns once the servers of a new one are up.
func start(ctx context.Context) (at addresses, err error) {
	// Fetching takes a while the first time, and is better watched than waited for.
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kwok", "kubectl"} {
		if _, err := tools.Path(ctx, name); err != nil {
			return at, err
		}
	}
	self, err := os.Executable()
	if err := errors.Join(err, os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return at, err
	}
	output, err := os.Create(filepath.Join(dir, "server.log"))
	if err != nil {
		return at, err
	}
	defer output.Close()
	fmt.Println("Starting a throwaway cluster, a registry and a web server on this machine…")
	server := exec.Command(self, "serve")
	server.Stdout, server.Stderr = output, output
	child.Detach(server)
	if err := server.Start(); err != nil {
		return at, err
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Wait() }()
	for {
		select {
		case err := <-ended:
			said, _ := os.ReadFile(output.Name())
			return at, fmt.Errorf("the demo's servers ended (%v):\n%s", err, said)
		case <-time.After(100 * time.Millisecond):
		}
		if text, err := os.ReadFile(addressFile); err == nil {
			return at, json.Unmarshal(text, &at)
		}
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
	settings := []string{"KUBECONFIG=" + filepath.Join(top, dir, "kubeconfig"), "KUBEPKG_CACHE_DIR=" + filepath.Join(top, dir, "cache")}
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	script := fmt.Sprintf("export %s %s REGISTRY=%s\nexport PATH=%s:%s:\"$PATH\"\n", quote(settings[0]), quote(settings[1]), at.Registry, quote(filepath.Join(top, "bin")), quote(tools.BinDir()))
	if err := os.WriteFile(filepath.Join(dir, "env"), []byte(script), 0o600); err != nil {
		return err
	}
	plain := " --plain-http-registry " + at.Registry
	for _, line := range []string{
		"repo keygen .demo/release",
		"repo index " + example + "/sources -o .demo/site/index.yaml --sign-key .demo/release.key --relocate registry.example.org=" + at.Registry + plain,
		"repo add example " + at.Index + " --public-key .demo/release.pub" + plain,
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
