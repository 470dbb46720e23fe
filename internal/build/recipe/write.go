package recipe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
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
	if err := yaml.Unmarshal(data, &document); err != nil {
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

// WriteImages replaces spec.package.images in the recipe's file, and keeps its comments.
func (r *Recipe) WriteImages(images []string) error {
	data, err := yamlfile.Read(r.File)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(yamlfile.Text(data), &document); err != nil || len(document.Content) == 0 {
		return fmt.Errorf("%s cannot be edited; set the images by hand", r.File)
	}
	plainMerges(&document)
	node := document.Content[0]
	for _, key := range []string{"spec", "package", "images"} {
		if node.Kind != yaml.MappingNode {
			return fmt.Errorf("%s cannot be edited, since an alias holds its %s; set the images by hand", r.File, key)
		}
		node = member(node, key)
	}
	list, err := nodeOf(append([]string{}, images...))
	if err != nil {
		return err
	}
	node.Kind, node.Tag, node.Value, node.Style, node.Content = list.Kind, list.Tag, "", 0, list.Content
	if data, err = encode(&document); err != nil {
		return err
	}
	info, err := os.Stat(r.File)
	if err != nil {
		return err
	}
	return atomicfile.Write(r.File, data, info.Mode().Perm())
}

// plainMerges keeps the encoder from spelling out the tag of <<.
func plainMerges(node *yaml.Node) {
	if node.Tag == "!!merge" {
		node.Tag = ""
	}
	for _, child := range node.Content {
		plainMerges(child)
	}
}

// member finds a key's value, adding the key if it is missing.
func member(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	value := &yaml.Node{}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}
