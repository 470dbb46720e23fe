package sandbox

import (
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"reflect"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	contentchart "github.com/kubepkg/kubepkg/internal/install/content/chart"
)

// order is what a parent sends: a chart to render, or else the answer to a lookup.
type order struct {
	Chart           *packedChart
	Capabilities    *chartutil.Capabilities
	Release, Values node
	Limits          Limits
	HasCluster      bool

	Found *node
	Error string
}

// report is what a worker sends: a lookup, or else the end of the rendering.
type report struct {
	Lookup *question

	// Files is nil if Output or Documents is past its limit.
	Files             map[string]string
	Output, Documents int
	Error             string
}

type question struct{ APIVersion, Kind, Namespace, Name string }

// relay decodes messages until the other process has gone.
func relay[T any](from io.Reader, to chan<- T) {
	for decoder := gob.NewDecoder(from); ; {
		var next T
		if decoder.Decode(&next) != nil {
			return
		}
		to <- next
	}
}

func newOrder(job Job) (*order, error) {
	packed, err := packChart(job.Chart)
	if err != nil {
		return nil, fmt.Errorf("read Chart.yaml: %w", err)
	}
	capabilities, _ := job.Top["Capabilities"].(*chartutil.Capabilities)
	p := newPacker()
	return &order{
		Chart: packed, Capabilities: capabilities, Release: p.pack(job.Top["Release"]), Values: p.pack(job.Top["Values"]),
		Limits: job.Limits, HasCluster: job.Lookup != nil,
	}, p.err
}

// packedChart is as much of a chart as the engine reads.
type packedChart struct {
	Metadata         []byte
	Templates, Files []*chart.File
	Subcharts        []*packedChart
}

func packChart(c *chart.Chart) (*packedChart, error) {
	metadata, err := json.Marshal(c.Metadata)
	if err != nil {
		return nil, err
	}
	packed := &packedChart{Metadata: metadata, Templates: c.Templates, Files: c.Files}
	for _, subchart := range c.Dependencies() {
		inner, err := packChart(subchart)
		if err != nil {
			return nil, err
		}
		packed.Subcharts = append(packed.Subcharts, inner)
	}
	return packed, nil
}

func (p *packedChart) unpack() (*chart.Chart, error) {
	c := &chart.Chart{Templates: p.Templates, Files: p.Files}
	for _, packed := range p.Subcharts {
		subchart, err := packed.unpack()
		if err != nil {
			return nil, err
		}
		c.AddDependency(subchart)
	}
	return c, json.Unmarshal(p.Metadata, &c.Metadata)
}

// node is a value with all that a template can tell about it. Plain gob or JSON would lose the types of
// numbers, the difference between null and empty, and that subcharts share the maps below `global`.
type node struct {
	Kind   nodeKind
	Scalar any
	// Nil marks a list or a map that is nil.
	Nil bool
	// Map numbers a map. Only its first node has Keys and Items.
	Map   int
	Keys  []string
	Items []node
}

type nodeKind uint8

const (
	kindScalar nodeKind = iota
	kindList
	kindMap
	// kindValues is a map that has the methods of chartutil.Values.
	kindValues
)

func registerScalars() {
	for _, number := range append(contentchart.NumberSamples(), json.Number("")) {
		gob.Register(number)
	}
}

type packer struct {
	maps map[uintptr]int
	err  error
}

func newPacker() *packer { return &packer{maps: map[uintptr]int{}} }

func (p *packer) pack(value any) node {
	switch value := value.(type) {
	case map[string]any:
		return p.packMap(kindMap, value)
	case chartutil.Values:
		return p.packMap(kindValues, value)
	case []any:
		list := node{Kind: kindList, Nil: value == nil}
		for _, item := range value {
			list.Items = append(list.Items, p.pack(item))
		}
		return list
	}
	switch reflect.ValueOf(value).Kind() {
	case reflect.Invalid, reflect.Bool, reflect.String, reflect.Int, reflect.Int64, reflect.Float64:
		return node{Scalar: value}
	}
	p.err = fmt.Errorf("a value of the type %T cannot be given to a template", value)
	return node{}
}

func (p *packer) packMap(kind nodeKind, table map[string]any) node {
	packed, identity := node{Kind: kind, Nil: table == nil}, reflect.ValueOf(table).Pointer()
	if packed.Map = p.maps[identity]; packed.Map != 0 {
		return packed
	}
	packed.Map = len(p.maps) + 1
	p.maps[identity] = packed.Map
	for key, item := range table {
		packed.Keys, packed.Items = append(packed.Keys, key), append(packed.Items, p.pack(item))
	}
	return packed
}

// unpacker has the maps so far, by their numbers.
type unpacker map[int]map[string]any

func (u unpacker) unpack(n node) any {
	switch n.Kind {
	case kindMap:
		return u.unpackMap(n)
	case kindValues:
		return chartutil.Values(u.unpackMap(n))
	case kindList:
		if n.Nil {
			return []any(nil)
		}
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = u.unpack(item)
		}
		return list
	}
	return n.Scalar
}

func (u unpacker) unpackMap(n node) map[string]any {
	if n.Nil || u[n.Map] != nil {
		return u[n.Map]
	}
	table := make(map[string]any, len(n.Keys))
	u[n.Map] = table
	for i, key := range n.Keys {
		table[key] = u.unpack(n.Items[i])
	}
	return table
}
