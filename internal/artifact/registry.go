package artifact

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
)

// isPlainHTTP takes a listed host without a port to mean all its ports.
func (c *Client) isPlainHTTP(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return slices.ContainsFunc(c.PlainHTTP(), func(listed string) bool {
		return listed == "*" || strings.EqualFold(listed, host) || strings.EqualFold(strings.Trim(listed, "[]"), name)
	})
}

// Repository connects to the repository that ref lies in, with the Client's credentials. The mirror is not applied.
// A registry's refusals come back as a Refusal.
func (c *Client) Repository(ref Reference) *remote.Repository { return c.repository(ref, false) }

// PushTarget is Repository for a caller that reads in order to push.
func (c *Client) PushTarget(ref Reference) *remote.Repository { return c.repository(ref, true) }

func (c *Client) repository(ref Reference, pushing bool) *remote.Repository {
	place := registry.Reference{Registry: canonicalRegistry(ref.Registry), Repository: ref.Path}
	return &remote.Repository{
		Client:          exchange{client: c, repository: place, pushing: pushing},
		Reference:       place,
		PlainHTTP:       c.isPlainHTTP(ref.Registry),
		SkipReferrersGC: true,
	}
}

// Resolve returns the digest that a reference has in its own registry.
func (c *Client) Resolve(ctx context.Context, ref Reference) (string, error) {
	descriptor, err := c.Repository(ref).Resolve(ctx, ref.Selector())
	if err != nil {
		return "", fmt.Errorf("%s: %w", ref, err)
	}
	return descriptor.Digest.String(), nil
}

// RawManifest returns a manifest or an index from its own registry. One that is named by digest comes from the cache, if it is there.
func (c *Client) RawManifest(ctx context.Context, ref Reference) ([]byte, error) {
	return c.rawManifest(ctx, c.Repository(ref), ref)
}

func (c *Client) rawManifest(ctx context.Context, from *remote.Repository, ref Reference) ([]byte, error) {
	return c.blob(ctx, ref.Digest, MaxManifestSize, func(ctx context.Context) (io.ReadCloser, error) {
		_, body, err := from.FetchReference(ctx, ref.Selector())
		return body, err
	})
}

// manifest fetches an image manifest, and returns its digest too.
func (c *Client) manifest(ctx context.Context, ref Reference) (*ocispec.Manifest, string, error) {
	return decodeManifest(c.RawManifest(ctx, ref))
}

// publishedManifest is manifest for the look before a push.
func (c *Client) publishedManifest(ctx context.Context, ref Reference) (*ocispec.Manifest, string, error) {
	return decodeManifest(c.rawManifest(ctx, c.PushTarget(ref), ref))
}

func decodeManifest(data []byte, err error) (*ocispec.Manifest, string, error) {
	if err != nil {
		return nil, "", err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, "", fmt.Errorf("not an OCI manifest: %w", err)
	}
	if slices.ContainsFunc(manifest.Layers, func(l ocispec.Descriptor) bool { return !IsDigest(l.Digest.String()) }) {
		return nil, "", errors.New("a layer has no sha256 digest")
	}
	return &manifest, Digest(data), nil
}

// layerKind is what a manifest is, if it has a layer of one of the types. The first is the one that we write.
type layerKind struct {
	what       string
	mediaTypes []string
}

func layerOf(manifest *ocispec.Manifest, kind layerKind) (ocispec.Descriptor, error) {
	for _, layer := range manifest.Layers {
		if slices.Contains(kind.mediaTypes, layer.MediaType) {
			return layer, nil
		}
	}
	return ocispec.Descriptor{}, fmt.Errorf("it is not %s: it has no layer of type %s", kind.what, kind.mediaTypes[0])
}

func (c *Client) openLayer(ctx context.Context, ref Reference, layer ocispec.Descriptor) (io.ReadCloser, error) {
	return c.Repository(ref).Blobs().Fetch(ctx, layer)
}

func (c *Client) layer(ctx context.Context, ref Reference, layer ocispec.Descriptor) ([]byte, error) {
	if layer.Size > MaxArchiveSize {
		return nil, &TooLargeError{Limit: MaxArchiveSize}
	}
	return c.blob(ctx, layer.Digest.String(), MaxArchiveSize, func(ctx context.Context) (io.ReadCloser, error) {
		return c.openLayer(ctx, ref, layer)
	})
}

type blob struct {
	ocispec.Descriptor
	data []byte
}

func blobOf(mediaType string, data []byte) blob {
	return blob{content.NewDescriptorFromBytes(mediaType, data), data}
}

// packed is an artifact that is ready to push.
type packed struct {
	config      blob
	layers      []blob
	annotations map[string]string
}

// push uploads what the registry lacks, the manifest last, and returns the manifest's digest.
func (c *Client) push(ctx context.Context, ref Reference, artifact packed) (string, error) {
	fail := func(err error) (string, error) {
		return "", fmt.Errorf("push %s: %w", ref.URL(), err)
	}
	repository := c.Repository(ref)
	ctx = auth.AppendRepositoryScope(ctx, repository.Reference, auth.ActionPull, auth.ActionPush)
	manifest := ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: artifact.config.Descriptor, Annotations: artifact.annotations,
	}
	for _, layer := range artifact.layers {
		manifest.Layers = append(manifest.Layers, layer.Descriptor)
	}
	for _, b := range append([]blob{artifact.config}, artifact.layers...) {
		present, err := repository.Exists(ctx, b.Descriptor)
		if err == nil && !present {
			err = Retry(ctx, func() error { return repository.Push(ctx, b.Descriptor, bytes.NewReader(b.data)) })
		}
		if err != nil {
			return fail(err)
		}
	}
	data, err := json.Marshal(manifest)
	if err != nil {
		return fail(err)
	}
	descriptor := content.NewDescriptorFromBytes(manifest.MediaType, data)
	if err := repository.PushReference(ctx, descriptor, bytes.NewReader(data), ref.Selector()); err != nil {
		return fail(err)
	}
	return descriptor.Digest.String(), nil
}

// ReachesInPlain reports whether a location is in a registry that the Client reaches without TLS.
func (c *Client) ReachesInPlain(location string) bool {
	host := RegistryOf(location)
	return host != "" && c.isPlainHTTP(host)
}

// RegistryOf is the host of an oci:// location, and "" for any other.
func RegistryOf(location string) string {
	rest, inRegistry := strings.CutPrefix(location, "oci://")
	if !inRegistry {
		return ""
	}
	host, _, _ := strings.Cut(rest, "/")
	return host
}
