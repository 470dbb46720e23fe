package recipe

import (
	"bytes"
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

// Marshal writes the recipe for people to edit, with its fields in the order in which they apply.
func (r *Recipe) Marshal() ([]byte, error) {
	node, err := nodeOf(r)
	if err != nil {
		return nil, err
	}
	return encode(node)
}

func nodeOf[T any](value T) (*yaml.Node, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(yamlfile.EscapeJSON(data), &document); err != nil {
		return nil, err
	}
	restyle(&document)
	return document.Content[0], nil
}

// restyle turns JSON into block YAML. Text that YAML 1.1 would take for something else keeps its quotes.
func restyle(node *yaml.Node) {
	if text, _ := sigsyaml.Marshal(node.Value); node.Kind != yaml.ScalarNode || !bytes.HasPrefix(text, []byte(`"`)) {
		node.Style = 0
	}
	if node.Kind == yaml.SequenceNode && !slices.ContainsFunc(node.Content, func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode || len(n.Value) > 24 }) {
		node.Style = yaml.FlowStyle
	}
	for _, child := range node.Content {
		restyle(child)
	}
}

func encode(node *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(node); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}
