package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

const (
	platformsFile    = "platforms.yaml"
	platformsVersion = 1

	// describesAnnotation is how Docker ties an attestation in an index to the manifest that it is about.
	describesAnnotation = "vnd.docker.reference.digest"
)

// Platforms are those whose layers a bundle has, each as OS/ARCH[/VARIANT]. None stands for all.
//
// A bundle has the manifests of the other platforms too. Without them an image's index would change, and with it the digest that a package pins.
type Platforms []string

// platformsNote is the content of platformsFile.
type platformsNote struct {
	Version   int       `json:"version"`
	Platforms Platforms `json:"platforms"`
}

var platformPattern = regexp.MustCompile(`^[a-z0-9]+/[a-z0-9_]+(/[a-z0-9.]+)?$`)

// Check refuses what is no platform.
func (p Platforms) Check() error {
	for _, platform := range p {
		if !platformPattern.MatchString(platform) {
			return hint.With(fmt.Errorf("%q is not a platform", platform), "write one such as linux/amd64 or linux/arm/v7")
		}
	}
	return nil
}

// has reports whether an entry of an index is for one of the platforms, or describes another entry that is.
func (p Platforms) has(entry ocispec.Descriptor, index []ocispec.Descriptor) bool {
	if i := slices.IndexFunc(index, func(other ocispec.Descriptor) bool {
		return other.Digest.String() == entry.Annotations[describesAnnotation]
	}); i >= 0 {
		entry = index[i]
	}
	if len(p) == 0 || entry.Platform == nil {
		return true
	}
	name, variant := entry.Platform.OS+"/"+entry.Platform.Architecture, entry.Platform.Variant
	if variant == "" && entry.Platform.Architecture == "arm64" {
		variant = "v8"
	}
	return slices.Contains(p, name) || slices.Contains(p, name+"/"+variant)
}

func (b *Bundle) readPlatforms() error {
	if !b.has(platformsFile) {
		return nil
	}
	var note platformsNote
	if err := decode(b, platformsFile, &note); err != nil {
		return err
	}
	if note.Version != platformsVersion {
		return hint.With(fmt.Errorf("%s has version %d, which this kubepkg cannot read", platformsFile, note.Version), "upgrade kubepkg")
	}
	b.Platforms = note.Platforms
	return b.Platforms.Check()
}

// pushHollow gives a registry the manifest of another platform, without which it would refuse the index. Most refuse
// a manifest whose layers they lack, and some of those take an index whose entry they have as a blob.
func pushHollow(ctx context.Context, target *remote.Repository, manifest node) error {
	err := target.Manifests().Push(ctx, manifest.Descriptor, bytes.NewReader(manifest.data))
	if refusal, refused := errors.AsType[*artifact.Refusal](err); !refused || refusal.Transient() {
		return err
	}
	asBlob := ocispec.Descriptor{MediaType: "application/octet-stream", Digest: manifest.Digest, Size: manifest.Size}
	return artifact.Retry(ctx, func() error { return target.Blobs().Push(ctx, asBlob, bytes.NewReader(manifest.data)) })
}
