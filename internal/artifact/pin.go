package artifact

import (
	"context"
	"fmt"
)

// Pin tells another program how to fetch exactly what the Client would.
type Pin struct {
	// Reference has the manifest's digest, and lies in the mirror if there is one.
	Reference
	LayerType string
	PlainHTTP bool
}

// PinChart finds the manifest that holds the archive with chart's digest. It returns nil for a
// chart that a web server holds.
func (c *Client) PinChart(ctx context.Context, chart ChartRef) (*Pin, error) {
	location, ref, err := c.findArchive(ctx, chart, c.options.Mirror)
	if err != nil || location != "" {
		return nil, err
	}
	pin, layer, err := c.pin(ctx, ref, chartLayers)
	if err == nil && layer != chart.Digest {
		err = &MismatchError{Want: chart.Digest, Got: layer}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", chart, err)
	}
	return pin, nil
}

// PinTree finds the manifest of the package tree at an oci:// location.
func (c *Client) PinTree(ctx context.Context, location string) (*Pin, error) {
	ref, err := ParseOCI(location)
	if err != nil {
		return nil, err
	}
	ref = c.Locate(ref)
	pin, _, err := c.pin(ctx, ref, treeLayers)
	if err != nil {
		return nil, fmt.Errorf("package tree %s: %w", ref.URL(), err)
	}
	return pin, nil
}

func (c *Client) pin(ctx context.Context, ref Reference, kind layerKind) (_ *Pin, layerDigest string, _ error) {
	manifest, digest, err := c.manifest(ctx, ref)
	if err != nil {
		return nil, "", err
	}
	layer, err := layerOf(manifest, kind)
	ref.Digest = digest
	return &Pin{Reference: ref, LayerType: layer.MediaType, PlainHTTP: c.isPlainHTTP(ref.Registry)}, layer.Digest.String(), err
}
