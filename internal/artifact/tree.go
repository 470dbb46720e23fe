package artifact

import (
	"context"
	"fmt"
	"io/fs"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	treeConfigType = "application/vnd.cncf.flux.config.v1+json"
	treeLayerType  = "application/vnd.cncf.flux.content.v1.tar+gzip"
	legacyTreeType = "application/vnd.kubepkg.tree.v1.tar+gzip"
)

var treeLayers = layerKind{"a package tree", []string{treeLayerType, ocispec.MediaTypeImageLayerGzip, legacyTreeType}}

// Tree returns the package tree at an oci:// location, and the digest of its manifest.
func (c *Client) Tree(ctx context.Context, location string) (tree fs.FS, digest string, err error) {
	ref, err := ParseOCI(location)
	if err != nil {
		return nil, "", err
	}
	ref = c.Locate(ref)
	if tree, digest, err = c.tree(ctx, ref); err != nil {
		return nil, "", fmt.Errorf("package tree %s: %w", ref.URL(), err)
	}
	return tree, digest, nil
}

func (c *Client) tree(ctx context.Context, ref Reference) (fs.FS, string, error) {
	manifest, digest, err := c.manifest(ctx, ref)
	if err != nil {
		return nil, "", err
	}
	layer, err := layerOf(manifest, treeLayers)
	if err != nil {
		return nil, "", err
	}
	tgz, err := c.once(ctx, layer.Digest.String(), func() ([]byte, error) { return c.layer(ctx, ref, layer) })
	if err != nil {
		return nil, "", err
	}
	files, err := Unpack(tgz)
	if err != nil {
		return nil, "", err
	}
	tree, err := files.FS()
	return tree, digest, err
}
