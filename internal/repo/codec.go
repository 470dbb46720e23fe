package repo

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

// The solver reaches tens of thousands of candidates in a large repository, so a catalog holds them
// as counts and strings that decode without reflection and share one allocation.

type encoder []byte

func (e *encoder) number(n int) { *e = binary.AppendUvarint(*e, uint64(uint32(n))) }

func (e *encoder) text(s string) {
	e.number(len(s))
	*e = append(*e, s...)
}

func (e *encoder) texts(list []string) {
	e.number(len(list))
	for _, s := range list {
		e.text(s)
	}
}

func (e *encoder) candidate(c *resolve.Candidate) {
	e.text(c.Version)
	e.number(int(c.Build))
	e.text(c.Digest)
	e.texts(c.Provides)
	e.texts(c.Conflicts)
	e.texts(c.CRDs)
	e.number(len(c.Variants))
	for _, variant := range c.Variants {
		e.text(variant.Name)
		e.number(len(variant.Requires))
		for _, r := range variant.Requires {
			e.requirement(r)
		}
	}
}

// marks follow the list of candidates, where a reader of an older edition does not look.
func (e *encoder) marks(of int, m resolve.Marks) {
	e.number(of)
	e.text(m.Notes)
	e.text(m.Withdrawn)
	e.text(m.UpgradeFrom)
}

func (e *encoder) requirement(r resolve.Requirement) {
	e.text(r.Package)
	e.text(r.Capability)
	e.text(r.Version)
	e.text(r.Variant)
	if r.Optional {
		e.number(1)
	} else {
		e.number(0)
	}
	e.number(len(r.Values))
	if len(r.Values) == 0 {
		return
	}
	for _, component := range slices.Sorted(maps.Keys(r.Values)) {
		e.text(component)
		e.text(string(r.Values[component]))
	}
}

// decoder reads what encoder wrote. On damaged input it sets failed and gives zero values.
type decoder struct {
	rest   string
	failed bool
}

func (d *decoder) number() int {
	n := uint32(0)
	for i := 0; i < len(d.rest) && i < binary.MaxVarintLen32; i++ {
		b := d.rest[i]
		if n |= uint32(b&0x7F) << (7 * i); b < 0x80 {
			d.rest = d.rest[i+1:]
			return int(int32(n))
		}
	}
	d.rest, d.failed = "", true
	return 0
}

// count reads a number of things that each take at least a byte.
func (d *decoder) count() int {
	n := d.number()
	if n < 0 || n > len(d.rest) {
		d.rest, d.failed = "", true
		return 0
	}
	return n
}

func (d *decoder) text() string {
	n := d.count()
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

func decodeList[T any](d *decoder, item func() T) []T {
	n := d.count()
	if n == 0 {
		return nil
	}
	list := make([]T, n)
	for i := range list {
		list[i] = item()
	}
	return list
}

func (d *decoder) candidates() []resolve.Candidate {
	candidates := decodeList(d, d.candidate)
	for d.rest != "" {
		of, marks := d.number(), resolve.Marks{Notes: d.text(), Withdrawn: d.text(), UpgradeFrom: d.text()}
		if d.failed = d.failed || of < 0 || of >= len(candidates); d.failed {
			return nil
		}
		candidates[of].Marks = marks
	}
	return candidates
}

func (d *decoder) candidate() resolve.Candidate {
	return resolve.Candidate{
		Version: d.text(), Build: int32(d.number()), Digest: d.text(),
		Provides: decodeList(d, d.text), Conflicts: decodeList(d, d.text), CRDs: decodeList(d, d.text),
		Variants: decodeList(d, func() resolve.Variant {
			return resolve.Variant{Name: d.text(), Requires: decodeList(d, d.requirement)}
		}),
	}
}

func (d *decoder) requirement() resolve.Requirement {
	r := resolve.Requirement{Package: d.text(), Capability: d.text(), Version: d.text(), Variant: d.text(), Optional: d.number() == 1}
	for range d.count() {
		if r.Values == nil {
			r.Values = map[string]json.RawMessage{}
		}
		component := d.text()
		r.Values[component] = json.RawMessage(d.text())
	}
	return r
}
