package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"github.com/theupdateframework/go-tuf/v2/metadata"
)

// Companions gathers the files in dir that vouch for an index, under the names that they need
// when the index is served as servedName.
func Companions(dir fs.FS, name string, index []byte, servedName string) (map[string][]byte, error) {
	files := map[string][]byte{}
	signature, err := fs.ReadFile(dir, name+SignatureSuffix)
	if err == nil {
		files[servedName+SignatureSuffix] = signature
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for version := int64(1); ; version++ {
		root, err := fs.ReadFile(dir, RootName(version))
		if errors.Is(err, fs.ErrNotExist) {
			return files, addTUF(dir, files, index, servedName)
		} else if err != nil {
			return nil, err
		}
		files[RootName(version)], files[LatestRootName] = root, root
	}
}

// addTUF adds the roots and the current metadata of a TUF repository, if dir is one.
func addTUF(dir fs.FS, files map[string][]byte, index []byte, servedName string) error {
	if _, err := fs.Stat(dir, TUFTimestampName); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for version := int64(1); ; version++ {
		if _, err := addTUFFile[metadata.RootType](dir, files, TUFName(metadata.ROOT, version)); errors.Is(err, fs.ErrNotExist) && version > 1 {
			break
		} else if err != nil {
			return err
		}
	}
	timestamp, err := addTUFFile[metadata.TimestampType](dir, files, TUFTimestampName)
	if err != nil {
		return err
	}
	snapshot, err := addTUFFile[metadata.SnapshotType](dir, files, TUFName(metadata.SNAPSHOT, timestamp.Signed.Meta["snapshot.json"].Version))
	if err != nil {
		return err
	}
	targets, err := addTUFFile[metadata.TargetsType](dir, files, TUFName(metadata.TARGETS, snapshot.Signed.Meta["targets.json"].Version))
	if err != nil {
		return err
	}
	if target := targets.Signed.Targets[servedName]; target == nil || target.VerifyLengthHashes(index) != nil {
		return errors.New("the TUF metadata beside it is for another index; run `kubepkg tuf publish` first")
	}
	hash := sha256.Sum256(index)
	files[TUFTargetName(servedName, hash[:])] = index
	return nil
}

func addTUFFile[T metadata.Roles](dir fs.FS, files map[string][]byte, name string) (*metadata.Metadata[T], error) {
	data, err := fs.ReadFile(dir, name)
	if err != nil {
		return nil, err
	}
	files[name] = data
	parsed, err := ParseTUF[T](data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return parsed, nil
}
