package trust

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"
)

func (v *verifier) byChain(ctx context.Context) error {
	var roots []Root
	err := v.walkRoots(ctx, RootName, func(name string, data []byte) (string, error) {
		root, err := v.nextRoot(roots, name, data)
		roots = append(roots, root)
		return root.Digest(), err
	})
	if err != nil {
		return err
	}
	newest, memory := roots[len(roots)-1], &v.result.Accepted
	signers := newest.Signers(RoleIndex)
	if known := memory.RootVersion; known > 0 && !roots[known-1].Signers(RoleIndex).sharesKeyWith(signers) {
		// Nothing that the old keys signed can come back, and a date that a thief set with them must not bind.
		memory.Generated = time.Time{}
	}
	memory.RootVersion, memory.RootDigest = newest.Version, newest.Digest()
	if err := v.checkExpiry("root", newest.Expires); err != nil {
		return err
	}
	v.result.Files[LatestRootName] = v.result.Files[RootName(newest.Version)]
	v.result.Delegations = newest.Spec().Delegations
	return v.signedIndex(ctx, signers, func(index []byte, signatures []Signature) error {
		err := signers.verify(v.Index, fmt.Sprintf("the index keys of root %d", newest.Version), index, signatures)
		if err != nil && revoked(roots, RoleIndex).count(index, signatures) > 0 {
			return revokedKey(v.Index, newest.Version)
		}
		return err
	})
}

// walkRoots asks for root 1, 2, … until one is missing, and holds the chain against the memory.
// accept verifies each root and returns its digest.
func (v *verifier) walkRoots(ctx context.Context, nameOf func(int64) string, accept func(name string, data []byte) (string, error)) error {
	memory := v.result.Accepted
	for version := int64(1); ; version++ {
		name := nameOf(version)
		data, err := v.readMetadata(ctx, name)
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && version == 1:
			return refuse(Downgrade, "%s is missing, and this repository is trusted only in the mode %s", name, v.result.Mode)
		case missing && version <= memory.RootVersion:
			return refuse(Rollback, "the roots end at version %d, older than version %d, which was accepted before", version-1, memory.RootVersion)
		case missing:
			return nil
		case err != nil:
			return err
		case version > MaxRoots:
			return refuse(EndlessData, "there are more than %d roots", MaxRoots)
		}
		digest, err := accept(name, data)
		if err != nil {
			return err
		}
		if version == memory.RootVersion && memory.RootDigest != "" && digest != memory.RootDigest {
			return refuse(ForkedRoot, "%s differs from the root of that version that was accepted before", name)
		}
	}
}

func (v *verifier) nextRoot(earlier []Root, name string, data []byte) (Root, error) {
	file, err := ParseRoot(data)
	if err != nil {
		return Root{}, refuse(Malformed, "%s: %v", name, err)
	}
	root, message := file.Signed, file.Signed.bytes()
	if root.Version != int64(len(earlier))+1 {
		return Root{}, refuse(MixAndMatch, "%s holds root version %d", name, root.Version)
	}
	vouchers, role := v.pinned, "the pinned root keys"
	if len(earlier) > 0 {
		vouchers, role = earlier[len(earlier)-1].Signers(RoleRoot), fmt.Sprintf("the root keys of root %d", len(earlier))
	}
	if err := vouchers.verify(name, role, message, file.Signatures); err != nil {
		if len(earlier) > 0 && revoked(earlier, RoleRoot).count(message, file.Signatures) > 0 {
			return Root{}, revokedKey(name, int64(len(earlier)))
		}
		return Root{}, err
	}
	return root, root.Signers(RoleRoot).verify(name, "its own root keys", message, file.Signatures)
}

// revoked returns the keys that had the role once, and do not in the last root.
func revoked(roots []Root, role string) Signers {
	current := roots[len(roots)-1].Signers(role).Keys
	gone := Signers{Threshold: 1}
	for _, root := range roots {
		for _, key := range root.Signers(role).Keys {
			if !slices.Contains(current, key) {
				gone.Keys = append(gone.Keys, key)
			}
		}
	}
	return gone
}

func revokedKey(name string, rootVersion int64) error {
	return refuse(RevokedKey, "%s relies on a signature from a key that root %d no longer trusts", name, rootVersion)
}
