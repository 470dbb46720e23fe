package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	imagefile "github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// image pushes an index of all platforms to a reference or, without one, writes image.tar.
func (r *release) image(push string) error {
	if push == "" && len(r.platforms) > 1 {
		return errors.New("a file holds one platform; push to a registry for several")
	}
	if push != "" {
		return r.pushImages(push)
	}
	built, err := r.imageFor(r.platforms[0])
	if err != nil {
		return err
	}
	// This is the default of the operator's chart.
	tag, err := name.NewTag("kubepkg:" + strings.ReplaceAll(r.version, "+", "_"))
	if err != nil {
		return err
	}
	path := filepath.Join(r.dir, "image.tar")
	if err := errors.Join(os.MkdirAll(r.dir, 0o755), imagefile.WriteToFile(path, tag, built)); err != nil {
		return err
	}
	_, err = fmt.Fprintln(r.report, path, "holds", tag)
	return err
}

func (r *release) pushImages(reference string) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, platform := range r.platforms {
		built, err := r.imageFor(platform)
		if err != nil {
			return err
		}
		described, err := v1.ParsePlatform(platform)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: described}})
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err == nil {
		_, err = fmt.Fprintf(r.report, "%s@%s\n", tag, digest)
	}
	return err
}

// imageFor holds kubepkg, the authorities that this machine trusts, and nothing else.
func (r *release) imageFor(platform string) (v1.Image, error) {
	system, arch, _ := strings.Cut(platform, "/")
	if system != "linux" {
		return nil, fmt.Errorf("an image is for linux, not %s", platform)
	}
	certificates, err := authorities()
	if err != nil {
		return nil, err
	}
	program, err := r.program(platform)
	if err != nil {
		return nil, err
	}
	content, err := tarball(append([]file{
		{"etc/", 0o755, nil}, {"etc/passwd", 0o644, []byte("kubepkg:x:65532:65532::/tmp:/sbin/nologin\n")},
		{"etc/ssl/", 0o755, nil}, {"etc/ssl/cert.pem", 0o644, certificates}, {"tmp/", 0o1777, nil},
	}, programFiles(program)...))
	if err != nil {
		return nil, err
	}
	layer, err := imagefile.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }, imagefile.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: system, Architecture: arch, Created: v1.Time{Time: stamp}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/kubepkg"}, Env: []string{"HOME=/tmp"}, Labels: map[string]string{"org.opencontainers.image.version": r.version}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func authorities() ([]byte, error) {
	for _, path := range []string{os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"} {
		if data, err := os.ReadFile(path); err == nil {
			return data, nil
		}
	}
	return nil, errors.New("no bundle of certificate authorities was found; name one with SSL_CERT_FILE")
}
