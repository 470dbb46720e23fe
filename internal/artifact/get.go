package artifact

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// File is fetched content, which may be on disk until it is read.
type File struct {
	// Digest was computed by this machine, or is checked by Read.
	Digest string
	Size   int64
	// Read returns content that has the Digest.
	Read func() ([]byte, error)
}

func fileOf(data []byte) File {
	return File{Digest: Digest(data), Size: int64(len(data)), Read: func() ([]byte, error) { return data, nil }}
}

// Download returns what an http or https URL serves now, checked against digest unless that is "".
// Content with a digest is cached, but only for the URL that served it: a new URL with an old digest is a mistake.
func (c *Client) Download(ctx context.Context, location, digest string, limit int64) (data []byte, err error) {
	if digest == "" {
		data, err = download(ctx, limit, c.webOpener(location, limit))
	} else {
		data, err = c.blobFrom(ctx, location, digest, limit)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Redact(location), err)
	}
	return data, nil
}

func (c *Client) webOpener(location string, limit int64) opener {
	return func(ctx context.Context) (io.ReadCloser, error) {
		response, err := c.request(ctx, location, limit, validators{})
		if err != nil {
			return nil, err
		}
		return response.Body, nil
	}
}

func (c *Client) request(ctx context.Context, location string, limit int64, known validators) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, errors.New("not a valid URL")
	}
	if strings.HasSuffix(request.URL.Path, "gz") {
		// Some servers label an archive as gzip-encoded, and net/http would then unpack it.
		request.Header.Set("Accept-Encoding", "identity")
	}
	if known.ETag != "" {
		request.Header.Set("If-None-Match", known.ETag)
	} else if known.Modified != "" {
		request.Header.Set("If-Modified-Since", known.Modified)
	}
	c.authorize(request)
	response, err := c.http.Do(request)
	switch {
	case err != nil:
		return nil, plainCause(err)
	case response.StatusCode == http.StatusNotModified && known.ETag+known.Modified != "":
	case response.StatusCode != http.StatusOK:
		err = &StatusError{Code: response.StatusCode}
	case response.ContentLength > limit:
		err = &TooLargeError{Limit: limit}
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

const validatorsVersion = 1

// validators are what the cache knows of a URL.
type validators struct {
	Version  int    `json:"version"`
	ETag     string `json:"etag,omitempty"`
	Modified string `json:"modified,omitempty"`
	Digest   string `json:"digest"`
	Size     int64  `json:"size"`
}

// Get streams a large file at an http or https URL into the cache, and next time asks only whether
// it has changed. With fresh it does not ask, but fetches.
func (c *Client) Get(ctx context.Context, location string, limit int64, fresh bool) (File, error) {
	path := filepath.Join(c.options.CacheDir, "web", strings.TrimPrefix(Digest([]byte(location)), "sha256:"))
	var known validators
	if data, err := os.ReadFile(path + ".json"); fresh || err != nil || json.Unmarshal(data, &known) != nil ||
		known.Version != validatorsVersion || !IsDigest(known.Digest) {
		known = validators{}
	}
	err := Retry(ctx, func() error {
		response, err := c.request(ctx, location, limit, known)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusNotModified {
			return nil
		}
		stored, err := store(path, response, limit)
		if err == nil {
			known = stored
		}
		return err
	})
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", Redact(location), err)
	}
	return File{Digest: known.Digest, Size: known.Size, Read: func() ([]byte, error) {
		if data, err := os.ReadFile(path); err == nil && Digest(data) == known.Digest {
			return data, nil
		}
		// The copy is damaged, or another run has replaced it.
		_ = os.Remove(path + ".json")
		data, err := c.Download(ctx, location, "", limit)
		if err == nil && Digest(data) != known.Digest {
			return nil, fmt.Errorf("%s: %w", Redact(location), ErrChanged)
		}
		return data, err
	}}, nil
}

// ErrChanged says that a file is no longer what it was when it was fetched.
var ErrChanged = hint.With(errors.New("it changed while it was being read"), "run the command again")

const cacheHint = "choose a cache that can be written, with --cache-dir"

func store(path string, response *http.Response, limit int64) (validators, error) {
	file, err := atomicfile.Create(path, 0o600)
	if err != nil {
		return validators{}, hint.With(err, cacheHint)
	}
	defer file.Discard()
	sum := sha256.New()
	size, err := copyLimited(io.MultiWriter(file, sum), response.Body, limit)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return validators{}, hint.With(fmt.Errorf("write %s: %w", path, failure.Err), cacheHint)
	} else if err != nil {
		return validators{}, err
	}
	stored := validators{Version: validatorsVersion, ETag: response.Header.Get("ETag"), Digest: digestOf(sum), Size: size}
	// A date has whole seconds, so it vouches only for a file that was at rest when it was sent.
	modified, errModified := http.ParseTime(response.Header.Get("Last-Modified"))
	sent, errSent := http.ParseTime(response.Header.Get("Date"))
	if errModified == nil && errSent == nil && sent.Sub(modified) >= time.Second {
		stored.Modified = response.Header.Get("Last-Modified")
	}
	if err := file.CommitUnsynced(); err != nil {
		return validators{}, err
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return validators{}, err
	}
	return stored, atomicfile.WriteUnsynced(path+".json", data, 0o600)
}
