package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"sync"

	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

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
			err = m.failed(to, fmt.Errorf("blob %s: %w", blob.digest, err))
			if answered && response.StatusCode >= http.StatusInternalServerError {
				err = hint.With(err, "see the registry's log, and whether its disk is full; run the import again, and it goes on where it stopped")
			}
			return err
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
