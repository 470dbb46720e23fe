package recipe

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// Edit changes the recipe in a file. What does not change keeps its comments, its order and its style.
func Edit(file string, change func(*Recipe)) error {
	data, err := yamlfile.Read(file)
	if err != nil {
		return err
	}
	r, err := Parse(file, data, func(string) {})
	if err != nil {
		return err
	}
	before, errBefore := nodeOf(r)
	change(r)
	after, errAfter := nodeOf(r)
	var document yaml.Node
	if err := errors.Join(errBefore, errAfter, yaml.Unmarshal(yamlfile.Text(data), &document)); err != nil {
		return fmt.Errorf("%s cannot be edited: %w", file, err)
	}
	plainMerges(&document)
	update(document.Content[0], before, after)
	hasCRLF := bytes.Contains(data, []byte("\r\n"))
	if data, err = encode(&document); err != nil {
		return err
	}
	if hasCRLF {
		data = bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))
	}
	// An anchor carries an edit to other places, and a merge key brings back what was removed.
	if written, err := Parse(file, data, func(string) {}); err != nil || !api.EqualJSON(written, r) {
		return hint.With(fmt.Errorf("%s cannot be edited, since an alias shares what has to change", file), "write the aliases out, or edit it by hand")
	}
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	return atomicfile.Write(file, data, info.Mode().Perm())
}

// update makes a file's node, which reads as before, read as after.
func update(node, before, after *yaml.Node) {
	alike := node.Kind == after.Kind && before.Kind == after.Kind
	switch {
	case same(before, after), node.Kind == yaml.AliasNode && same(node.Alias, after):
	case alike && node.Kind == yaml.MappingNode:
		updateMapping(node, before, after)
	case alike && node.Kind == yaml.SequenceNode && len(node.Content) == len(before.Content):
		updateSequence(node, before, after)
	case alike && after.Style == 0:
		node.Tag, node.Value = after.Tag, after.Value
	default:
		node.Kind, node.Tag, node.Value, node.Style, node.Content, node.Alias = after.Kind, after.Tag, after.Value, after.Style, after.Content, nil
	}
}

func updateMapping(node, before, after *yaml.Node) {
	for pair := range slices.Chunk(before.Content, 2) {
		if at := indexOfKey(node, pair[0].Value); at >= 0 && indexOfKey(after, pair[0].Value) < 0 {
			node.Content = slices.Delete(node.Content, at, at+2)
		}
	}
	for pair := range slices.Chunk(after.Content, 2) {
		was := &yaml.Node{}
		if at := indexOfKey(before, pair[0].Value); at >= 0 {
			was = before.Content[at+1]
		}
		if at := indexOfKey(node, pair[0].Value); at >= 0 {
			update(node.Content[at+1], was, pair[1])
		} else if !same(was, pair[1]) {
			node.Content = append(node.Content, pair...)
		}
	}
}

// updateSequence keeps the items that stay. A changed one takes over the comments of the one that had its place.
func updateSequence(node, before, after *yaml.Node) {
	var items []*yaml.Node
	for i, item := range after.Content {
		stays := func(old *yaml.Node) bool {
			return slices.ContainsFunc(after.Content, func(n *yaml.Node) bool { return same(old, n) })
		}
		switch at := slices.IndexFunc(before.Content, func(old *yaml.Node) bool { return same(old, item) }); {
		case at >= 0:
			item = node.Content[at]
		case i < len(before.Content) && !stays(before.Content[i]):
			update(node.Content[i], before.Content[i], item)
			item = node.Content[i]
		}
		items = append(items, item)
	}
	if node.Content = items; after.Style == 0 {
		node.Style = 0
	}
}

func indexOfKey(mapping *yaml.Node, key string) int {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func same(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, same)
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
