package bigyaml

import (
	"bytes"

	"sigs.k8s.io/yaml"
)

var newline = []byte("\n")

// cutLine returns the line at text[at:] without its break, and where the next one starts.
func cutLine(text []byte, at int) (line []byte, next int) {
	length := bytes.IndexByte(text[at:], '\n')
	if length < 0 {
		return text[at:], len(text)
	}
	return text[at : at+length], at + length + 1
}

func indentOf(line []byte) int {
	indent := 0
	for indent < len(line) && line[indent] == ' ' {
		indent++
	}
	return indent
}

func startsItem(content []byte) bool {
	return len(content) > 0 && content[0] == '-' && (len(content) == 1 || content[1] == ' ')
}

// isFiller reports whether the rest of a line is nothing, or a comment that hides no line break.
func isFiller(rest []byte) bool {
	rest = rest[indentOf(rest):]
	return len(rest) == 0 || rest[0] == '#' && isOrdinary(rest)
}

// afterDocumentStart skips the "---" that may open a document.
func afterDocumentStart(text []byte) []byte {
	for at := 0; at < len(text); {
		line, next := cutLine(text, at)
		if bytes.Equal(line, []byte("---")) {
			return text[next:]
		}
		if !isFiller(line) {
			break
		}
		at = next
	}
	return text
}

// cutBlocks cuts a block collection before each line that is indented like its first.
// In a mapping, an item at that depth belongs to the key above it.
func cutBlocks(body []byte, mapping bool) (blocks [][]byte, ok bool) {
	depth, start := -1, 0
	for next := 0; next < len(body); {
		var line []byte
		at := next
		line, next = cutLine(body, at)
		if depth >= 0 && len(line) > depth && indentOf(line[:depth+1]) > depth || isFiller(line) {
			continue
		}
		indent := indentOf(line)
		item := startsItem(line[indent:])
		switch {
		case depth < 0 && item != mapping:
			depth, start = indent, at
		case indent != depth, !mapping && !item:
			return nil, false
		case item != mapping:
			blocks = append(blocks, body[start:at])
			start = at
		}
	}
	return append(blocks, body[start:]), depth >= 0
}

func (p Piece) splitMapping() ([]Member, bool) {
	blocks, ok := cutBlocks(p.body, true)
	if !ok {
		return nil, false
	}
	members := make([]Member, len(blocks))
	for i, block := range blocks {
		line, next := cutLine(block, 0)
		key, rest, ok := cutKey(line[indentOf(line):])
		if !ok {
			key, ok = loneKey(line)
			rest = nil
		}
		if !ok {
			return nil, false
		}
		members[i] = Member{string(key), Piece{doc: p.doc, form: formMember, text: block}}
		if isFiller(rest) {
			members[i].Value.body = block[next:]
		}
	}
	return members, true
}

// loneKey asks the library about a line such as "2fa:", so that one odd name does not make a tree of its whole mapping.
func loneKey(line []byte) ([]byte, bool) {
	if !bytes.HasSuffix(line, []byte(":")) || bytes.ContainsAny(line, "#&*?[{") {
		return nil, false
	}
	value, err := yaml.YAMLToJSON(line)
	if err != nil {
		return nil, false
	}
	members, _ := jsonMembers(value)
	if len(members) != 1 || string(members[0].Value.text) != "null" {
		return nil, false
	}
	return []byte(members[0].Key), true
}

func (p Piece) splitSequence() ([]Piece, bool) {
	blocks, ok := cutBlocks(p.body, false)
	if !ok {
		return nil, false
	}
	items := make([]Piece, len(blocks))
	for i, block := range blocks {
		items[i] = Piece{doc: p.doc, form: formItem, text: block}
	}
	return items, true
}
