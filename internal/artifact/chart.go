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

// ChartLayerType is the media type of a chart's archive in a registry.
const ChartLayerType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

const (
	chartConfigType     = "application/vnd.cncf.helm.config.v1+json"
	legacyChartType     = "application/tar+gzip"
	provenanceLayerType = "application/vnd.cncf.helm.chart.provenance.v1.prov"
)

var chartLayers = layerKind{"a Helm chart", []string{ChartLayerType, legacyChartType}}

// ChartRef names a published chart. api.Chart converts to it.
type ChartRef struct {
	// Repository is a Helm repository's URL, or the oci:// path above the chart.
	Repository string
	Name       string
	Version    string
	// Digest is the hash of the archive, or "" to take what is served.
	Digest string
}

func (r ChartRef) isStored() bool { return strings.HasPrefix(r.Repository, "cluster://") }

func (r ChartRef) String() string {
	if r.isStored() {
		return "local chart " + r.Name
	}
	return fmt.Sprintf("chart %s %s from %s", r.Name, r.Version, Redact(r.Repository))
}

// HasVersion reports whether version, as Chart.yaml spells it, is the one that r asks for.
func (r ChartRef) HasVersion(version string) bool {
	return likenessOf(version, r.Version) != otherVersion
}

// reference is the chart's place in its registry or, if mirror is not "", in that.
func (r ChartRef) reference(mirror string) (Reference, error) {
	location := strings.TrimRight(r.Repository, "/") + "/" + r.Name
	if mirror != "" {
		location = strings.TrimRight(mirror, "/") + "/" + MirrorPath(location)
	}
	return ParseOCI(location + ":" + ChartTag(r.Version))
}

// ChartTag spells a version as Helm does in a registry, where a tag cannot hold a plus.
func ChartTag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// linkedReference reads the oci:// link of a Helm repository's entry. Without a tag, it means the chart's version.
func (r ChartRef) linkedReference(link string) (Reference, error) {
	ref, err := ParseOCI(ChartTag(link))
	if err == nil && ref.Tag == "" && ref.Digest == "" {
		return ParseOCI(ref.URL() + ":" + ChartTag(r.Version))
	}
	return ref, err
}

// findArchive returns the URL of a chart on a web server or, if that is "", its place in a registry.
func (c *Client) findArchive(ctx context.Context, chart ChartRef, mirror string) (location string, ref Reference, err error) {
	if mirror != "" || strings.HasPrefix(chart.Repository, "oci://") {
		ref, err = chart.reference(mirror)
		return "", ref, err
	}
	location, err = c.locateChart(ctx, chart)
	if err != nil || !strings.HasPrefix(location, "oci://") {
		return location, Reference{}, err
	}
	// Some Helm repositories only point into a registry.
	ref, err = chart.linkedReference(location)
	return "", ref, err
}

// Chart returns a chart's archive and its digest. The caller must not change the bytes.
func (c *Client) Chart(ctx context.Context, ref ChartRef) (tgz []byte, digest string, err error) {
	tgz, err = c.once(ctx, fmt.Sprintf("%#v", ref), func() ([]byte, error) {
		return c.blob(ctx, ref.Digest, MaxArchiveSize, func(ctx context.Context) (io.ReadCloser, error) { return c.openChart(ctx, ref) })
	})
	if err != nil && c.options.Mirror != "" && !ref.isStored() {
		if errors.Is(err, fs.ErrNotExist) {
			err = hint.With(err, "import a bundle that holds it, with `kubepkg bundle import`")
		}
		return nil, "", fmt.Errorf("%s, in the mirror %s: %w", ref, c.options.Mirror, err)
	} else if err != nil {
		return nil, "", fmt.Errorf("%s: %w", ref, err)
	}
	return tgz, Digest(tgz), nil
}

// Serves reports whether the repository has a pinned chart under its name and version, whatever the cache holds.
// A bundle answers for the repository, which was asked when the bundle was made.
func (c *Client) Serves(ctx context.Context, pinned ChartRef) (bool, error) {
	if local := c.blobs(); local != nil {
		if body, err := local.OpenBlob(pinned.Digest); err == nil {
			return true, body.Close()
		}
	}
	_, served, err := c.Chart(ctx, ChartRef{Repository: pinned.Repository, Name: pinned.Name, Version: pinned.Version})
	return served == pinned.Digest, err
}

func (c *Client) openChart(ctx context.Context, chart ChartRef) (io.ReadCloser, error) {
	if chart.isStored() {
		return c.openStored(ctx, chart.Digest)
	}
	location, ref, err := c.findArchive(ctx, chart, c.options.Mirror)
	if err != nil {
		return nil, err
	}
	if location != "" {
		return c.webOpener(location, MaxArchiveSize)(ctx)
	}
	data, err := c.chartLayer(ctx, ref, chart.Digest)
	return io.NopCloser(bytes.NewReader(data)), err
}

func (c *Client) openStored(ctx context.Context, digest string) (io.ReadCloser, error) {
	for _, access := range c.access {
		if access.Stored != nil && digest != "" {
			data, err := access.Stored.StoredChart(ctx, digest)
			return io.NopCloser(bytes.NewReader(data)), err
		}
	}
	return nil, errors.New("only the cluster that it was installed in has it")
}

// ChartAt returns the chart of a registry's manifest, which is most often named by its digest.
func (c *Client) ChartAt(ctx context.Context, ref Reference) ([]byte, error) {
	tgz, err := c.chartLayer(ctx, c.Locate(ref), "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref.URL(), err)
	}
	return tgz, nil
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
	location, ref, err := c.findArchive(ctx, chart, "")
	if err != nil {
		return nil, err
	}
	if location != "" {
		return c.ProvenanceAt(ctx, location)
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

// ProvenanceAt returns the provenance file beside the archive at a URL.
func (c *Client) ProvenanceAt(ctx context.Context, archive string) ([]byte, error) {
	location, query, hasQuery := strings.Cut(archive, "?")
	if location += ".prov"; hasQuery {
		location += "?" + query
	}
	return c.Download(ctx, location, "", MaxManifestSize)
}

// IsArchive reports whether a path or an address has the name of a packed chart.
func IsArchive(name string) bool {
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}
