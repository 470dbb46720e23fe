package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// Request is one repository to load.
type Request struct {
	// Location is an index's URL or path, or a directory of PackageSources.
	Location string
	Policy   trust.Policy
	// Client reaches the location.
	Client *artifact.Client
	// Site, if set, holds the index named Index, and Location only identifies it.
	Site  artifact.Site
	Index string
	// Group is the API group of a directory's files.
	Group string
	// Cluster is set for a cluster's Repository. Without it, what was accepted is remembered in the cache alone.
	Cluster *ClusterMemory
	// Cached spares the network while the cache holds the index that the cluster accepted last.
	Cached bool
	// Until, if set, is when to stop waiting for the server, which then counts as a failure with the error Late.
	Until time.Time
	Late  error
	// Fallback says when the last accepted index may stand in.
	Fallback Fallback
	// Now is the present time if zero.
	Now time.Time
	// Warn may be nil.
	Warn func(string)
}

// Fallback says which failures the last accepted index makes up for, as long as it has not expired.
type Fallback int

// The fallbacks.
const (
	FallbackWhenTransient Fallback = iota
	FallbackNever
	FallbackAlways
)

// Loaded is a verified repository.
type Loaded struct {
	*Catalog
	// Trust has the mode, the files and their expiry dates. A directory is unsigned and has no files.
	Trust trust.Result
	// Index is the index's name among the files, or "" for a directory.
	Index string
	// Cached says that the files are those accepted earlier, not what the server has now.
	Cached bool
	// Stale is why the last accepted index stands in, or nil.
	Stale error
}

// Load fetches and verifies a repository. Beside an error it still returns Trust.Accepted, which is
// worth remembering: a root that revokes a key holds even if the index under it is refused.
func Load(ctx context.Context, req Request) (*Loaded, error) {
	if req.Now.IsZero() {
		req.Now = time.Now()
	}
	if req.Warn == nil {
		req.Warn = func(string) {}
	}
	if req.Policy.TUF && req.Site == nil {
		req.Location = tufIndex(req.Location)
	}
	l := &loader{Request: req}
	if dir, local := artifact.LocalPath(req.Location); local && req.Site == nil {
		info, err := os.Stat(dir)
		if err != nil && !req.Policy.TUF {
			return &Loaded{}, hint.With(err, "a repository is an index, by URL or path, or a directory of PackageSource files")
		}
		if err == nil && info.IsDir() {
			return l.loadDirectory(dir)
		}
	}
	return l.loadIndex(ctx)
}

// tufIndex lets a TUF repository be named by its directory, as TUF's own tools name it.
func tufIndex(location string) string {
	base, query, hasQuery := strings.Cut(location, "?")
	if strings.HasPrefix(base, "oci://") || yamlfile.HasExtension(base) {
		return location
	}
	if base = strings.TrimRight(base, "/") + "/" + artifact.IndexName; hasQuery {
		return base + "?" + query
	}
	return base
}

type loader struct {
	Request
	catalog *Catalog
}

func (l *loader) loadIndex(ctx context.Context) (*Loaded, error) {
	request := trust.Request{Policy: l.Policy, Now: l.Now, Dates: l.openCatalog}
	if l.Site == nil {
		var err error
		if l.Site, l.Index, err = l.Client.Site(l.Location); err != nil {
			return &Loaded{}, err
		}
		if strings.HasPrefix(l.Location, "http") {
			request.Pauses, request.ViaCaches = trust.PublishPauses, true
		}
	}
	before := l.recall()
	request.Fetcher, request.Index = newSiteFetcher(l.Site), l.Index
	request.Last, request.Proof = before.newest(l.Cluster), before.Proof
	request.LastSignature = before.Files[l.Index+trust.SignatureSuffix].Digest
	kept := request
	kept.Fetcher, kept.Pauses, kept.ViaCaches = before, nil, false
	if l.Cached && len(before.Files) > 0 && before.Accepted.IndexDigest == request.Last.IndexDigest {
		if result, err := trust.Verify(ctx, kept); err == nil {
			return &Loaded{Catalog: l.catalog, Trust: result, Index: l.Index, Cached: true}, nil
		}
	}
	result, err := l.fetch(ctx, request)
	l.remember(before, result, err == nil)
	if err == nil {
		return &Loaded{Catalog: l.catalog, Trust: result, Index: l.Index}, nil
	}
	if ctx.Err() == nil && len(before.Files) > 0 && l.Fallback.covers(err) {
		kept.Last = result.Accepted
		last, keptErr := trust.Verify(ctx, kept)
		if keptErr == nil {
			return &Loaded{Catalog: l.catalog, Trust: last, Index: l.Index, Cached: true, Stale: err}, nil
		}
		if transient(err) {
			err = fmt.Errorf("%w; the cached index cannot be used (%v)", err, keptErr)
		}
	}
	if l.catalog != nil {
		_ = l.catalog.Close()
	}
	if refusal, ok := errors.AsType[*trust.Refusal](err); ok && l.Cluster == nil && (refusal.Reason == trust.Rollback || refusal.Reason == trust.ForkedRoot) {
		err = hint.With(err, "if going back is what you want, delete this machine's memory of the repository: %s", l.recordPath())
	}
	return &Loaded{Trust: result}, err
}

func (l *loader) fetch(ctx context.Context, request trust.Request) (trust.Result, error) {
	if l.Until.IsZero() {
		return trust.Verify(ctx, request)
	}
	limited, cancel := context.WithDeadline(ctx, l.Until)
	defer cancel()
	result, err := trust.Verify(limited, request)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = l.Late
	}
	return result, err
}

func (f Fallback) covers(err error) bool {
	return f == FallbackAlways || f == FallbackWhenTransient && transient(err)
}

// transient reports whether a failure is likely to pass by itself: a server is down, or its caches disagree.
func transient(err error) bool {
	// A file that is gone was removed by its owner; only servers come back.
	_, local := errors.AsType[*fs.PathError](err)
	return trust.Skewed(err) || !local && Reason(err) == api.ReasonFetchFailed
}

// Reason is the reason of a Repository's Ready condition after Load gave err.
func Reason(err error) string {
	_, refused := errors.AsType[*trust.Refusal](err)
	_, mismatch := errors.AsType[*artifact.MismatchError](err)
	_, invalid := errors.AsType[*InvalidIndexError](err)
	switch {
	case err == nil:
		return api.ReasonIndexLoaded
	case refused, mismatch:
		return api.ReasonIndexRefused
	case invalid:
		return api.ReasonInvalidIndex
	}
	return api.ReasonFetchFailed
}
