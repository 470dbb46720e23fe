package yamlfile

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// nodeCost is roughly the memory that a decoded node takes, apart from its text.
	nodeCost = 32
	// aliasAllowance is what aliases may add to a file, in those terms.
	aliasAllowance = 16 << 20
	maxDepth       = 200
)

// expansion measures what aliases expand to without expanding them.
type expansion struct {
	left     int
	anchored map[*yaml.Node]extent
}

// extent is the size of a node with its aliases expanded. It is zero while the node is being measured.
type extent struct{ cost, depth int }

func newExpansion(fileSize int) *expansion {
	return &expansion{left: aliasAllowance + fileSize*nodeCost, anchored: map[*yaml.Node]extent{}}
}

func (e *expansion) add(d Document) error {
	size, err := e.measure(d, d.root)
	e.left -= size.cost
	return err
}

func (e *expansion) measure(d Document, node *yaml.Node) (extent, error) {
	if node.Kind == yaml.AliasNode {
		if size := e.anchored[node.Alias]; size.cost > 0 {
			return size, nil
		}
		if isNull(node.Alias) {
			return extent{nodeCost, 1}, nil
		}
		return extent{}, d.errorAt(node, "", "the alias *%s is inside its own anchor", node.Value)
	}
	size := extent{nodeCost + len(node.Value), 1}
	for _, child := range node.Content {
		inner, err := e.measure(d, child)
		if err != nil {
			return extent{}, err
		}
		size = extent{size.cost + inner.cost, max(size.depth, inner.depth+1)}
		if size.cost > e.left {
			return extent{}, d.errorAt(child, "use fewer aliases inside anchors", "aliases expand the file by more than %d MiB", aliasAllowance>>20)
		}
		if size.depth > maxDepth {
			return extent{}, d.errorAt(child, "", "nested more than %d levels deep", maxDepth)
		}
	}
	if node.Anchor != "" {
		e.anchored[node] = size
	}
	return size, nil
}

func (d Document) errorAt(node *yaml.Node, remedy, format string, args ...any) error {
	return &Error{Position{d.File, node.Line}, fmt.Sprintf(format, args...), remedy}
}

func follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func isMerge(key *yaml.Node) bool { return key.Kind == yaml.ScalarNode && key.ShortTag() == "!!merge" }

// mergeSources lists the maps that the value of a << key names, the one that wins first.
func mergeSources(value *yaml.Node) []*yaml.Node {
	if value = follow(value); value.Kind == yaml.SequenceNode {
		return value.Content
	}
	return []*yaml.Node{value}
}

type entry struct {
	name       string
	key, value *yaml.Node
}

// entries lists a map with its << keys resolved. nameOf says which keys are the same.
func (d Document) entries(node *yaml.Node, nameOf func(key *yaml.Node) (string, error)) ([]entry, error) {
	var own, merged []entry
	seen := map[string]*yaml.Node{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if isMerge(key) {
			sources, err := d.mapsToMerge(key, value)
			if err != nil {
				return nil, err
			}
			for _, source := range sources {
				inherited, err := d.entries(source, nameOf)
				if err != nil {
					return nil, err
				}
				merged = append(merged, inherited...)
			}
			continue
		}
		name, err := d.nameOf(key, nameOf)
		if err != nil {
			return nil, err
		}
		if first, taken := seen[name]; taken {
			return nil, d.duplicate(name, first, key)
		}
		seen[name] = key
		own = append(own, entry{name, key, value})
	}
	for _, e := range merged {
		if seen[e.name] == nil {
			seen[e.name] = e.key
			own = append(own, e)
		}
	}
	return own, nil
}

// mapsToMerge is mergeSources with the aliases followed. It refuses anything but maps.
func (d Document) mapsToMerge(key, value *yaml.Node) ([]*yaml.Node, error) {
	var sources []*yaml.Node
	for _, source := range mergeSources(value) {
		if follow(source).Kind != yaml.MappingNode {
			return nil, d.errorAt(key, "", "<< needs a map or a list of maps")
		}
		sources = append(sources, follow(source))
	}
	return sources, nil
}

func (d Document) nameOf(key *yaml.Node, read func(key *yaml.Node) (string, error)) (string, error) {
	if follow(key).Kind != yaml.ScalarNode {
		return "", d.errorAt(key, "quote text that starts with { or [", "a key must be text")
	}
	return read(follow(key))
}

func (d Document) duplicate(name string, first, second *yaml.Node) error {
	a, b := follow(first).Value, follow(second).Value
	if a != b {
		return d.errorAt(second, "put both keys in quotes", "the keys %q (line %d) and %q are both read as %s", a, first.Line, b, name)
	}
	remedy := "remove one of them, or join their contents"
	if a == "apiVersion" || a == "kind" {
		remedy = "put a line of --- between two objects"
	}
	return d.errorAt(second, remedy, "the key %q is already on line %d", a, first.Line)
}

// lookup finds a key without judging the rest of the map.
func lookup(node *yaml.Node, name string) (key, value *yaml.Node) {
	if node = follow(node); node.Kind != yaml.MappingNode {
		return nil, nil
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if follow(node.Content[i]).Value == name {
			return node.Content[i], follow(node.Content[i+1])
		}
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if !isMerge(node.Content[i]) {
			continue
		}
		for _, source := range mergeSources(node.Content[i+1]) {
			if key, value := lookup(source, name); key != nil {
				return key, value
			}
		}
	}
	return nil, nil
}

// Field returns the text of the scalar at a path of keys, or "".
func (d Document) Field(path ...string) string {
	if node := d.find(path); node != nil {
		return node.Value
	}
	return ""
}

// Has reports whether a path of keys leads to a value.
func (d Document) Has(path ...string) bool { return d.find(path) != nil }

func (d Document) find(path []string) *yaml.Node {
	node := d.root
	for _, name := range path {
		if _, node = lookup(node, name); node == nil {
			return nil
		}
	}
	if isNull(node) {
		return nil
	}
	return node
}

// Items returns the elements of the list under a top-level key, each as a document.
func (d Document) Items(name string) []Document {
	_, list := lookup(d.root, name)
	return d.elementsOf(list)
}

// IsMap reports whether the document is a map, as every object is.
func (d Document) IsMap() bool { return d.root.Kind == yaml.MappingNode }

// Elements returns the elements of a document that is a list, and nil for any other.
func (d Document) Elements() []Document { return d.elementsOf(d.root) }

func (d Document) elementsOf(list *yaml.Node) []Document {
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil
	}
	items := make([]Document, len(list.Content))
	for i, item := range list.Content {
		items[i] = Document{Position{d.File, item.Line}, follow(item)}
	}
	return items
}

// Locate returns the position of as much of a path as exists. In a list, a step is
// the name of an element or else its index.
func (d Document) Locate(path ...string) Position {
	at, node := d.Position, d.root
	for _, step := range path {
		key, value := lookup(node, step)
		if node.Kind == yaml.SequenceNode {
			key = element(node, step)
			value = key
		}
		if key == nil {
			break
		}
		at.Line, node = key.Line, follow(value)
	}
	return at
}

func element(list *yaml.Node, step string) *yaml.Node {
	for i, item := range list.Content {
		if _, name := lookup(item, "name"); name != nil && name.Value == step || name == nil && fmt.Sprint(i) == step {
			return item
		}
	}
	return nil
}
