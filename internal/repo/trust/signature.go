package trust

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// SignatureSuffix turns an index's name into that of its signature file.
const SignatureSuffix = ".sig"

// maxSignatures bounds the work that a signature file can ask for: each costs a pass over the index.
const maxSignatures = 64

// Signature is one key's signature. An empty KeyID is tried against every key.
type Signature struct {
	KeyID string `json:"keyid"`
	Sig   string `json:"sig"`
}

type signatureList struct {
	Signatures []Signature `json:"signatures"`
}

// ParseSignatures reads a .sig file in its plain or its list form.
func ParseSignatures(data []byte) ([]Signature, error) {
	text := string(bytes.TrimSpace(data))
	if raw, err := base64.StdEncoding.DecodeString(text); err == nil && len(raw) == ed25519.SignatureSize {
		return []Signature{{Sig: base64.StdEncoding.EncodeToString(raw)}}, nil
	}
	var list signatureList
	if err := yaml.Unmarshal(data, &list); err != nil || len(list.Signatures) == 0 {
		return nil, errors.New("it is neither a base64 ed25519 signature nor a list of signatures")
	}
	if len(list.Signatures) > maxSignatures {
		return nil, fmt.Errorf("it has %d signatures, over the limit of %d", len(list.Signatures), maxSignatures)
	}
	return list.Signatures, nil
}

// SignIndex returns the .sig file for an index: the plain form for one key, the list form for several.
func SignIndex(index []byte, keys ...PrivateKey) ([]byte, error) {
	var signatures []Signature
	for _, key := range keys {
		signatures = WithSignature(signatures, key.Sign(index))
	}
	switch len(signatures) {
	case 0:
		return nil, errors.New("no key to sign with")
	case 1:
		return []byte(signatures[0].Sig + "\n"), nil
	}
	return yaml.Marshal(signatureList{signatures})
}

// CosignIndex adds key's signature to an existing .sig file, which may be empty, and returns the list form.
func CosignIndex(index, sigFile []byte, key PrivateKey) ([]byte, error) {
	var signatures []Signature
	if len(bytes.TrimSpace(sigFile)) > 0 {
		var err error
		if signatures, err = ParseSignatures(sigFile); err != nil {
			return nil, err
		}
	}
	return yaml.Marshal(signatureList{WithSignature(signatures, key.Sign(index))})
}

// WithSignature returns the list with added in place of the same key's earlier signature, ordered by key id.
func WithSignature(list []Signature, added Signature) []Signature {
	list = slices.DeleteFunc(slices.Clone(list), func(s Signature) bool { return s.KeyID == added.KeyID || s.Sig == added.Sig })
	list = append(list, added)
	slices.SortStableFunc(list, func(a, b Signature) int { return strings.Compare(a.KeyID, b.KeyID) })
	return list
}

func (s Signature) madeBy(key PublicKey, message []byte) bool {
	raw, err := base64.StdEncoding.DecodeString(s.Sig)
	return err == nil && ed25519.Verify(key[:], message, raw)
}

// count returns how many distinct keys signed message, stopping at the threshold.
func (s Signers) count(message []byte, signatures []Signature) int {
	signed := 0
	for _, key := range distinct(s.Keys) {
		id := key.ID()
		if slices.ContainsFunc(signatures, func(sig Signature) bool {
			return (sig.KeyID == id || sig.KeyID == "") && sig.madeBy(key, message)
		}) {
			if signed++; signed == s.Threshold {
				break
			}
		}
	}
	return signed
}

// verify says why signatures over the named file do not satisfy s, which role describes.
func (s Signers) verify(name, role string, message []byte, signatures []Signature) error {
	signed := s.count(message, signatures)
	claimed := slices.ContainsFunc(s.Keys, func(key PublicKey) bool {
		return slices.ContainsFunc(signatures, func(sig Signature) bool { return sig.KeyID == key.ID() })
	})
	anonymous := slices.ContainsFunc(signatures, func(sig Signature) bool { return sig.KeyID == "" })
	switch {
	case signed >= max(s.Threshold, 1):
		return nil
	case signed > 0 || len(signatures) == 0:
		return tooFew(name, role, signed, s.Threshold)
	case claimed:
		return refuse(Tampered, "%s does not match its signature", name)
	case anonymous:
		return refuse(BadSignature, "%s was tampered with, or signed with the wrong key: its signature fits none of %s", name, role)
	}
	return wrongKey(name, role)
}

func tooFew(name, role string, signed, threshold int) error {
	return refuse(TooFewKeys, "%s has valid signatures from %d of %s, and the threshold is %d", name, signed, role, threshold)
}

func wrongKey(name, role string) error {
	return refuse(WrongKey, "%s has no signature from any of %s", name, role)
}

// IndexSignedBy reports whether a .sig file holds a signature of the index by any of the keys.
func IndexSignedBy(index, sigFile []byte, keys []PublicKey) bool {
	signatures, err := ParseSignatures(sigFile)
	return err == nil && Signers{Keys: keys, Threshold: 1}.count(index, signatures) > 0
}

// SignedByOthers counts the signatures in an index's .sig file that none of the keys has made.
func SignedByOthers(index, sigFile []byte, keys []PublicKey) int {
	signatures, _ := ParseSignatures(sigFile) // No client accepts a file that cannot be read.
	return len(slices.DeleteFunc(signatures, func(sig Signature) bool {
		return slices.ContainsFunc(keys, func(key PublicKey) bool { return sig.madeBy(key, index) })
	}))
}
