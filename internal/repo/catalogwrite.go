package repo

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// catalogWriter takes packages in any order, from any goroutine.
type catalogWriter struct {
	delegations trust.Delegations

	mu       sync.Mutex
	out      *bufio.Writer
	sum      hash.Hash32
	size     int64
	listings map[string]listing
	provides map[string][]string // by package
}

func newCatalogWriter(to io.Writer, delegations trust.Delegations) *catalogWriter {
	return &catalogWriter{
		delegations: delegations, out: bufio.NewWriterSize(to, 256<<10), sum: crc32.New(checksumTable),
		listings: map[string]listing{}, provides: map[string][]string{},
	}
}

func (w *catalogWriter) write(data []byte) error {
	w.sum.Write(data)
	w.size += int64(len(data))
	_, err := w.out.Write(data)
	return err
}

// add lists the package even if all its versions are skipped: its name must go on shadowing lower repositories.
func (w *catalogWriter) add(pkg *readPackage) error {
	summary := Summary{Name: pkg.name, Description: pkg.description, Home: pkg.home, Bulletin: pkg.bulletin}
	for _, entry := range pkg.unknown {
		summary.Skipped = append(summary.Skipped, fmt.Sprintf("%s %s is left out: it has fields that only a newer kubepkg knows", pkg.name, Label(entry.Version, entry.Build)))
	}
	versions := pkg.versions[:0]
	for _, v := range pkg.versions {
		if v, err := w.asSigned(pkg.name, v); err != nil {
			summary.Skipped = append(summary.Skipped, "a version is left out: "+err.Error())
		} else {
			versions = append(versions, v)
		}
	}
	if err := api.ValidateName(pkg.name); err != nil {
		versions, summary.Skipped = nil, []string{"a package is left out: " + err.Error()}
	}
	if len(versions) > 0 {
		isRelease := func(v readVersion) bool { return v.order != nil && v.order.Prerelease() == "" && v.Withdrawn == "" }
		newest := versions[max(0, slices.IndexFunc(versions, isRelease))].candidate
		summary.Version, summary.Build, summary.Provides = newest.Version, newest.Build, newest.Provides
	}
	block, specsAt, provides := encodeVersions(versions)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.listings[pkg.name] = listing{Summary: summary, Blocks: [3]int64{w.size, w.size + int64(specsAt), w.size + int64(len(block))}}
	w.provides[pkg.name] = provides
	return w.write(block)
}

// asSigned returns a version as its delegates signed it. If they signed it without skipPlatformValues,
// as a kubepkg that lacks the field does, it is offered without.
func (w *catalogWriter) asSigned(name string, v readVersion) (readVersion, error) {
	err := w.delegations.Check(v.Signed(name), v.Signatures)
	if err != nil && v.SkipPlatformValues {
		v.SkipPlatformValues, v.annotations = false, nil
		if w.delegations.Check(v.Signed(name), v.Signatures) == nil {
			return v, nil
		}
	}
	return v, err
}

func encodeVersions(versions []readVersion) (block encoder, specsAt int, provides []string) {
	size := 0
	for i := range versions {
		size += 2 * len(versions[i].Spec)
	}
	block = make(encoder, 0, size)
	block.number(len(versions))
	for i := range versions {
		block.candidate(&versions[i].candidate)
		provides = append(provides, versions[i].candidate.Provides...)
	}
	for i := range versions {
		if versions[i].Marks != (resolve.Marks{}) {
			block.marks(i, versions[i].Marks)
		}
	}
	specsAt = len(block)
	for i := range versions {
		block.text(versions[i].Digest)
		block.number(len(versions[i].Spec))
		block = append(block, versions[i].Spec...)
		block.number(2 * len(versions[i].annotations))
		for key, value := range versions[i].annotations {
			block.text(key)
			block.text(value)
		}
	}
	slices.Sort(provides)
	return block, specsAt, slices.Clone(slices.Compact(provides))
}

func (w *catalogWriter) finish(key string, dates trust.Dates) error {
	table := contents{Version: catalogVersion, Edition: catalogEdition, Key: key, Dates: dates, Providers: map[string][]string{}}
	for _, name := range slices.Sorted(maps.Keys(w.listings)) {
		table.Packages = append(table.Packages, w.listings[name])
		for _, capability := range w.provides[name] {
			table.Providers[capability] = append(table.Providers[capability], name)
		}
	}
	data, err := json.Marshal(table)
	if err != nil {
		return err
	}
	if err := w.write(binary.BigEndian.AppendUint32(data, uint32(len(data)))); err != nil {
		return err
	}
	if err := w.write(w.sum.Sum(nil)); err != nil {
		return err
	}
	return w.out.Flush()
}

func writeCatalog(to io.Writer, index []byte, key string, delegations trust.Delegations) error {
	w := newCatalogWriter(to, delegations)
	dates, err := walkIndex(index, w.add)
	if err != nil {
		return err
	}
	return w.finish(key, dates)
}

func catalogInMemory(write func(io.Writer) error, key string) (*Catalog, error) {
	var buffer bytes.Buffer
	if err := write(&buffer); err != nil {
		return nil, err
	}
	return readCatalog(bytes.NewReader(buffer.Bytes()), int64(buffer.Len()), key)
}
