package chart

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/ProtonMail/go-crypto/openpgp"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/provenance"
)

// ParseKeyring reads OpenPGP keys as `gpg --export` writes them, with or without --armor.
func ParseKeyring(data []byte) (openpgp.EntityList, error) {
	if bytes.Contains(data, []byte("-----BEGIN PGP")) {
		return openpgp.ReadArmoredKeyRing(bytes.NewReader(data))
	}
	return openpgp.ReadKeyRing(bytes.NewReader(data))
}

// VerifyProvenance checks a packed chart against its signed .prov file, and returns the public key that has signed it.
// It goes through temporary files, since Helm's verifier reads nothing else.
func VerifyProvenance(keyring openpgp.EntityList, tgz, signed []byte) (signer []byte, err error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(tgz))
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kubepkg-provenance-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, filepath.Base(loaded.Name()+"-"+loaded.Metadata.Version+".tgz"))
	if err := errors.Join(os.WriteFile(file, tgz, 0o600), os.WriteFile(file+".prov", signed, 0o600)); err != nil {
		return nil, err
	}
	verified, err := (&provenance.Signatory{KeyRing: keyring}).Verify(file, file+".prov")
	if err != nil {
		return nil, err
	}
	var key bytes.Buffer
	err = verified.SignedBy.Serialize(&key)
	return key.Bytes(), err
}
