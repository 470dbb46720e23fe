package trust

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata"
)

// The four kinds of TUF metadata.
type (
	TUFRoot      = metadata.Metadata[metadata.RootType]
	TUFTimestamp = metadata.Metadata[metadata.TimestampType]
	TUFSnapshot  = metadata.Metadata[metadata.SnapshotType]
	TUFTargets   = metadata.Metadata[metadata.TargetsType]
)

// TUFTimestampName is the one TUF file that is ever replaced.
const TUFTimestampName = "timestamp.json"

// TUFName is the file that holds one version of a role's metadata.
func TUFName(role string, version int64) string { return fmt.Sprintf("%d.%s.json", version, role) }

// TUFTargetName is where a target lies under consistent snapshots.
func TUFTargetName(name string, hash []byte) string { return fmt.Sprintf("targets/%x.%s", hash, name) }

// TUF is the key as a TUF root lists it.
func (k PublicKey) TUF() *metadata.Key {
	key, _ := metadata.KeyFromPublicKey(ed25519.PublicKey(k[:])) // Fails only for other key types.
	return key
}

// ParseTUF reads metadata of one kind. It checks no signature.
func ParseTUF[T metadata.Roles](data []byte) (*metadata.Metadata[T], error) {
	parsed, err := new(metadata.Metadata[T]).FromBytes(data)
	if err != nil {
		return nil, err
	}
	if len(parsed.Signatures) > maxSignatures {
		return nil, fmt.Errorf("it has %d signatures, over the limit of %d", len(parsed.Signatures), maxSignatures)
	}
	// go-tuf follows these pointers without looking.
	switch signed := any(&parsed.Signed).(type) {
	case *metadata.RootType:
		for _, name := range metadata.TOP_LEVEL_ROLE_NAMES {
			role := signed.Roles[name]
			if role == nil || role.Threshold < 1 || len(role.KeyIDs) == 0 {
				return nil, fmt.Errorf("it has no %s role with keys and a threshold of at least 1", name)
			}
			if slices.ContainsFunc(role.KeyIDs, func(id string) bool { return signed.Keys[id] == nil }) {
				return nil, fmt.Errorf("its %s role names a key that it does not list", name)
			}
		}
	case *metadata.TimestampType:
		if signed.Meta[metadata.SNAPSHOT+".json"] == nil {
			return nil, errors.New("it names no snapshot")
		}
	case *metadata.SnapshotType:
		if signed.Meta[metadata.TARGETS+".json"] == nil {
			return nil, errors.New("it names no targets")
		}
	}
	return parsed, nil
}

// SignTUF adds key's signature, in place of an earlier one.
func SignTUF[T metadata.Roles](m *metadata.Metadata[T], key PrivateKey) error {
	id, err := key.Public().TUF().ID()
	if err != nil {
		return err
	}
	signer, err := signature.LoadED25519Signer(key.key)
	if err != nil {
		return err
	}
	m.Signatures = slices.DeleteFunc(m.Signatures, func(s metadata.Signature) bool { return s.KeyID == id })
	_, err = m.Sign(signer)
	return err
}

// TUFSigned counts the distinct keys of a root's role that have signed m, up to the role's threshold.
func TUFSigned[T metadata.Roles](root *TUFRoot, role string, m *metadata.Metadata[T]) (signed, threshold int) {
	return countTUF(root.Signed.Keys, *root.Signed.Roles[role], m), root.Signed.Roles[role].Threshold
}

func countTUF[T metadata.Roles](keys map[string]*metadata.Key, role metadata.Role, m *metadata.Metadata[T]) int {
	const name = "role"
	probe := &TUFRoot{Signed: metadata.RootType{Keys: keys, Roles: map[string]*metadata.Role{name: &role}}}
	for role.Threshold = min(role.Threshold, len(m.Signatures)); role.Threshold > 0; role.Threshold-- {
		if probe.VerifyDelegate(name, m) == nil {
			break
		}
	}
	return role.Threshold
}

// TUFKeyIDs returns the ids under which a root lists any of the keys.
func TUFKeyIDs(root *TUFRoot, keys ...PublicKey) []string {
	var ids []string
	for id, listed := range root.Signed.Keys {
		if listed != nil && slices.ContainsFunc(keys, func(key PublicKey) bool {
			return listed.Type == metadata.KeyTypeEd25519 && listed.Value.PublicKey == key.TUF().Value.PublicKey
		}) {
			ids = append(ids, id)
		}
	}
	return ids
}
