package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

func mirrorTag(ref artifact.Reference) string { return artifact.MirrorPath(ref.Name()) + ":" + ref.Tag }

// checkTags keeps content that nobody signed from taking the tag of content that an index pins.
func (m *mirror) checkTags(context.Context) error {
	pinned := map[string]string{}
	for _, chart := range m.contents.charts {
		pinned[artifact.MirrorPath(chart.Repository+"/"+chart.Name)+":"+artifact.ChartTag(chart.Version)] = chart.Digest
	}
	for _, it := range m.contents.items {
		if it.signed {
			pinned[mirrorTag(it.ref)] = it.ref.Digest
		} else if other := pinned[mirrorTag(it.ref)]; it.ref.Tag != "" && other != "" && other != it.ref.Digest {
			return fmt.Errorf("the unpinned %s would take the tag of %s, which a package pins", it.ref, other)
		}
	}
	return nil
}

// eachRepository handles the items of one repository in order, since a referrer follows its subject.
func (m *mirror) eachRepository(ctx context.Context, handle func(context.Context, *item) error) error {
	byName := map[string][]*item{}
	for _, it := range m.contents.items {
		byName[it.ref.Name()] = append(byName[it.ref.Name()], it)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentImages)
	for _, items := range byName {
		group.Go(func() error {
			for _, it := range items {
				if err := handle(ctx, it); err != nil {
					return m.failed(it.ref, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (m *mirror) pushManifests(ctx context.Context) error {
	return m.eachRepository(ctx, func(ctx context.Context, it *item) error {
		target := m.at(it.ref)
		for _, manifest := range it.manifests {
			has, err := target.Manifests().Exists(ctx, manifest.Descriptor)
			if err == nil && has && manifest.subject != "" {
				has, err = isListed(ctx, target, manifest)
			}
			if err == nil && !has && manifest.hollow {
				err = pushHollow(ctx, target, manifest)
			} else if err == nil && !has {
				err = target.Manifests().Push(ctx, manifest.Descriptor, bytes.NewReader(manifest.data))
			}
			if _, refused := errors.AsType[*artifact.Refusal](err); refused && it.hasHollow() {
				return hint.With(err, "the registry may want every platform of an image; allow it partial indexes, or make the bundle without --platform")
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// isListed reports whether a referrer is found from its subject. Where the client keeps that list, a killed import may not have.
func isListed(ctx context.Context, target *remote.Repository, referrer node) (listed bool, err error) {
	err = artifact.Retry(ctx, func() error {
		return target.Referrers(ctx, ocispec.Descriptor{Digest: digest.Digest(referrer.subject)}, "", func(page []ocispec.Descriptor) error {
			listed = listed || slices.ContainsFunc(page, func(d ocispec.Descriptor) bool { return d.Digest == referrer.Digest })
			return nil
		})
	})
	return listed, err
}

func (m *mirror) pushCharts(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentBlobs)
	for _, chart := range m.contents.charts {
		if _, has := m.hasCharts.Load(chart); has {
			m.skipped.Add(1)
			continue
		}
		group.Go(func() error {
			tgz, err := m.readChecked(chartPath(chart.Digest), chart.Digest, artifact.MaxArchiveSize)
			if err == nil {
				_, err = m.client.PushChart(ctx, artifact.ChartRef(chart).InMirror(m.prefix), artifact.Archive{Data: tgz, ContentDigest: chart.Digest}, artifact.Origin{})
			}
			m.uploaded.Add(1)
			m.uploadedBytes.Add(int64(len(tgz)))
			return err
		})
	}
	return group.Wait()
}

// pushTags gives a tag that is pinned to two digests to the first, which is the higher repository's.
func (m *mirror) pushTags(ctx context.Context) error {
	owners := map[string]*item{}
	for _, it := range slices.Backward(m.contents.items) {
		owners[mirrorTag(it.ref)] = it
	}
	return m.eachRepository(ctx, func(ctx context.Context, it *item) error {
		if it.ref.Tag == "" || owners[mirrorTag(it.ref)] != it {
			return nil
		}
		target, root := m.at(it.ref), it.find(it.ref.Digest)
		if current, err := target.Resolve(ctx, it.ref.Tag); err == nil && current.Digest == root.Digest {
			return nil
		}
		return target.PushReference(ctx, root.Descriptor, bytes.NewReader(root.data), it.ref.Tag)
	})
}
