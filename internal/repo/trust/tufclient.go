package trust

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"github.com/kubepkg/kubepkg/internal/api"
)

// tufClient is one pass of the client workflow in section 5 of the TUF specification.
type tufClient struct {
	*verifier
	// dir is where the metadata lies: beside the index, or in metadata/.
	dir string
	// roots are those verified so far.
	roots []*TUFRoot
}

func (c *tufClient) newestRoot() *TUFRoot { return c.roots[len(c.roots)-1] }

func (v *verifier) byTUF(ctx context.Context) error {
	c := &tufClient{verifier: v}
	if err := c.updateRoot(ctx); err != nil {
		return err
	}
	timestamp, err := c.updateTimestamp(ctx)
	if err != nil {
		return err
	}
	memory := &v.result.Accepted
	snapshot, err := updateRole(ctx, c, metadata.SNAPSHOT, timestamp.Meta, memory.SnapshotVersion, func(s *metadata.SnapshotType) int64 { return s.Version })
	if err == nil {
		err = v.checkExpiry(metadata.SNAPSHOT, snapshot.Expires)
	}
	if err != nil {
		return err
	}
	targets, err := updateRole(ctx, c, metadata.TARGETS, snapshot.Meta, memory.TargetsVersion, func(t *metadata.TargetsType) int64 { return t.Version })
	if err == nil {
		err = v.checkExpiry(metadata.TARGETS, targets.Expires)
	}
	if err == nil {
		err = c.fetchIndex(ctx, targets)
	}
	if err == nil {
		memory.TimestampVersion, memory.SnapshotVersion, memory.TargetsVersion = timestamp.Version, snapshot.Version, targets.Version
	}
	return err
}

func (c *tufClient) updateRoot(ctx context.Context) error {
	name := func(version int64) string { return c.dir + TUFName(metadata.ROOT, version) }
	err := c.walkRoots(ctx, name, c.nextRoot)
	if refusedFor(err) == Downgrade {
		if c.dir = "metadata/"; c.has(ctx, name(1)) {
			err = c.walkRoots(ctx, name, c.nextRoot)
		}
	}
	if err != nil {
		return err
	}
	newest, memory := c.newestRoot(), &c.result.Accepted
	if known := memory.RootVersion; known > 0 {
		rotated := func(role string) bool {
			return slices.ContainsFunc(c.roots[known-1].Signed.Roles[role].KeyIDs, func(id string) bool {
				return !slices.Contains(newest.Signed.Roles[role].KeyIDs, id)
			})
		}
		// Versions that a thief ran up with a revoked key must not bind.
		if rotated(metadata.TIMESTAMP) || rotated(metadata.SNAPSHOT) || rotated(metadata.TARGETS) {
			memory.TimestampVersion, memory.SnapshotVersion, memory.TargetsVersion = 0, 0, 0
		}
		if rotated(metadata.TARGETS) {
			memory.Generated = time.Time{}
		}
	}
	memory.TUF, memory.RootVersion, memory.RootDigest = true, newest.Signed.Version, tufRootDigest(newest)
	return c.checkExpiry(metadata.ROOT, newest.Signed.Expires)
}

func (c *tufClient) has(ctx context.Context, name string) bool {
	_, err := c.Fetcher.Fetch(ctx, name, MaxMetadataSize)
	return err == nil
}

// tufRootDigest identifies a root's content, whoever has signed it.
func tufRootDigest(root *TUFRoot) string {
	data, _ := root.Signed.MarshalJSON() // It was parsed from JSON.
	return api.Digest(data)
}

func (c *tufClient) nextRoot(name string, data []byte) (string, error) {
	root, envelope, err := openTUF[metadata.RootType](data)
	switch {
	case err != nil:
		return "", refuse(Malformed, "%s: %v", name, err)
	case root.Signed.Version != int64(len(c.roots))+1:
		return "", refuse(MixAndMatch, "%s holds root version %d", name, root.Signed.Version)
	case len(c.roots) == 0:
		pinned := metadata.Role{KeyIDs: TUFKeyIDs(root, c.pinned.Keys...), Threshold: c.pinned.Threshold}
		err = checkTUF(name, "the pinned root keys", root.Signed.Keys, pinned, envelope)
	default:
		err = c.checkRole(name, metadata.ROOT, envelope)
	}
	if err == nil {
		err = checkTUF(name, "its own root keys", root.Signed.Keys, *root.Signed.Roles[metadata.ROOT], envelope)
	}
	if err != nil {
		return "", err
	}
	c.roots = append(c.roots, root)
	return tufRootDigest(root), nil
}

func checkTUF(name, signers string, keys map[string]*metadata.Key, role metadata.Role, e tufEnvelope) error {
	switch signed := e.count(keys, role); {
	case signed >= role.Threshold:
		return nil
	case signed > 0 || len(e.signatures) == 0:
		return tooFew(name, signers, signed, role.Threshold)
	case slices.ContainsFunc(e.signatures, func(s metadata.Signature) bool { return slices.Contains(role.KeyIDs, s.KeyID) }):
		return refuse(Tampered, "%s does not match its signature", name)
	}
	return wrongKey(name, signers)
}

// checkRole holds a file's signatures against the newest root.
func (c *tufClient) checkRole(name, role string, e tufEnvelope) error {
	newest := c.newestRoot().Signed
	err := checkTUF(name, fmt.Sprintf("the %s keys of root %d", role, newest.Version), newest.Keys, *newest.Roles[role], e)
	if err == nil {
		return nil
	}
	for _, root := range c.roots {
		gone := slices.DeleteFunc(slices.Clone(root.Signed.Roles[role].KeyIDs), func(id string) bool { return slices.Contains(newest.Roles[role].KeyIDs, id) })
		if len(gone) > 0 && e.count(root.Signed.Keys, metadata.Role{KeyIDs: gone, Threshold: 1}) > 0 {
			return revokedKey(name, newest.Version)
		}
	}
	return err
}

// readRole fetches a role's file, and returns it once its signatures hold.
func readRole[T metadata.Roles](ctx context.Context, c *tufClient, name, role string, limit int64) (*T, []byte, error) {
	file, err := c.fetch(ctx, name, limit)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, c.mismatched(name + " is missing")
	} else if err != nil {
		return nil, nil, err
	}
	data, err := file.Read()
	if err != nil {
		return nil, nil, err
	}
	parsed, envelope, err := openTUF[T](data)
	if err != nil {
		return nil, nil, refuse(Malformed, "%s: %v", name, err)
	}
	return &parsed.Signed, data, c.checkRole(name, role, envelope)
}

func (c *tufClient) updateTimestamp(ctx context.Context) (*metadata.TimestampType, error) {
	timestamp, _, err := readRole[metadata.TimestampType](ctx, c, c.dir+TUFTimestampName, metadata.TIMESTAMP, MaxMetadataSize)
	if err != nil {
		return nil, err
	}
	if err := notOlder(metadata.TIMESTAMP, timestamp.Version, c.result.Accepted.TimestampVersion); err != nil {
		return nil, err
	}
	return timestamp, c.checkExpiry(metadata.TIMESTAMP, timestamp.Expires)
}

func notOlder(role string, version, accepted int64) error {
	if version >= accepted {
		return nil
	}
	return refuse(Rollback, "the %s has version %d, older than version %d, which was accepted before; if that was a fast-forward attack, the publisher must rotate the %[1]s key",
		role, version, accepted)
}

// updateRole fetches the snapshot or the targets in the version that the file above names.
func updateRole[T metadata.Roles](ctx context.Context, c *tufClient, role string, above map[string]*metadata.MetaFiles, accepted int64,
	versionOf func(*T) int64,
) (*T, error) {
	name := role + ".json"
	listed := above[name]
	if err := notOlder(role, listed.Version, accepted); err != nil {
		return nil, err
	}
	if c.newestRoot().Signed.ConsistentSnapshot {
		name = TUFName(role, listed.Version)
	}
	signed, data, err := readRole[T](ctx, c, c.dir+name, role, MaxListingSize)
	if err != nil {
		return nil, err
	}
	if version := versionOf(signed); version != listed.Version {
		err = fmt.Errorf("it has version %d, not %d", version, listed.Version)
	} else {
		err = listed.VerifyLengthHashes(data)
	}
	if err != nil {
		return nil, c.mismatched(fmt.Sprintf("%s is signed, but is not the %s of this timestamp (%v)", name, role, err))
	}
	return signed, nil
}

func (c *tufClient) fetchIndex(ctx context.Context, targets *metadata.TargetsType) error {
	target := targets.Targets[c.Index]
	switch {
	case target == nil:
		return refuse(Malformed, "the top-level targets do not list %s", c.Index)
	case target.Length > MaxIndexSize:
		return refuse(EndlessData, "%s is over its limit of %d MiB", c.Index, MaxIndexSize>>20)
	}
	name, hash := "targets/"+c.Index, target.Hashes["sha256"]
	if hash == nil {
		return refuse(Malformed, "the targets give no sha256 of %s", c.Index)
	}
	consistent := c.newestRoot().Signed.ConsistentSnapshot
	if consistent {
		name = TUFTargetName(c.Index, hash)
	}
	// The room past its length tells a changed index from an endless one, and has it fetched as a large file.
	const room = 8 << 20
	index, err := c.fetch(ctx, name, min(target.Length+room, MaxIndexSize))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return c.mismatched(name + " is missing")
	case err != nil:
		return err
	case index.Digest != "sha256:"+hex.EncodeToString(hash) || index.Size != target.Length:
		err := refuse(Tampered, "%s does not have the hash and length that the targets give", c.Index)
		if consistent {
			return err // A name that holds the hash never had other content for a cache to keep.
		}
		return c.explainMismatch(err, index, "the targets", targets.Version == c.result.Accepted.TargetsVersion)
	}
	c.result.Index = index
	return nil
}
