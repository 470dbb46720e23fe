package artifact

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/kubepkg/kubepkg/internal/hint"
)

const (
	chartConfigType     = "application/vnd.cncf.helm.config.v1+json"
	chartLayerType      = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	legacyChartType     = "application/tar+gzip"
	provenanceLayerType = "application/vnd.cncf.helm.chart.provenance.v1.prov"
)

var chartLayers = layerKind{"a Helm chart", []string{chartLayerType, legacyChartType}}

// ChartRef names a published chart. api.Chart converts to it.
type ChartRef struct {
	// Repository is a Helm repository's URL, or the oci:// path above the chart.
	Repository string
	Name       string
	Version    string
	// Digest is the hash of the archive, or "" to take what is served.
	Digest string
}

func (r ChartRef) String() string {
	return fmt.Sprintf("chart %s %s from %s", r.Name, r.Version, Redact(r.Repository))
}

// reference is the chart's place in its registry or, if mirror is not "", in that.
func (r ChartRef) reference(mirror string) (Reference, error) {
	location := strings.TrimRight(r.Repository, "/") + "/" + r.Name
	if mirror != "" {
		location = strings.TrimRight(mirror, "/") + "/" + MirrorPath(location)
	}
	return ParseOCI(location + ":" + strings.ReplaceAll(r.Version, "+", "_"))
}

// Chart returns a chart's archive and its digest. The caller must not change the bytes.
func (c *Client) Chart(ctx context.Context, ref ChartRef) (tgz []byte, digest string, err error) {
	tgz, err = c.once(ctx, fmt.Sprintf("%#v", ref), func() ([]byte, error) {
		return c.blob(ctx, ref.Digest, MaxArchiveSize, func(ctx context.Context) (io.ReadCloser, error) { return c.openChart(ctx, ref) })
	})
	if err != nil && c.options.Mirror != "" {
		if errors.Is(err, fs.ErrNotExist) {
			err = hint.With(err, "import a bundle that holds it, with `kubepkg bundle import`")
		}
		return nil, "", fmt.Errorf("%s, in the mirror %s: %w", ref, c.options.Mirror, err)
	} else if err != nil {
		return nil, "", fmt.Errorf("%s: %w", ref, err)
	}
	return tgz, Digest(tgz), nil
}

func (c *Client) openChart(ctx context.Context, chart ChartRef) (io.ReadCloser, error) {
	if c.options.Mirror == "" && !strings.HasPrefix(chart.Repository, "oci://") {
		location, err := c.locateChart(ctx, chart)
		if err != nil {
			return nil, err
		}
		if !strings.HasPrefix(location, "oci://") {
			return c.webOpener(location, MaxArchiveSize)(ctx)
		}
		// Some Helm repositories only point into a registry.
		ref, err := ParseOCI(location)
		if err != nil {
			return nil, err
		}
		return c.openChartLayer(ctx, ref, chart.Digest)
	}
	ref, err := chart.reference(c.options.Mirror)
	if err != nil {
		return nil, err
	}
	return c.openChartLayer(ctx, ref, chart.Digest)
}

func (c *Client) openChartLayer(ctx context.Context, ref Reference, pinned string) (io.ReadCloser, error) {
	data, err := c.chartLayer(ctx, ref, pinned)
	return io.NopCloser(bytes.NewReader(data)), err
}

func (c *Client) chartLayer(ctx context.Context, ref Reference, pinned string) ([]byte, error) {
	manifest, _, err := c.manifest(ctx, ref)
	if err != nil {
		return nil, err
	}
	layer, err := layerOf(manifest, chartLayers)
	if err != nil {
		return nil, err
	}
	if pinned != "" && layer.Digest.String() != pinned {
		return nil, &MismatchError{Want: pinned, Got: layer.Digest.String()}
	}
	return c.layer(ctx, ref, layer)
}

// Provenance returns the Helm provenance file that is published with a chart.
func (c *Client) Provenance(ctx context.Context, chart ChartRef) ([]byte, error) {
	if !strings.HasPrefix(chart.Repository, "oci://") {
		location, err := c.locateChart(ctx, chart)
		if err != nil {
			return nil, err
		}
		file, query, hasQuery := strings.Cut(location, "?")
		if location = file + ".prov"; hasQuery {
			location += "?" + query
		}
		return c.Download(ctx, location, "", MaxManifestSize)
	}
	ref, err := chart.reference("")
	if err != nil {
		return nil, err
	}
	manifest, _, err := c.manifest(ctx, ref)
	if err != nil {
		return nil, err
	}
	layer, err := layerOf(manifest, layerKind{"signed", []string{provenanceLayerType}})
	if err != nil {
		return nil, err
	}
	return c.layer(ctx, ref, layer)
}
