package trust

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sampleRoot() (PrivateKey, *RootFile) {
	key := must(GenerateKey())
	one := Signers{Keys: []PublicKey{key.Public()}, Threshold: 1}
	root := must(NewRoot(RootSpec{Version: 1, Expires: time.Unix(2e9, 0), Root: one, Index: one, Delegations: Delegations{{Name: "a", Packages: []string{"a*"}, Signers: one}}}))
	root.Sign(key)
	return key, root
}

func TestThePublishedRoot(t *testing.T) {
	dir := os.Getenv("KUBEPKG_TEST_DATA")
	if dir == "" {
		t.Skip("KUBEPKG_TEST_DATA is not set")
	}
	var vectors struct {
		Root struct {
			SignedBytes, RootDigest string
			Signatures              json.RawMessage
		}
	}
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "vectors.json"))), &vectors); err != nil {
		t.Fatal(err)
	}
	data := fmt.Appendf(nil, `{"signed":%s,"signatures":%s}`, vectors.Root.SignedBytes, vectors.Root.Signatures)
	file := must(ParseRoot(data))
	v := verifier{pinned: file.Signed.Signers(RoleRoot)}
	if root, err := v.nextRoot(nil, "root", must(file.Marshal())); err != nil || root.Digest() != vectors.Root.RootDigest {
		t.Errorf("got %s, %v", root.Digest(), err)
	}
}

func TestMalformedRoots(t *testing.T) {
	for want, edit := range map[string]func(*Root){
		"no index role":  func(r *Root) { delete(r.Roles, RoleIndex) },
		"threshold of 0": func(r *Root) { r.Roles[RoleIndex] = Role{KeyIDs: r.Roles[RoleIndex].KeyIDs} },
		"1 distinct key": func(r *Root) {
			id := r.Roles[RoleRoot].KeyIDs[0]
			r.Roles[RoleRoot] = Role{KeyIDs: []string{id, id}, Threshold: 2}
		},
		"wrong id":        func(r *Root) { r.Keys["00"] = r.Keys[r.Roles[RoleRoot].KeyIDs[0]] },
		"invalid pattern": func(r *Root) { r.Delegations[0].Packages = []string{"["} },
	} {
		_, root := sampleRoot()
		edit(&root.Signed)
		if _, err := ParseRoot(must(root.Marshal())); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBothFormsOfSignatureFile(t *testing.T) {
	a, b, index := must(GenerateKey()), must(GenerateKey()), []byte("index")
	both := Signers{Keys: []PublicKey{a.Public(), b.Public()}, Threshold: 2}
	plain := must(SignIndex(index, a))
	for want, files := range map[int][][]byte{
		1: {plain, []byte(strings.TrimSpace(string(plain)) + "\r\n"), must(CosignIndex(index, plain, a))},
		2: {must(SignIndex(index, a, b)), must(CosignIndex(index, plain, b))},
	} {
		for _, file := range files {
			if got := both.count(index, must(ParseSignatures(file))); got != want {
				t.Errorf("%q counts for %d keys, want %d", file, got, want)
			}
		}
	}
	if strings.Contains(string(plain), "signatures") || fmt.Sprintf("%#v", a) != "private key "+a.Public().ShortID() {
		t.Errorf("the plain form is %q, and a key prints as %#v", plain, a)
	}
}

func FuzzSignatures(f *testing.F) {
	a, b := must(GenerateKey()), must(GenerateKey())
	f.Add(must(SignIndex([]byte("one"), a)))
	f.Add(must(SignIndex([]byte("one"), a, b)))
	f.Fuzz(func(t *testing.T, file []byte) {
		if IndexSignedBy([]byte("another"), file, []PublicKey{a.Public()}) {
			t.Fatal("a signature was forged")
		}
	})
}

func FuzzRoot(f *testing.F) {
	_, root := sampleRoot()
	f.Add(must(root.Marshal()))
	f.Fuzz(func(t *testing.T, data []byte) {
		if root, err := ParseRoot(data); err == nil && must(ParseRoot(must(root.Marshal()))).Signed.Digest() != root.Signed.Digest() {
			t.Fatal("a root changes when it is written again")
		}
	})
}

func FuzzTUFRoot(f *testing.F) {
	key, root := must(GenerateKey()), metadata.Root(time.Unix(2e9, 0))
	for _, role := range metadata.TOP_LEVEL_ROLE_NAMES {
		_ = root.Signed.AddKey(key.Public().TUF(), role)
	}
	_ = SignTUF(root, key)
	f.Add(must(root.ToBytes(false)))
	f.Fuzz(func(t *testing.T, data []byte) {
		c := tufClient{verifier: &verifier{pinned: Signers{Keys: []PublicKey{key.Public()}, Threshold: 1}}}
		if digest, err := c.nextRoot("root", data); err == nil && digest != tufRootDigest(root) {
			t.Fatal("another root was accepted")
		}
	})
}
