package repo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

func catalogKey(indexDigest string, delegations trust.Delegations) string {
	key := strings.TrimPrefix(indexDigest, "sha256:")
	if len(delegations) > 0 {
		key += "-" + api.Digest(fmt.Appendf(nil, "%#v", delegations))[len("sha256:"):][:32]
	}
	return key
}

func (l *loader) catalogPath(key string) string {
	return filepath.Join(l.Client.CacheDir(), "catalogs", key)
}

// openCatalog is given an index whose signatures hold. It makes the catalog unless the cache has it.
func (l *loader) openCatalog(index trust.File, delegations trust.Delegations) (trust.Dates, error) {
	if l.catalog != nil {
		_ = l.catalog.Close()
	}
	key := catalogKey(index.Digest, delegations)
	var err error
	if l.catalog, err = openCatalog(l.catalogPath(key), key); err != nil {
		if l.catalog, err = l.makeCatalog(index, key, delegations); err != nil {
			return trust.Dates{}, err
		}
	} else if l.catalog.contents.Edition < catalogEdition {
		// The index is not kept, so while its server is out of reach the older catalog must serve.
		if remade, err := l.makeCatalog(index, key, delegations); err == nil {
			_ = l.catalog.Close()
			l.catalog = remade
		}
	}
	return l.catalog.contents.Dates, nil
}

func (l *loader) makeCatalog(index trust.File, key string, delegations trust.Delegations) (*Catalog, error) {
	text, err := index.Read()
	if err != nil {
		return nil, err
	}
	write := func(to io.Writer) error { return writeCatalog(to, text, key, delegations) }
	path := l.catalogPath(key)
	file, err := atomicfile.Create(path, 0o600)
	if err != nil {
		return catalogInMemory(write, key)
	}
	defer file.Discard()
	err = write(file)
	if _, diskFull := errors.AsType[*fs.PathError](err); err != nil && !diskFull {
		return nil, err
	}
	if err == nil && file.CommitUnsynced() == nil {
		if catalog, err := openCatalog(path, key); err == nil {
			return catalog, nil
		}
	}
	return catalogInMemory(write, key)
}
