package bundle

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubepkg/kubepkg/internal/artifact"
)

// maxManifests bounds one image, with its platforms, signatures and referrers.
const maxManifests = 2000

// signatureTag is where cosign keeps what it attaches to a manifest.
var (
	signatureSuffixes = []string{".sig", ".att", ".sbom"}
	signatureTag      = regexp.MustCompile(`^sha256-([a-f0-9]{64})\.(sig|att|sbom)$`)
)

// node is a manifest or an index.
type node struct {
	ocispec.Descriptor
	data    []byte
	subject string
	// hollow says that it is for another platform, so that its layers are left out.
	hollow bool
}

// graph is all that some manifests reach.
type graph struct {
	// manifests come after those that they list.
	manifests []node
	blobs     []ocispec.Descriptor
	platforms Platforms
}

func (g *graph) find(digest string) *node {
	if i := slices.IndexFunc(g.manifests, func(n node) bool { return n.Digest.String() == digest }); i >= 0 {
		return &g.manifests[i]
	}
	return nil
}

func (g *graph) hasHollow() bool {
	return slices.ContainsFunc(g.manifests, func(n node) bool { return n.hollow })
}

// readManifest returns content that has the digest.
type readManifest func(digest string) ([]byte, error)

// add follows a manifest down. Only what its digest covers is believed, media types included.
func (g *graph) add(root string, read readManifest) error { return g.addAt(root, read, 0, false) }

func (g *graph) addAt(id string, read readManifest, depth int, hollow bool) error {
	const maxDepth = 8
	switch {
	case !artifact.IsDigest(id):
		return fmt.Errorf("%q is not a sha256 digest", id)
	case g.find(id) != nil:
		return nil
	case depth > maxDepth || len(g.manifests) >= maxManifests:
		return fmt.Errorf("it has more than %d manifests, or nests them more than %d deep", maxManifests, maxDepth)
	}
	data, err := read(id)
	if err != nil {
		return err
	}
	var body struct {
		ocispec.Manifest
		Manifests []ocispec.Descriptor `json:"manifests"`
	}
	if err := json.Unmarshal(data, &body); err != nil || body.SchemaVersion != 2 {
		return fmt.Errorf("%s is not an OCI or Docker schema 2 manifest", id)
	}
	implied, blobs := ocispec.MediaTypeImageIndex, body.Layers
	if body.Config.Digest != "" {
		implied, blobs = ocispec.MediaTypeImageManifest, append(blobs, body.Config)
	}
	for _, child := range body.Manifests {
		// One manifest may be listed for several platforms.
		isWanted := func(entry ocispec.Descriptor) bool {
			return entry.Digest == child.Digest && g.platforms.has(entry, body.Manifests)
		}
		if err := g.addAt(child.Digest.String(), read, depth+1, hollow || !slices.ContainsFunc(body.Manifests, isWanted)); err != nil {
			return err
		}
	}
	for _, blob := range blobs {
		switch {
		case hollow:
		case len(blob.URLs) > 0: // A layer that may not be distributed stays where it is.
		case !artifact.IsDigest(blob.Digest.String()) || blob.Size < 0:
			return errors.New(id + " has a layer without a sha256 digest and a size")
		default:
			g.blobs = append(g.blobs, ocispec.Descriptor{MediaType: "application/octet-stream", Digest: blob.Digest, Size: blob.Size})
		}
	}
	n := node{Descriptor: ocispec.Descriptor{MediaType: cmp.Or(body.MediaType, implied), Digest: digest.Digest(id), Size: int64(len(data))}, data: data, hollow: hollow}
	if body.Subject != nil {
		n.subject = body.Subject.Digest.String()
	}
	g.manifests = append(g.manifests, n)
	return nil
}

// item is an image, a tree, or something attached to an image, with all that it reaches.
type item struct {
	// ref has the root's digest.
	ref artifact.Reference
	graph
	// signed says that a signed index pins the root.
	signed bool
	tree   bool
}

func (b *Bundle) readManifest(digest string) ([]byte, error) {
	return b.readChecked(blobPath(digest), digest, artifact.MaxManifestSize)
}

func (b *Bundle) item(ref artifact.Reference) (*item, error) {
	it := &item{ref: ref, graph: graph{platforms: b.Platforms}}
	if err := it.add(ref.Digest, b.readManifest); err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return it, nil
}

// locate gives an image of the bundle's own list its digest.
func (b *Bundle) locate(image string) (artifact.Reference, error) {
	ref, err := artifact.ParseImage(image)
	if err != nil || ref.Digest != "" {
		return ref, err
	}
	for _, entry := range b.index.Manifests {
		if entry.Annotations[ocispec.AnnotationRefName] == image {
			ref.Tag, ref.Digest = ref.Selector(), entry.Digest.String()
			return ref, nil
		}
	}
	return ref, fmt.Errorf("the bundle lacks the image %s", image)
}

// attached finds the signatures and referrers of items. One that belongs to none of them is left out,
// and none can take a tag other than cosign's for its subject.
func (b *Bundle) attached(items []*item) ([]*item, error) {
	var found []*item
	for _, entry := range b.index.Manifests {
		name := entry.Annotations[attachedAnnotation]
		if name == "" {
			continue
		}
		ref, err := artifact.ParseImage(cmp.Or(entry.Annotations[ocispec.AnnotationRefName], name))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ociIndexFile, err)
		}
		ref.Digest = entry.Digest.String()
		it, err := b.item(ref)
		if err != nil {
			return nil, err
		}
		subject := it.find(ref.Digest).subject
		if match := signatureTag.FindStringSubmatch(ref.Tag); match != nil {
			subject = "sha256:" + match[1]
		} else if ref.Tag != "" {
			return nil, fmt.Errorf("%s: %s is not a signature's tag", ociIndexFile, ref)
		}
		belongs := func(owner *item) bool { return owner.ref.Name() == ref.Name() && owner.find(subject) != nil }
		if slices.ContainsFunc(items, belongs) || slices.ContainsFunc(found, belongs) {
			found = append(found, it)
		}
	}
	return found, nil
}

// listed gives the items of the bundle's own list, which are good for sizes and for --since.
func (b *Bundle) listed() ([]*item, error) {
	var items []*item
	for i := range len(b.Images) + len(b.Trees) {
		var ref artifact.Reference
		var err error
		if i < len(b.Images) {
			ref, err = b.locate(b.Images[i].Ref)
		} else {
			ref, err = artifact.ParseOCI(b.Trees[i-len(b.Images)].Ref)
		}
		if err != nil {
			return nil, err
		}
		it, err := b.item(ref)
		if err != nil {
			return nil, err
		}
		items = append(items, it)
	}
	attached, err := b.attached(items)
	return append(items, attached...), err
}
