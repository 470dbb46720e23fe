package bigyaml

import (
	"bytes"
	"slices"
)

// maxDepth is how deeply the direct conversions nest before leaving a value to the library.
const maxDepth = 64

// blockToJSON appends what yaml.YAMLToJSON returns for a block collection, byte for byte.
// It declines whatever it is not sure of, and so everything that is invalid.
func blockToJSON(out, text []byte) ([]byte, bool) {
	if !isOrdinary(text) {
		return nil, false
	}
	r := blockReader{text: text, out: out}
	r.advance()
	ok := r.indent >= 0 && r.collection(0) && r.indent < 0
	return r.out, ok
}

// blockReader holds one line, of which content is not yet consumed.
type blockReader struct {
	text    []byte
	next    int
	content []byte
	indent  int // content's column, or -1 at the end
	out     []byte
}

func (r *blockReader) advance() {
	if r.next == len(r.text) {
		r.content, r.indent = nil, -1
		return
	}
	var line []byte
	line, r.next = cutLine(r.text, r.next)
	r.indent = indentOf(line)
	r.content = line[r.indent:]
}

func (r *blockReader) collection(depth int) bool {
	if depth > maxDepth {
		return false
	}
	if startsItem(r.content) {
		return r.sequence(depth)
	}
	return r.mapping(depth)
}

func (r *blockReader) sequence(depth int) bool {
	indent := r.indent
	for opener := byte('['); r.indent == indent && startsItem(r.content); opener = ',' {
		r.out = append(r.out, opener)
		skip := 1 + indentOf(r.content[1:])
		r.content, r.indent = r.content[skip:], indent+skip
		if _, _, isMapping := cutKey(r.content); isMapping || startsItem(r.content) {
			if !r.collection(depth + 1) {
				return false
			}
		} else if !r.scalar(r.content, indent) {
			return false
		}
	}
	r.out = append(r.out, ']')
	return r.indent <= indent
}

// span is where one member of a mapping lies in the output.
type span struct {
	key        []byte
	start, end int
}

func (r *blockReader) mapping(depth int) bool {
	indent := r.indent
	members := make([]span, 0, 8)
	for opener := byte('{'); r.indent == indent; opener = ',' {
		key, rest, ok := cutKey(r.content)
		if !ok {
			return false
		}
		r.out = append(r.out, opener)
		start := len(r.out)
		r.out = append(appendJSONString(r.out, key), ':')
		if !r.memberValue(rest[indentOf(rest):], indent, depth) {
			return false
		}
		members = append(members, span{key, start, len(r.out)})
	}
	r.out = append(r.out, '}')
	return r.indent < indent && r.sortMembers(members)
}

func (r *blockReader) memberValue(inline []byte, indent, depth int) bool {
	if len(inline) > 0 {
		return r.scalar(inline, indent)
	}
	r.advance()
	return (r.indent > indent || r.indent == indent && startsItem(r.content)) && r.collection(depth+1)
}

// sortMembers puts the mapping just written into JSON's order, and declines a repeated key.
func (r *blockReader) sortMembers(members []span) bool {
	byKey := func(a, b span) int { return bytes.Compare(a.key, b.key) }
	if !slices.IsSortedFunc(members, byKey) {
		start := members[0].start
		slices.SortFunc(members, byKey)
		sorted := make([]byte, 0, len(r.out)-start)
		for _, member := range members {
			sorted = append(append(sorted, r.out[member.start:member.end]...), ',')
		}
		copy(r.out[start:len(r.out)-1], sorted)
	}
	for i := 1; i < len(members); i++ {
		if byKey(members[i-1], members[i]) == 0 {
			return false
		}
	}
	return true
}

// scalar converts the value that starts with first, in a collection at column parent.
func (r *blockReader) scalar(first []byte, parent int) bool {
	r.advance()
	switch string(first) {
	case "":
		return false
	case "{}", "[]":
		r.out = append(r.out, first...)
		return true
	case "|", "|-":
		return r.literal(parent, len(first) == 1)
	}
	text, ok := r.unfold(first, parent)
	if !ok {
		return false
	}
	if inner, quoted := unquoteSimple(text); quoted {
		r.out = appendJSONString(r.out, inner)
		return true
	}
	if !canBePlain(text) {
		return false
	}
	switch meaningOf(text) {
	case meansText:
		r.out = appendJSONString(r.out, text)
	case meansInteger:
		r.out = append(r.out, text...)
	case meansTrue:
		r.out = append(r.out, "true"...)
	case meansFalse:
		r.out = append(r.out, "false"...)
	case meansNull:
		r.out = append(r.out, "null"...)
	case meansUnknown:
		return false
	}
	return true
}

// unfold joins the lines of a scalar that was wrapped.
func (r *blockReader) unfold(first []byte, parent int) ([]byte, bool) {
	text := slices.Clip(first)
	for ; r.indent > parent; r.advance() {
		if len(r.content) == 0 || text[len(text)-1] == ' ' {
			return nil, false
		}
		text = append(append(text, ' '), r.content...)
	}
	return text, true
}

// literal converts a block scalar that has no blank line.
func (r *blockReader) literal(parent int, keepLastBreak bool) bool {
	indent := r.indent
	if indent <= parent {
		return false
	}
	var text []byte
	for ; r.indent >= indent; r.advance() {
		if len(r.content) == 0 || r.text[r.next-1] != '\n' {
			return false
		}
		text = append(text, r.text[r.next-1-len(r.content)-(r.indent-indent):r.next]...)
	}
	if !keepLastBreak {
		text = text[:len(text)-1]
	}
	r.out = appendJSONString(r.out, text)
	return true
}
