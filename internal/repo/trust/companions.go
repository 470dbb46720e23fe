package trust

import (
	"errors"
	"io/fs"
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
			return files, nil
		} else if err != nil {
			return nil, err
		}
		files[RootName(version)], files[LatestRootName] = root, root
	}
}
