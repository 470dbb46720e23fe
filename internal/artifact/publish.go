package artifact

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/hint"
)

const contentDigestAnnotation = "dev.kubepkg.content.digest"

// ErrImmutable follows the name of a tag that a push would have moved.
var ErrImmutable = errors.New("is already published with other content, and published versions are immutable")

// Origin says where an artifact's content came from. Both fields may be empty.
type Origin struct{ Source, Revision string }

// Published is an artifact in a registry.
type Published struct {
	// Reference has the manifest's digest.
	Reference Reference
	// LayerDigest is what pins a chart.
	LayerDigest string
	// Reused says that the tag had this content already.
	Reused bool
}

// PushTree publishes a package tree. A tag that holds other content is an error.
func (c *Client) PushTree(ctx context.Context, location string, files Files, from Origin) (Published, error) {
	ref, err := ParseOCI(location)
	if err != nil {
		return Published{}, err
	}
	archive, err := Pack(files, "")
	if err != nil {
		return Published{}, err
	}
	if ref.Tag == "" && ref.Digest == "" {
		// A tag keeps registries from collecting the manifest, and this one never has to move.
		ref.Tag = "tree-" + strings.TrimPrefix(archive.ContentDigest, "sha256:")[:16]
	}
	return c.publish(ctx, ref, blobOf(treeConfigType, []byte("{}")), treeLayerType, archive, from)
}

// PushChart publishes a chart as Helm would, at the place that chart names. A tag that holds other content is an error.
func (c *Client) PushChart(ctx context.Context, chart ChartRef, archive Archive, from Origin) (Published, error) {
	ref, err := chart.reference("")
	if err != nil {
		return Published{}, err
	}
	config, err := chartConfig(archive.Data)
	if err != nil {
		return Published{}, fmt.Errorf("%s: %w", chart, err)
	}
	return c.publish(ctx, ref, config, ChartLayerType, archive, from)
}

// InMirror is the chart's place below an oci:// mirror, as a chart of its own.
func (r ChartRef) InMirror(mirror string) ChartRef {
	r.Repository, r.Name = strings.TrimRight(mirror, "/")+"/"+MirrorPath(r.Repository), MirrorPath(r.Name)
	return r
}

// PublishedChart returns the digest of the archive that an oci:// chart's tag holds, without fetching the archive.
// It is the look before a push, and may ask for the right to push.
func (c *Client) PublishedChart(ctx context.Context, chart ChartRef) (string, error) {
	ref, err := chart.reference("")
	if err != nil {
		return "", err
	}
	manifest, _, err := c.publishedManifest(ctx, ref)
	if err != nil {
		return "", fmt.Errorf("%s: %w", ref.URL(), err)
	}
	layer, err := layerOf(manifest, chartLayers)
	return layer.Digest.String(), err
}

func chartConfig(tgz []byte) (blob, error) {
	files, err := Unpack(tgz)
	if err != nil {
		return blob{}, err
	}
	for _, name := range files.Names() {
		if path.Base(name) == "Chart.yaml" && strings.Count(name, "/") == 1 {
			config, err := yaml.YAMLToJSON(files[name])
			return blobOf(chartConfigType, config), err
		}
	}
	return blob{}, errors.New("the archive has no Chart.yaml")
}

func (c *Client) publish(ctx context.Context, ref Reference, config blob, layerType string, archive Archive, from Origin) (Published, error) {
	layer := blobOf(layerType, archive.Data)
	existing, digest, err := c.publishedManifest(ctx, ref)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return Published{}, fmt.Errorf("push %s: %w", ref.URL(), err)
	case len(existing.Layers) > 0 && (existing.Layers[0].Digest == layer.Digest || existing.Annotations[contentDigestAnnotation] == archive.ContentDigest):
		ref.Digest = digest
		return Published{Reference: ref, LayerDigest: existing.Layers[0].Digest.String(), Reused: true}, nil
	default:
		return Published{}, hint.With(fmt.Errorf("%s %w", ref.URL(), ErrImmutable),
			"publish the change under a new build number or tag")
	}
	digest, err = c.push(ctx, ref, packed{config: config, layers: []blob{layer}, annotations: map[string]string{
		ocispec.AnnotationCreated:  "1970-01-01T00:00:00Z",
		ocispec.AnnotationSource:   from.Source,
		ocispec.AnnotationRevision: from.Revision,
		contentDigestAnnotation:    archive.ContentDigest,
	}})
	ref.Digest = digest
	return Published{Reference: ref, LayerDigest: layer.Digest.String()}, err
}
