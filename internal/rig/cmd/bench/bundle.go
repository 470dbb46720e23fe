package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
)

// startRegistry runs a registry that keeps its blobs on disk, and returns its host.
func (b *bench) startRegistry(name string) string {
	program, err := exec.LookPath("docker-registry")
	if err != nil {
		check(fmt.Errorf("%w; Debian has it in the package docker-registry", err))
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	host := listener.Addr().String()
	check(listener.Close())
	b.write(name+".yaml", fmt.Sprintf("version: 0.1\nlog: {level: error}\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n", b.path(name), host))
	check(b.processes.Start(exec.Command(program, "serve", b.path(name+".yaml"))))
	await("the registry", func() bool {
		connection, err := net.Dial("tcp", host)
		return err == nil && connection.Close() == nil
	})
	return host
}

// pushImage makes an image of layers that cannot be compressed, and returns its pinned name.
func pushImage(name string, random io.Reader, layers, layerSize int) string {
	image := empty.Image
	for range layers {
		var content bytes.Buffer
		must(io.CopyN(&content, random, int64(layerSize)))
		image = must(mutate.AppendLayers(image, static.NewLayer(content.Bytes(), types.DockerLayer)))
	}
	check(crane.Push(image, name))
	return name + "@" + must(image.Digest()).String()
}

func (b *bench) bundle() {
	const images, layers = 8, 4
	layerSize := (64 << 20) / *shrink
	source, random := b.startRegistry("source"), rand.NewChaCha8([32]byte{})
	var pinned []string
	for i := range images {
		pinned = append(pinned, pushImage(fmt.Sprintf("%s/image%d:1", source, i), random, layers, layerSize))
	}
	check(b.repo.Publish(b.ctx, fixture.Package{Name: "app", Edit: func(spec *api.PackageSourceSpec) { spec.Images = pinned }}))

	create := b.kubepkg("bundle create app -o app.tar --plain-http-registry "+source+" --repo "+b.repo.URL(), b.repo.TrustFlags()...)
	load := b.kubepkg("bundle import app.tar --public-key release.pub --plain-http --mirror oci://" + b.startRegistry("ours") + "/mirror")
	check(os.Remove(b.path("app.tar")))
	pull := peer(func() usage {
		return b.run(b.tool("crane"), append(append([]string{"pull", "--format", "oci"}, pinned...), "layout")...)
	})
	push := peer(func() usage {
		return b.run(b.tool("crane"), "push", "--index", "layout", b.startRegistry("theirs")+"/mirror:1")
	})
	row(fmt.Sprintf("bundle create, %d MiB of images", images*layers*layerSize>>20), create, "crane pull: "+pull.String(),
		bound{"time / peer's", ratio(create.Wall, pull.Wall), 1}, bound{"MiB", create.mebibytes(), 150})
	row("bundle import", load, "crane push: "+push.String(), bound{"time / peer's", ratio(load.Wall, push.Wall), 1.25}, bound{"MiB", load.mebibytes(), 150})
}
