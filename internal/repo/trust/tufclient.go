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
	"github.com/theupdateframework/go-tuf/v2/metadata/trustedmetadata"
)

// tufClient is one pass of TUF's client workflow. go-tuf's trusted set has the last word on each
// file; the checks around it name the attack, and hold the versions against the memory.
type tufClient struct {
	*verifier
	// dir is where the metadata lies: beside the index, or in metadata/.
	dir     string
	roots   []*TUFRoot
	trusted *trustedmetadata.TrustedMetadata
}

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
	snapshot, err := updateRole(ctx, c, metadata.SNAPSHOT, timestamp.Meta, memory.SnapshotVersion, func(data []byte) (*TUFSnapshot, error) {
		return c.trusted.UpdateSnapshot(data, false)
	})
	if err == nil {
		err = v.checkExpiry(metadata.SNAPSHOT, snapshot.Expires)
	}
	if err != nil {
		return err
	}
	targets, err := updateRole(ctx, c, metadata.TARGETS, snapshot.Meta, memory.TargetsVersion, c.trusted.UpdateTargets)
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
	newest, memory := c.trusted.Root, &c.result.Accepted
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
	return digestOf(data)
}

func (c *tufClient) nextRoot(name string, data []byte) (string, error) {
	root, err := ParseTUF[metadata.RootType](data)
	switch {
	case err != nil:
		return "", refuse(Malformed, "%s: %v", name, err)
	case root.Signed.Version != int64(len(c.roots))+1:
		return "", refuse(MixAndMatch, "%s holds root version %d", name, root.Signed.Version)
	case len(c.roots) == 0:
		pinned := metadata.Role{KeyIDs: TUFKeyIDs(root, c.pinned.Keys...), Threshold: c.pinned.Threshold}
		err = checkTUF(name, "the pinned root keys", root.Signed.Keys, pinned, root)
	default:
		err = checkRole(c, name, metadata.ROOT, root)
	}
	if err == nil {
		err = checkTUF(name, "its own root keys", root.Signed.Keys, *root.Signed.Roles[metadata.ROOT], root)
	}
	if err != nil {
		return "", err
	}
	if c.trusted != nil {
		_, err = c.trusted.UpdateRoot(data)
	} else if c.trusted, err = trustedmetadata.New(data); err == nil {
		c.trusted.RefTime = time.Time{} // checkExpiry judges the dates, with the policy's allowance.
	}
	if err != nil {
		return "", refuse(Malformed, "%s: %v", name, err)
	}
	c.roots = append(c.roots, root)
	return tufRootDigest(root), nil
}

func checkTUF[T metadata.Roles](name, signers string, keys map[string]*metadata.Key, role metadata.Role, m *metadata.Metadata[T]) error {
	switch signed := countTUF(keys, role, m); {
	case signed >= role.Threshold:
		return nil
	case signed > 0 || len(m.Signatures) == 0:
		return tooFew(name, signers, signed, role.Threshold)
	case slices.ContainsFunc(m.Signatures, func(s metadata.Signature) bool { return slices.Contains(role.KeyIDs, s.KeyID) }):
		return refuse(Tampered, "%s does not match its signature", name)
	}
	return wrongKey(name, signers)
}

// checkRole holds a file's signatures against the newest root.
func checkRole[T metadata.Roles](c *tufClient, name, role string, m *metadata.Metadata[T]) error {
	newest := c.roots[len(c.roots)-1].Signed
	err := checkTUF(name, fmt.Sprintf("the %s keys of root %d", role, newest.Version), newest.Keys, *newest.Roles[role], m)
	if err == nil {
		return nil
	}
	for _, root := range c.roots {
		gone := slices.DeleteFunc(slices.Clone(root.Signed.Roles[role].KeyIDs), func(id string) bool { return slices.Contains(newest.Roles[role].KeyIDs, id) })
		if len(gone) > 0 && countTUF(root.Signed.Keys, metadata.Role{KeyIDs: gone, Threshold: 1}, m) > 0 {
			return revokedKey(name, newest.Version)
		}
	}
	return err
}

func readRole[T metadata.Roles](ctx context.Context, c *tufClient, name, role string) ([]byte, error) {
	data, err := c.readMetadata(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, refuse(MixAndMatch, "%s is missing", name)
	} else if err != nil {
		return nil, err
	}
	parsed, err := ParseTUF[T](data)
	if err != nil {
		return nil, refuse(Malformed, "%s: %v", name, err)
	}
	return data, checkRole(c, name, role, parsed)
}

func (c *tufClient) updateTimestamp(ctx context.Context) (*metadata.TimestampType, error) {
	name := c.dir + TUFTimestampName
	data, err := readRole[metadata.TimestampType](ctx, c, name, metadata.TIMESTAMP)
	if err != nil {
		return nil, err
	}
	timestamp, err := c.trusted.UpdateTimestamp(data)
	if err != nil {
		return nil, refuse(Malformed, "%s: %v", name, err)
	}
	if err := notOlder(metadata.TIMESTAMP, timestamp.Signed.Version, c.result.Accepted.TimestampVersion); err != nil {
		return nil, err
	}
	return &timestamp.Signed, c.checkExpiry(metadata.TIMESTAMP, timestamp.Signed.Expires)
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
	update func([]byte) (*metadata.Metadata[T], error),
) (*T, error) {
	name := role + ".json"
	version := above[name].Version
	if err := notOlder(role, version, accepted); err != nil {
		return nil, err
	}
	if c.trusted.Root.Signed.ConsistentSnapshot {
		name = TUFName(role, version)
	}
	data, err := readRole[T](ctx, c, c.dir+name, role)
	if err != nil {
		return nil, err
	}
	updated, err := update(data)
	if err != nil {
		return nil, refuse(MixAndMatch, "%s is signed, but is not the %s of this timestamp (%v)", name, role, err)
	}
	return &updated.Signed, nil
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
	if c.trusted.Root.Signed.ConsistentSnapshot {
		name = TUFTargetName(c.Index, hash)
	}
	// The room past its length tells a changed index from an endless one, and has it fetched as a large file.
	const room = 8 << 20
	index, err := c.fetch(ctx, name, min(target.Length+room, MaxIndexSize))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return refuse(MixAndMatch, "%s is missing", name)
	case err != nil:
		return err
	case index.Digest != "sha256:"+hex.EncodeToString(hash) || index.Size != target.Length:
		return refuse(Tampered, "%s does not have the hash and length that the targets give", c.Index)
	}
	c.result.Index = index
	return nil
}
