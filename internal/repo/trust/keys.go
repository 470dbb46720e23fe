package trust

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/hint"
)

const (
	publicBlock  = "PUBLIC KEY"
	privateBlock = "PRIVATE KEY"
	keygenHint   = "make an ed25519 key pair with `kubepkg repo keygen NAME`"
)

// PublicKey is an ed25519 public key. Equal keys compare equal.
type PublicKey [ed25519.PublicKeySize]byte

// PrivateKey is an ed25519 private key. Printing it shows only its id.
type PrivateKey struct{ key ed25519.PrivateKey }

// GenerateKey makes a new random key.
func GenerateKey() (PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	return PrivateKey{key}, err
}

// ParsePublicKey reads one PEM encoded PKIX key.
func ParsePublicKey(text []byte) (PublicKey, error) {
	der, err := decodeBlock(text, publicBlock)
	if err != nil {
		return PublicKey{}, err
	}
	parsed, err := x509.ParsePKIXPublicKey(der)
	key, ok := parsed.(ed25519.PublicKey)
	if err != nil || !ok {
		return PublicKey{}, hint.With(errors.New("not an ed25519 public key"), keygenHint)
	}
	return PublicKey(key), nil
}

// ParsePrivateKey reads one PEM encoded PKCS#8 key. Its errors never quote the text.
func ParsePrivateKey(text []byte) (PrivateKey, error) {
	der, err := decodeBlock(text, privateBlock)
	if err != nil {
		return PrivateKey{}, err
	}
	parsed, err := x509.ParsePKCS8PrivateKey(der)
	key, ok := parsed.(ed25519.PrivateKey)
	if err != nil || !ok {
		return PrivateKey{}, hint.With(errors.New("not an ed25519 private key"), keygenHint)
	}
	return PrivateKey{key}, nil
}

func decodeBlock(text []byte, want string) ([]byte, error) {
	block, rest := pem.Decode(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))))
	switch {
	case block == nil:
		return nil, hint.With(fmt.Errorf("not a PEM encoded %s", strings.ToLower(want)), keygenHint)
	case block.Type == privateBlock && want == publicBlock:
		return nil, hint.With(errors.New("this is a private key, where a public key is needed"), "use the .pub file, and keep the .key file to yourself")
	case block.Type == publicBlock && want == privateBlock:
		return nil, hint.With(errors.New("this is a public key, which cannot sign"), "use the .key file")
	case block.Type != want:
		return nil, hint.With(fmt.Errorf("the PEM block is %q, not %q", block.Type, want), keygenHint)
	}
	if another, _ := pem.Decode(rest); another != nil {
		return nil, hint.With(errors.New("there is more than one PEM block"), "give each key on its own")
	}
	return block.Bytes, nil
}

func (k PublicKey) der() []byte {
	der, _ := x509.MarshalPKIXPublicKey(ed25519.PublicKey(k[:])) // Fails only for other key types.
	return der
}

// ID is the hex SHA-256 of the key's PKIX encoding.
func (k PublicKey) ID() string {
	sum := sha256.Sum256(k.der())
	return hex.EncodeToString(sum[:])
}

// ShortID is the start of ID, for people.
func (k PublicKey) ShortID() string { return k.ID()[:12] }

// PEM is the content of a .pub file.
func (k PublicKey) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: k.der()})
}

// Public returns the key that checks this key's signatures.
func (k PrivateKey) Public() PublicKey { return PublicKey(k.key[ed25519.SeedSize:]) }

// PEM is the content of a .key file, which belongs in a file of mode 0600.
func (k PrivateKey) PEM() []byte {
	der, _ := x509.MarshalPKCS8PrivateKey(k.key) // Fails only for other key types.
	return pem.EncodeToMemory(&pem.Block{Type: privateBlock, Bytes: der})
}

// Format keeps the secret out of logs, whatever the verb.
func (k PrivateKey) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprint(f, "private key ", k.Public().ShortID())
}

// Sign signs message.
func (k PrivateKey) Sign(message []byte) Signature {
	return Signature{KeyID: k.Public().ID(), Sig: base64.StdEncoding.EncodeToString(ed25519.Sign(k.key, message))}
}

// Signers is a set of keys, and how many of them must sign.
type Signers struct {
	Keys      []PublicKey
	Threshold int
}

// distinct returns the keys once each, ordered by id.
func distinct(keys []PublicKey) []PublicKey {
	sorted := slices.SortedFunc(slices.Values(keys), func(a, b PublicKey) int { return strings.Compare(a.ID(), b.ID()) })
	return slices.Compact(sorted)
}

// check refuses a set that anyone, or no one, could satisfy.
func (s Signers) check(role string) error {
	switch have := len(distinct(s.Keys)); {
	case have == 0:
		return fmt.Errorf("%s has no keys", role)
	case s.Threshold < 1:
		return fmt.Errorf("%s has a threshold of %d; it must be at least 1", role, s.Threshold)
	case s.Threshold > have:
		return fmt.Errorf("%s has a threshold of %d but only %s", role, s.Threshold, plural(have, "distinct key"))
	}
	return nil
}

// sharesKeyWith reports whether any key is in both sets.
func (s Signers) sharesKeyWith(other Signers) bool {
	return slices.ContainsFunc(s.Keys, func(key PublicKey) bool { return slices.Contains(other.Keys, key) })
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
