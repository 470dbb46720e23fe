package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// mirror is one import into a registry.
type mirror struct {
	*Bundle
	contents *contents
	client   *artifact.Client
	prefix   string
	meter    Meter

	repositories sync.Map // of *remote.Repository, by original name
	// holders has, by digest, the original repositories whose mirrors have the blob.
	holders   sync.Map // of []artifact.Reference
	hasCharts sync.Map // of api.Chart

	uploadedBytes, uploaded, skipped atomic.Int64
}

// at is the mirror of an original repository. It is kept, since it learns what the registry can do.
func (m *mirror) at(original artifact.Reference) *remote.Repository {
	known, _ := m.repositories.LoadOrStore(original.Name(), m.client.Repository(original.InMirror(m.prefix)))
	return known.(*remote.Repository)
}

func (m *mirror) failed(original artifact.Reference, err error) error {
	if err == nil {
		return nil
	}
	target := original.InMirror(m.prefix)
	return fmt.Errorf("the mirror %s: %w", target, artifact.RegistryError(target.Registry, err))
}

func (b *blob) descriptor() ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: "application/octet-stream", Digest: digest.Digest(b.digest), Size: b.size}
}

func (m *mirror) missing(what string) error {
	return hint.With(fmt.Errorf("%s is neither in this bundle nor in the mirror", what),
		"this bundle was made with --since: import the one of %s into the same mirror first", m.since.Created.UTC().Format("2006-01-02 15:04"))
}

// checkTags keeps content that nobody signed from taking the tag of content that an index pins.
func (m *mirror) checkTags(context.Context) error {
	pinned := map[string]string{}
	tagOf := func(ref artifact.Reference) string { return artifact.MirrorPath(ref.Name()) + ":" + ref.Tag }
	for _, chart := range m.contents.charts {
		pinned[artifact.MirrorPath(chart.Repository+"/"+chart.Name)+":"+strings.ReplaceAll(chart.Version, "+", "_")] = chart.Digest
	}
	for _, it := range m.contents.items {
		if it.signed {
			pinned[tagOf(it.ref)] = it.ref.Digest
		} else if other := pinned[tagOf(it.ref)]; it.ref.Tag != "" && other != "" && other != it.ref.Digest {
			return fmt.Errorf("the unpinned %s would take the tag of %s, which a package pins", it.ref, other)
		}
	}
	return nil
}

// survey finds what the mirror has, and fails before any upload if it lacks what the bundle leaves out.
func (m *mirror) survey(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentImages)
	for _, chart := range m.contents.charts {
		group.Go(func() error { return m.surveyChart(ctx, chart) })
	}
	for _, blob := range m.contents.blobs() {
		group.Go(func() error { return m.surveyBlob(ctx, blob) })
	}
	return group.Wait()
}

func (m *mirror) surveyChart(ctx context.Context, chart api.Chart) error {
	ref := artifact.ChartRef(chart)
	switch there, err := m.client.PublishedChart(ctx, ref.InMirror(m.prefix)); {
	case errors.Is(err, fs.ErrNotExist) && m.leftOut(chart):
		return m.missing(ref.String())
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("the mirror %w", err)
	case there != chart.Digest:
		return hint.With(fmt.Errorf("the mirror has %s with the digest %s, but the index pins %s", ref, there, chart.Digest), "delete that tag in the mirror, and find out who pushed it")
	}
	m.hasCharts.Store(chart, true)
	return nil
}

func (m *mirror) surveyBlob(ctx context.Context, blob *blob) error {
	places, absent := slices.Clone(blob.users), !m.has(blobPath(blob.digest))
	if absent {
		if earlier, err := artifact.ParseOCI("oci://" + m.since.Blobs[blob.digest]); err == nil && !slices.Contains(places, earlier) {
			places = append(places, earlier)
		}
	}
	var holders []artifact.Reference
	for _, place := range places {
		has, err := m.at(place).Blobs().Exists(ctx, blob.descriptor())
		if err != nil {
			return m.failed(place, err)
		} else if has {
			holders = append(holders, place)
		}
	}
	if absent && len(holders) == 0 {
		return m.missing(fmt.Sprintf("the blob %s of %s", blob.digest, blob.users[0]))
	}
	m.holders.Store(blob.digest, holders)
	return nil
}

func (m *mirror) pushBlobs(ctx context.Context) error {
	blobs := m.contents.blobs()
	m.meter.Start(m.sizeOf(blobs))
	return eachBlob(ctx, blobs, m.pushBlob)
}

// pushBlob uploads a blob once, and has the registry link it into the other repositories that need it.
func (m *mirror) pushBlob(ctx context.Context, blob *blob) error {
	found, _ := m.holders.Load(blob.digest)
	holders := found.([]artifact.Reference)
	if len(holders) > 0 {
		m.skipped.Add(1)
		if err := m.checkBlob(ctx, blob, m.meter); err != nil {
			return err
		}
	} else {
		holders = blob.users[:1]
		if err := m.upload(ctx, blob, holders[0]); err != nil {
			return err
		}
	}
	for _, user := range blob.users {
		if slices.Contains(holders, user) {
			continue
		}
		source := m.at(holders[0])
		err := m.at(user).Mount(ctx, blob.descriptor(), source.Reference.Repository, func() (io.ReadCloser, error) {
			return source.Blobs().Fetch(ctx, blob.descriptor())
		})
		if err != nil {
			return m.failed(user, err)
		}
	}
	return nil
}

func (m *mirror) upload(ctx context.Context, blob *blob, to artifact.Reference) error {
	for attempt := 1; ; attempt++ {
		file, err := m.open(blobPath(blob.digest))
		if err != nil {
			return err
		}
		body := &upload{checker: newChecker(blob.digest, blob.size, m.meter)}
		body.checker.from = file
		err = m.at(to).Blobs().Push(ctx, blob.descriptor(), body)
		sent := body.stop()
		if mismatch, ok := errors.AsType[*artifact.MismatchError](err); ok {
			return fmt.Errorf("%s: %w", to, damaged(blob.digest, mismatch.Got))
		}
		if err == nil {
			m.uploaded.Add(1)
			m.uploadedBytes.Add(blob.size)
			return nil
		}
		m.meter.Add(-sent)
		response, answered := errors.AsType[*errcode.ErrorResponse](err)
		if attempt == maxAttempts || ctx.Err() != nil || answered && response.StatusCode < http.StatusInternalServerError {
			return m.failed(to, fmt.Errorf("blob %s: %w", blob.digest, err))
		}
	}
}

// upload is a request's body, which net/http may go on reading after the request has failed.
type upload struct {
	mu      sync.Mutex
	checker *checker
	stopped bool
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stopped {
		return 0, fs.ErrClosed
	}
	return u.checker.Read(p)
}

func (u *upload) stop() (sent int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stopped = true
	return u.checker.done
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
			if err == nil && !has {
				err = target.Manifests().Push(ctx, manifest.Descriptor, bytes.NewReader(manifest.data))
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
	err = target.Referrers(ctx, ocispec.Descriptor{Digest: digest.Digest(referrer.subject)}, "", func(page []ocispec.Descriptor) error {
		listed = listed || slices.ContainsFunc(page, func(d ocispec.Descriptor) bool { return d.Digest == referrer.Digest })
		return nil
	})
	return listed, err
}

func (m *mirror) pushCharts(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentCharts)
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

func (m *mirror) pushTags(ctx context.Context) error {
	return m.eachRepository(ctx, func(ctx context.Context, it *item) error {
		if it.ref.Tag == "" {
			return nil
		}
		target, root := m.at(it.ref), it.find(it.ref.Digest)
		if current, err := target.Resolve(ctx, it.ref.Tag); err == nil && current.Digest == root.Digest {
			return nil
		}
		return target.PushReference(ctx, root.Descriptor, bytes.NewReader(root.data), it.ref.Tag)
	})
}
