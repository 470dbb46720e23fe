package repo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

const recordVersion = 1

// ClusterMemory is what a cluster has accepted from one of its Repositories.
type ClusterMemory struct {
	// UID is the Repository's, so that one that is removed and added again starts afresh.
	// It is "" for one that is not stored yet.
	UID      string
	Accepted trust.Accepted
}

// record is what the cache knows of one repository under one policy.
type record struct {
	Version  int            `json:"version"`
	UID      string         `json:"uid,omitempty"`
	Accepted trust.Accepted `json:"accepted"`
	// The rest describes the last accepted index.
	Proof   string              `json:"proof,omitempty"`
	Catalog string              `json:"catalog,omitempty"`
	Files   map[string]keptFile `json:"files,omitempty"`
}

// keptFile has no Data for the index, whose catalog serves in its place.
type keptFile struct {
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
	Data   []byte `json:"data,omitempty"`
}

// Fetch serves the last accepted files, so that they pass the same checks as fresh ones.
func (r record) Fetch(_ context.Context, name string, _ int64) (trust.File, error) {
	kept, ok := r.Files[name]
	switch {
	case !ok:
		return trust.File{}, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case kept.Data != nil:
		return trust.FileOf(kept.Data), nil
	}
	return trust.File{Digest: kept.Digest, Size: kept.Size, Read: func() ([]byte, error) {
		return nil, errors.New("it is incomplete")
	}}, nil
}

// newest is the later of the cluster's memory and the cache's, which reading commands alone may have advanced.
func (r record) newest(cluster *ClusterMemory) trust.Accepted {
	if cluster == nil || cluster.UID != "" && cluster.UID == r.UID && Later(r.Accepted, cluster.Accepted) {
		return r.Accepted
	}
	return cluster.Accepted
}

// Later reports whether a comes after b in one repository's history.
func Later(a, b trust.Accepted) bool {
	if a.RootVersion == b.RootVersion && a.RootDigest != b.RootDigest {
		return false
	}
	return cmp.Or(cmp.Compare(a.RootVersion, b.RootVersion), cmp.Compare(a.TimestampVersion, b.TimestampVersion), a.Generated.Compare(b.Generated)) > 0
}

func (l *loader) recordPath() string {
	location := l.Location
	if path, local := artifact.LocalPath(location); local {
		location, _ = filepath.Abs(path) // Only a lost working directory fails, and then so does the read.
	}
	key := api.Digest(fmt.Appendln(nil, artifact.Redact(location), l.Policy.MemoryKey(), l.Cluster != nil))
	return filepath.Join(l.Client.CacheDir(), "repositories", strings.TrimPrefix(key, "sha256:")+".json")
}

func (l *loader) recall() record {
	var stored struct {
		Record json.RawMessage `json:"record"`
		Digest string          `json:"digest"`
	}
	var r record
	data, err := os.ReadFile(l.recordPath())
	if err != nil || json.Unmarshal(data, &stored) != nil || api.Digest(stored.Record) != stored.Digest ||
		json.Unmarshal(stored.Record, &r) != nil || r.Version != recordVersion {
		return record{}
	}
	return r
}

func (l *loader) remember(before record, result trust.Result, accepted bool) {
	after := before
	after.Version, after.Accepted = recordVersion, result.Accepted
	if l.Cluster != nil {
		after.UID = l.Cluster.UID
	}
	if accepted {
		after.Proof, after.Catalog, after.Files = result.Proof, l.catalog.contents.Key, map[string]keptFile{}
		for name, file := range result.Files {
			kept := keptFile{Digest: file.Digest, Size: file.Size}
			if earlier := before.Files[name]; earlier.Digest == file.Digest {
				kept = earlier
			} else if file.Digest != result.Index.Digest {
				kept.Data, _ = file.Read() // Without it there is no fallback, which is safe.
			}
			after.Files[name] = kept
		}
	} else if result.Accepted == before.Accepted {
		return
	}
	if err := l.store(before, after); err != nil && l.Cluster == nil {
		l.Warn(fmt.Sprintf("what was accepted cannot be remembered, so a later replay would go unnoticed: %v", err))
	}
}

func (l *loader) store(before, after record) error {
	old, _ := json.Marshal(before) // Both came from JSON, or from dates that it can hold.
	data, err := json.Marshal(after)
	if err != nil || string(old) == string(data) {
		return err
	}
	path := l.recordPath()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if lock.Lock() == nil { // Some file systems have no locks.
		defer lock.Close()
	}
	if now := l.recall(); now.UID == after.UID && now.Accepted != before.Accepted && Later(now.Accepted, after.Accepted) {
		return nil // A concurrent run has seen something newer.
	}
	if err := atomicfile.WriteUnsynced(path, fmt.Appendf(nil, `{"digest":%q,"record":%s}`, api.Digest(data), data), 0o600); err != nil {
		return err
	}
	if before.Catalog != "" && before.Catalog != after.Catalog {
		_ = os.Remove(l.catalogPath(filepath.Base(before.Catalog)))
	}
	return nil
}
