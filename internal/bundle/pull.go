package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/kubepkg/kubepkg/internal/artifact"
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
			if w.err = w.explore(exploring); w.err != nil && !w.optional {
				return w.err
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: []ocispec.Descriptor{}}
	var attached []ocispec.Descriptor
	for _, w := range c.wanted {
		if w.err != nil {
			c.Warn(fmt.Sprintf("the bundle goes without the unpinned image %v", w.err))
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
			body, err := w.remote.Blobs().Fetch(ctx, blob)
			return body, artifact.RegistryError(w.remote.Reference.Registry, err)
		}}
	}
}

// explore fetches the manifests: of every platform, and of all that is attached to any of them.
func (w *wanted) explore(ctx context.Context) (err error) {
	parse := artifact.ParseImage
	if w.tree {
		parse = artifact.ParseOCI
	}
	if w.ref, err = parse(w.name); err != nil {
		return err
	}
	from := w.client.Locate(w.ref)
	w.remote = w.client.Repository(from)
	if err := w.follow(ctx); err != nil {
		return fmt.Errorf("%s: %w", w.name, artifact.RegistryError(from.Registry, err))
	}
	return nil
}

func (w *wanted) follow(ctx context.Context) error {
	read := func(digest string) ([]byte, error) {
		_, body, err := w.remote.FetchReference(ctx, digest)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		data, err := io.ReadAll(io.LimitReader(body, artifact.MaxManifestSize))
		if got := artifact.Digest(data); err == nil && got != digest {
			err = &artifact.MismatchError{Want: digest, Got: got}
		}
		return data, err
	}
	if w.ref.Digest == "" {
		root, err := w.remote.Resolve(ctx, w.ref.Selector())
		if err != nil {
			return err
		}
		w.ref.Digest = root.Digest.String()
	}
	if err := w.add(w.ref.Digest, read); err != nil || w.tree {
		return err
	}
	for i := 0; i < len(w.manifests); i++ { //nolint:intrange // The list grows as it is read: a referrer may have referrers.
		found, err := w.attachments(ctx, w.manifests[i].Descriptor)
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

type attachment struct{ digest, tag string }

// attachments are a manifest's referrers, and what cosign keeps under tags made from its digest.
func (w *wanted) attachments(ctx context.Context, subject ocispec.Descriptor) ([]attachment, error) {
	var referrers []attachment
	tagged := make([]attachment, len(signatureSuffixes))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return w.remote.Referrers(ctx, subject, "", func(page []ocispec.Descriptor) error {
			for _, referrer := range page {
				referrers = append(referrers, attachment{digest: referrer.Digest.String()})
			}
			if len(referrers) > maxManifests {
				return fmt.Errorf("there are more than %d", maxManifests)
			}
			return nil
		})
	})
	for i, suffix := range signatureSuffixes {
		group.Go(func() error {
			tag := "sha256-" + subject.Digest.Encoded() + suffix
			found, err := w.remote.Resolve(ctx, tag)
			if errors.Is(err, errdef.ErrNotFound) {
				return nil
			}
			tagged[i] = attachment{digest: found.Digest.String(), tag: tag}
			return err
		})
	}
	err := group.Wait()
	slices.SortFunc(referrers, func(a, b attachment) int { return strings.Compare(a.digest, b.digest) })
	return append(referrers, slices.DeleteFunc(tagged, func(a attachment) bool { return a.tag == "" })...), err
}
