package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/kubepkg/kubepkg/internal/artifact"
)

// blob is a layer or a config, with the repositories that need it.
type blob struct {
	digest string
	size   int64
	users  []artifact.Reference
}

func (b *blob) descriptor() ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: "application/octet-stream", Digest: digest.Digest(b.digest), Size: b.size}
}

// blobs lists each once, the largest first.
func (c *contents) blobs() []*blob {
	byDigest := map[string]*blob{}
	for _, it := range c.items {
		repository := artifact.Reference{Registry: it.ref.Registry, Path: it.ref.Path}
		for _, d := range it.blobs {
			digest := d.Digest.String()
			if byDigest[digest] == nil {
				byDigest[digest] = &blob{digest: digest, size: d.Size}
			}
			if known := byDigest[digest]; !slices.Contains(known.users, repository) {
				known.users = append(known.users, repository)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byDigest), func(a, b *blob) int { return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(a.digest, b.digest)) })
}

func (b *Bundle) sizeOf(blobs []*blob) (total int64) {
	for _, blob := range blobs {
		total += b.entries[blobPath(blob.digest)].size
	}
	return total
}

func eachBlob(ctx context.Context, blobs []*blob, handle func(context.Context, *blob) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentBlobs)
	for _, blob := range blobs {
		group.Go(func() error { return handle(ctx, blob) })
	}
	return group.Wait()
}

// checkBlob hashes a blob, if the bundle has it.
func (b *Bundle) checkBlob(ctx context.Context, blob *blob, meter Meter) error {
	file, err := b.open(blobPath(blob.digest))
	if err != nil {
		return nil
	}
	check, buffer := newChecker(blob.digest, blob.size, meter), make([]byte, min(bufferSize, blob.size+1))
	for check.from = file; err == nil; err = cmp.Or(err, ctx.Err()) {
		_, err = check.Read(buffer)
	}
	if mismatch, ok := errors.AsType[*artifact.MismatchError](err); ok {
		return fmt.Errorf("%s: %w", blob.users[0], damaged(blob.digest, mismatch.Got))
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
