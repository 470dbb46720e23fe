package chart

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/ProtonMail/go-crypto/openpgp"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/provenance"
)

// Metadata is the content of Chart.yaml.
type Metadata = helmchart.Metadata

// MaxFileSize is the size in bytes of the largest file that Helm loads.
func MaxFileSize() int64 { return loader.MaxDecompressedFileSize }

// FilesIn loads the chart in a directory, and names the files that .helmignore does not exclude.
func FilesIn(dir string) ([]string, error) {
	loaded, err := loader.LoadDir(dir)
	if err != nil {
		return nil, err
	}
	if err := asHelm4(loaded); err != nil {
		return nil, err
	}
	var names []string
	for _, file := range loaded.Raw {
		names = append(names, file.Name)
	}
	return names, nil
}

// VerifyProvenance checks a packed chart against its signed .prov file. It goes through temporary
// files, since Helm's verifier reads nothing else.
func VerifyProvenance(keyring openpgp.EntityList, tgz, signed []byte) error {
	loaded, err := loader.LoadArchive(bytes.NewReader(tgz))
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "kubepkg-provenance-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, filepath.Base(loaded.Name()+"-"+loaded.Metadata.Version+".tgz"))
	if err := errors.Join(os.WriteFile(file, tgz, 0o600), os.WriteFile(file+".prov", signed, 0o600)); err != nil {
		return err
	}
	_, err = (&provenance.Signatory{KeyRing: keyring}).Verify(file, file+".prov")
	return err
}
