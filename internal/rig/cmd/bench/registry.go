package main

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os/exec"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// registry is a docker-registry that keeps its blobs on disk. It runs only while it is used, so that its CPU time can be told.
type registry struct {
	bench      *bench
	name, host string
}

func (b *bench) newRegistry(name string) registry {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r := registry{bench: b, name: name, host: listener.Addr().String()}
	check(listener.Close())
	b.write(name+".yaml", fmt.Sprintf("version: 0.1\nlog: {level: error}\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n", b.path(name), r.host))
	return r
}

// serve returns the CPU time that the registry took.
func (r registry) serve(use func()) time.Duration {
	program, err := exec.LookPath("docker-registry")
	if err != nil {
		check(fmt.Errorf("%w; Debian has it in the package docker-registry", err))
	}
	server := exec.Command(program, "serve", r.bench.path(r.name+".yaml"))
	check(r.bench.processes.Start(server))
	await("the registry", func() bool {
		connection, err := net.Dial("tcp", r.host)
		return err == nil && connection.Close() == nil
	})
	use()
	check(server.Process.Kill())
	_ = server.Wait() // It reports the kill.
	return server.ProcessState.UserTime() + server.ProcessState.SystemTime()
}

// push makes an image of layers that cannot be compressed, and returns its pinned name.
func (r registry) push(repository string, layers int, layerSize int64) string {
	name, image := r.host+"/"+repository+":1", empty.Image
	for i := range layers {
		image = must(mutate.AppendLayers(image, newNoise(fmt.Sprint(repository, "/", i), layerSize)))
	}
	check(crane.Push(image, name))
	return name + "@" + must(image.Digest()).String()
}

// noise is a layer that is made from its seed each time it is read, so it takes no memory.
type noise struct {
	seed   [32]byte
	size   int64
	digest v1.Hash
}

func newNoise(name string, size int64) *noise {
	n, sum := &noise{seed: sha256.Sum256([]byte(name)), size: size}, sha256.New()
	must(io.Copy(sum, must(n.Compressed())))
	n.digest = v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum.Sum(nil))}
	return n
}

func (n *noise) Compressed() (io.ReadCloser, error) {
	return io.NopCloser(io.LimitReader(rand.NewChaCha8(n.seed), n.size)), nil
}

func (n *noise) Uncompressed() (io.ReadCloser, error) { return n.Compressed() }
func (n *noise) Digest() (v1.Hash, error)             { return n.digest, nil }
func (n *noise) DiffID() (v1.Hash, error)             { return n.digest, nil }
func (n *noise) Size() (int64, error)                 { return n.size, nil }
func (n *noise) MediaType() (types.MediaType, error)  { return types.DockerLayer, nil }
