package bundle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

const concurrentImages = 8

// wanted is an image or a tree for the bundle.
type wanted struct {
	// name is as a package spells it.
	name         string
	tree, pinned bool
	// optional marks an image that only a rendering has shown. The bundle goes without it if need be.
	optional bool
	packages []string
	client   *artifact.Client

	// The rest is filled in by explore.
	ref    artifact.Reference
	remote *remote.Repository
	graph
	attached []ocispec.Descriptor
	err      error
}

func (c *creation) want(w wanted, pkg string) {
	i := slices.IndexFunc(c.wanted, func(other *wanted) bool { return other.name == w.name })
	if i < 0 {
		i, w.packages = len(c.wanted), []string{}
		c.wanted = append(c.wanted, &w)
	}
	known := c.wanted[i]
	known.pinned, known.optional = known.pinned || w.pinned, known.optional && w.optional
	if pkg != "" && !slices.Contains(known.packages, pkg) {
		known.packages = append(known.packages, pkg)
	}
}

func (c *creation) addImages(ctx context.Context) error {
	slices.SortFunc(c.wanted, func(a, b *wanted) int { return strings.Compare(a.name, b.name) })
	group, exploring := errgroup.WithContext(ctx)
	group.SetLimit(concurrentImages)
	for _, w := range c.wanted {
		group.Go(func() error {
			if w.err = c.explore(exploring, w); w.err != nil && !w.optional {
				return w.err
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		if refusal, ok := errors.AsType[*artifact.Refusal](err); ok && refusal.Status == http.StatusTooManyRequests {
			return hint.With(err, "the manifests that were fetched are in the cache, so the next run gets further")
		}
		return err
	}
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: []ocispec.Descriptor{}}
	var attached []ocispec.Descriptor
	for _, w := range c.wanted {
		if w.err != nil {
			c.Warn(strings.Join(append([]string{fmt.Sprintf("the bundle omits the unpinned image %v", w.err)}, hint.Of(w.err)...), "; "))
			continue
		}
		if w.tree {
			c.manifest.Trees = append(c.manifest.Trees, Tree{Ref: w.name})
		} else {
			c.manifest.Images = append(c.manifest.Images, Image{Ref: w.name, Pinned: w.pinned, Packages: w.packages})
		}
		root := w.find(w.ref.Digest).Descriptor
		root.Annotations = map[string]string{ocispec.AnnotationRefName: w.name}
		index.Manifests = append(index.Manifests, root)
		for _, a := range w.attached {
			if !slices.ContainsFunc(attached, func(other ocispec.Descriptor) bool { return fmt.Sprint(other) == fmt.Sprint(a) }) {
				attached = append(attached, a)
			}
		}
		c.addGraph(w)
	}
	index.Manifests = append(index.Manifests, attached...)
	text, err := json.Marshal(index)
	c.files[ociIndexFile], c.files[layoutFile] = contentOf(text), contentOf([]byte(`{"imageLayoutVersion":"1.0.0"}`))
	return err
}

func (c *creation) addGraph(w *wanted) {
	for _, manifest := range w.manifests {
		c.files[blobPath(manifest.Digest.String())] = contentOf(manifest.data)
	}
	for _, blob := range w.blobs {
		digest := blob.Digest.String()
		if _, known := c.files[blobPath(digest)]; known {
			continue
		}
		if from := c.earlier[digest]; from != "" {
			c.since.Blobs[digest] = from
			continue
		}
		c.files[blobPath(digest)] = content{size: blob.Size, digest: digest, from: w.name, open: func(ctx context.Context) (io.ReadCloser, error) {
			return w.remote.Blobs().Fetch(ctx, blob)
		}}
	}
}

// explore fetches the manifests: of every platform, and of all that is attached to any of them.
func (c *creation) explore(ctx context.Context, w *wanted) (err error) {
	parse := artifact.ParseImage
	if w.tree {
		parse = artifact.ParseOCI
	}
	if w.ref, err = parse(w.name); err != nil {
		return err
	}
	p := &puller{wanted: w, from: w.client.Locate(w.ref), since: c.Since, warn: c.Warn, withReferrers: !w.tree && !c.NoReferrers}
	w.platforms = c.Platforms
	w.remote = w.client.Repository(p.from)
	// This turns off oras's own fallback to the referrers tag.
	if err := w.remote.SetReferrersCapability(true); err != nil {
		return err
	}
	if err := p.follow(ctx); err != nil {
		return fmt.Errorf("%s: %w", w.name, err)
	}
	return nil
}

// puller explores one image or tree.
type puller struct {
	*wanted
	// from is where it is fetched, which may be a mirror.
	from           artifact.Reference
	since          *Bundle
	warn           func(string)
	withReferrers  bool
	noReferrersAPI bool
}

// manifest asks the registry last, since a pull limit counts manifests.
func (p *puller) manifest(ctx context.Context, digest string) ([]byte, error) {
	if !artifact.IsDigest(digest) {
		return nil, fmt.Errorf("%q is not a sha256 digest", digest)
	}
	if p.since != nil && p.since.has(blobPath(digest)) {
		return p.since.readManifest(digest)
	}
	ref := p.from
	ref.Digest = digest
	return p.client.RawManifest(ctx, ref)
}

func (p *puller) follow(ctx context.Context) error {
	w := p.wanted
	read := func(digest string) ([]byte, error) { return p.manifest(ctx, digest) }
	// Even with its manifests at hand, the registry must still offer the image. Asking that is no pull.
	root, err := w.remote.Resolve(ctx, w.ref.Selector())
	if err != nil {
		return err
	}
	w.ref.Digest = cmp.Or(w.ref.Digest, root.Digest.String())
	if err := w.add(w.ref.Digest, read); err != nil {
		return err
	}
	if w.hasHollow() && len(w.blobs) == 0 {
		return hint.With(fmt.Errorf("it is not built for %s", strings.Join(w.platforms, " or ")), "add one of its platforms with --platform")
	}
	if !p.withReferrers {
		return nil
	}
	for i := 0; i < len(w.manifests); i++ { //nolint:intrange // The list grows as it is read: a referrer may have referrers.
		if w.manifests[i].hollow {
			continue
		}
		found, err := p.attachments(ctx, w.manifests[i].Descriptor)
		if err != nil {
			return fmt.Errorf("its referrers: %w", err)
		}
		for _, a := range found {
			if err := w.add(a.digest, read); err != nil {
				return err
			}
			entry := w.find(a.digest).Descriptor
			entry.Annotations = map[string]string{attachedAnnotation: w.ref.Name()}
			if a.tag != "" {
				entry.Annotations[ocispec.AnnotationRefName] = w.ref.Name() + ":" + a.tag
			}
			w.attached = append(w.attached, entry)
		}
	}
	return nil
}
