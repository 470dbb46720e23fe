package repo

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// A catalog file holds, for each package, a block of candidates and a block of specs; then the
// table of contents as JSON, the table's length, and a checksum of all before it.
const (
	catalogVersion = 1
	trailerSize    = 8
	// catalogEdition rises when a catalog of the same layout takes more from its index.
	catalogEdition = 2
)

var (
	checksumTable = crc32.MakeTable(crc32.Castagnoli)
	errDamaged    = hint.With(errors.New("the cached catalog is damaged"), "run the command again; if this stays, delete the cache directory")
)

// Catalog is one repository's packages. It decodes only what it is asked for, and is safe for concurrent use.
type Catalog struct {
	data     io.ReaderAt
	contents contents
	// only is nil unless the catalog is restricted.
	only map[string][]string
	// withheld has the packages that the restriction took out. They still shadow lower repositories.
	withheld map[string]*listing
}

type contents struct {
	Version int `json:"version"`
	Edition int `json:"edition,omitempty"`
	// Key is what the catalog was made from.
	Key       string              `json:"key"`
	Dates     trust.Dates         `json:"dates"`
	Packages  []listing           `json:"packages"` // by name
	Providers map[string][]string `json:"providers"`
}

// Summary is what a search shows of a package.
type Summary struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Home        string `json:"home,omitempty"`
	// Version and Build are the newest release's or, if there is none, the newest prerelease's.
	Version  string   `json:"version,omitempty"`
	Build    int32    `json:"build,omitempty"`
	Provides []string `json:"provides,omitempty"`
	notice.Bulletin
	// Skipped says which versions are left out, and why.
	Skipped []string `json:"skipped,omitempty"`
}

type listing struct {
	Summary
	// Blocks are where the candidates start, where the specs start, and where those end.
	Blocks [3]int64 `json:"blocks"`
}

// openCatalog fails for a file that is damaged, of another version or made from something else.
func openCatalog(path, key string) (*Catalog, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		var catalog *Catalog
		if catalog, err = readCatalog(file, info.Size(), key); err == nil {
			return catalog, nil
		}
	}
	return nil, errors.Join(err, file.Close())
}

func readCatalog(data io.ReaderAt, size int64, key string) (*Catalog, error) {
	var trailer [trailerSize]byte
	if _, err := data.ReadAt(trailer[:], size-trailerSize); err != nil {
		return nil, errDamaged
	}
	sum := crc32.New(checksumTable)
	_, err := io.CopyBuffer(sum, io.NewSectionReader(data, 0, size-4), make([]byte, 256<<10))
	length := int64(binary.BigEndian.Uint32(trailer[:4]))
	if err != nil || sum.Sum32() != binary.BigEndian.Uint32(trailer[4:]) || length > size-trailerSize {
		return nil, errDamaged
	}
	c := &Catalog{data: data}
	table, err := c.block(size-trailerSize-length, size-trailerSize)
	if err != nil || json.Unmarshal(table, &c.contents) != nil || c.contents.Version != catalogVersion || c.contents.Key != key {
		return nil, errDamaged
	}
	return c, nil
}

// Close releases the catalog's file.
func (c *Catalog) Close() error {
	if file, ok := c.data.(io.Closer); ok {
		return file.Close()
	}
	return nil
}

func (c *Catalog) block(start, end int64) ([]byte, error) {
	if end < start {
		return nil, errDamaged
	}
	block := make([]byte, end-start)
	if n, err := c.data.ReadAt(block, start); n < len(block) {
		return nil, fmt.Errorf("read the cached catalog: %w", err)
	}
	return block, nil
}

func (c *Catalog) find(name string) *listing {
	i, found := slices.BinarySearchFunc(c.contents.Packages, name, func(l listing, name string) int { return strings.Compare(l.Name, name) })
	if !found {
		return nil
	}
	return &c.contents.Packages[i]
}

// Len is the number of packages.
func (c *Catalog) Len() int { return len(c.contents.Packages) }

// Summary describes one package, if the catalog has it.
func (c *Catalog) Summary(name string) (Summary, bool) {
	if l := c.find(name); l != nil {
		return l.Summary, true
	}
	return Summary{}, false
}

// Summaries describes every package, by name.
func (c *Catalog) Summaries() []Summary {
	summaries := make([]Summary, c.Len())
	for i := range summaries {
		summaries[i] = c.contents.Packages[i].Summary
	}
	return summaries
}

// Providers names the packages with any version that provides the capability.
func (c *Catalog) Providers(capability string) []string { return c.contents.Providers[capability] }

// Candidates lists a package's versions, newest first, as coming from the named repository.
func (c *Catalog) Candidates(name, repository string) ([]resolve.Candidate, error) {
	candidates, err := c.listed(c.find(name), repository)
	if c.only != nil {
		candidates = slices.DeleteFunc(candidates, func(v resolve.Candidate) bool { return !slices.Contains(c.only[name], v.Digest) })
	}
	return candidates, err
}

// Publication has the versions that a restriction has taken out, too. It has none for an unknown name.
func (c *Catalog) Publication(name string) (notice.Publication, error) {
	l := cmp.Or(c.find(name), c.withheld[name])
	versions, err := c.listed(l, "")
	return notice.Publication{Bulletin: cmp.Or(l, &listing{}).Bulletin, Versions: versions}, err
}

func (c *Catalog) listed(l *listing, repository string) ([]resolve.Candidate, error) {
	if l == nil {
		return nil, nil
	}
	block, err := c.block(l.Blocks[0], l.Blocks[1])
	if err != nil {
		return nil, err
	}
	d := &decoder{rest: string(block)}
	candidates := d.candidates()
	if d.failed {
		return nil, errDamaged
	}
	for i := range candidates {
		candidates[i].Name, candidates[i].Repository = l.Name, repository
	}
	return candidates, nil
}

// ErrNoSuchVersion is the error of a version that a catalog does not have.
var ErrNoSuchVersion = errors.New("the repository does not offer this version")

// Source returns the PackageSource with a spec digest, with the annotations that its publisher gave it.
func (c *Catalog) Source(name, digest string) (*api.PackageSource, error) {
	l := c.find(name)
	if l == nil {
		return nil, ErrNoSuchVersion
	}
	block, err := c.block(l.Blocks[1], l.Blocks[2])
	if err != nil {
		return nil, err
	}
	for d := (&decoder{rest: string(block)}); d.rest != ""; {
		listed, spec, annotations := d.text(), []byte(d.text()), decodeList(d, d.text)
		if listed != digest {
			continue
		}
		source := &api.PackageSource{}
		if d.failed || api.Digest(spec) != digest || json.NewDecoder(bytes.NewReader(spec)).Decode(&source.Spec) != nil {
			return nil, errDamaged
		}
		source.Name, source.Annotations = name, map[string]string{}
		for i := 0; i+1 < len(annotations); i += 2 {
			source.Annotations[annotations[i]] = annotations[i+1]
		}
		return source, nil
	}
	return nil, ErrNoSuchVersion
}
