package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/rig/child"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
)

var addressFile = filepath.Join(dir, "addresses.json")

// addresses are those of the two registries, as HOST:PORT, and the URLs of the web server and of its Helm repository.
type addresses struct{ Registry, Mirror, Site, Charts string }

// serve is the background process: the cluster, the registries and the web server.
func serve(ctx context.Context) error {
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer c.Stop()
	repository, err := fixture.NewRepository(dir)
	if err != nil {
		return err
	}
	defer repository.Close()
	mirror := fixture.NewRegistry()
	defer mirror.Close()

	at := addresses{Registry: fixture.Host(repository.Registry), Mirror: fixture.Host(mirror), Site: repository.Site.URL}
	if at.Charts, err = stock(ctx, repository); err != nil {
		return err
	}
	if err := cluster.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), c.RESTConfig()); err != nil {
		return err
	}
	text, err := json.Marshal(at)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(addressFile, text, 0o600); err != nil {
		return err
	}
	for end := time.Now().Add(lifetime); time.Now().Before(end); time.Sleep(time.Second / 2) {
		if now, _ := os.ReadFile(addressFile); !bytes.Equal(now, text) {
			break
		}
	}
	return nil
}

// stock publishes what the guides use, and returns the URL of the Helm repository.
func stock(ctx context.Context, repository *fixture.Repository) (string, error) {
	host, charts := fixture.Host(repository.Registry), filepath.Join(dir, "play", "charts")
	if err := os.CopyFS(charts, os.DirFS(filepath.Join(example, "charts"))); err != nil {
		return "", err
	}
	// Only the chart web has an image that exists, so that it can cross an air gap.
	web, err := artifact.ReadFiles(os.DirFS(filepath.Join(charts, "web")))
	if err != nil {
		return "", err
	}
	web["values.yaml"] = bytes.ReplaceAll(web["values.yaml"], []byte(exampleRegistry), []byte(host))
	if err := os.WriteFile(filepath.Join(charts, "web", "values.yaml"), web["values.yaml"], 0o600); err != nil {
		return "", err
	}
	if err := errors.Join(repository.PushCharts(ctx, charts), pushImage(ctx, host+"/images/web:1.0.0")); err != nil {
		return "", err
	}

	var archives [][]byte
	metadata := web["Chart.yaml"]
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		web["Chart.yaml"] = bytes.ReplaceAll(metadata, []byte("1.0.0"), []byte(version))
		archive, err := artifact.Pack(web, "web")
		if err != nil {
			return "", err
		}
		archives = append(archives, archive.Data)
	}
	return repository.ServeCharts("charts", archives...)
}

func pushImage(ctx context.Context, reference string) error {
	tag, err := name.NewTag(reference, name.Insecure)
	if err != nil {
		return err
	}
	image, err := random.Image(4096, 1)
	if err != nil {
		return err
	}
	return remote.Write(tag, image, remote.WithContext(ctx))
}

// start ends an earlier demo, and returns once the servers of a new one are up.
func start(ctx context.Context) (at addresses, err error) {
	// Fetching takes a while the first time, and is better watched than waited for.
	for _, name := range tools.ForDemo {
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
	fmt.Println("Starting a throwaway cluster, two registries and a web server on this machine…")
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
