package bigyaml

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// foldColumn is where the library starts to wrap text at spaces.
const foldColumn = 80

// AppendItem appends value as one item of a sequence that lies under depth keys (at least one),
// exactly as yaml.Marshal would write it there.
func AppendItem(out []byte, value any, depth int) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	w := blockWriter{out: out}
	if w.item(encoded, 2*(depth-1), false) {
		return w.out, nil
	}
	nested, err := yaml.JSONToYAML([]byte(strings.Repeat(`{"k":`, depth) + "[" + string(encoded) + "]" + strings.Repeat("}", depth)))
	if err != nil {
		return nil, err
	}
	return append(out, bytes.SplitN(nested, newline, depth+1)[depth]...), nil
}

// blockWriter turns JSON into block YAML, and declines what it is not sure of.
type blockWriter struct{ out []byte }

// startLine indents, unless the line so far is a dash that ends at that column.
func (w *blockWriter) startLine(indent int, afterDash bool) {
	if afterDash {
		w.out = append(w.out, ' ')
		return
	}
	for range indent {
		w.out = append(w.out, ' ')
	}
}

func isCollection(value []byte) bool { return len(value) > 2 && (value[0] == '{' || value[0] == '[') }

func (w *blockWriter) item(value []byte, indent int, afterDash bool) bool {
	w.startLine(indent, afterDash)
	w.out = append(w.out, '-')
	if !isCollection(value) {
		return w.scalar(value, indent+2)
	}
	return w.collection(value, indent+2, true)
}

func (w *blockWriter) collection(value []byte, indent int, afterDash bool) bool {
	if indent > 2*maxDepth {
		return false
	}
	if value[0] == '{' {
		return w.mapping(value, indent, afterDash)
	}
	items, _ := jsonItems(value)
	for i, item := range items {
		if !w.item(item.text, indent, afterDash && i == 0) {
			return false
		}
	}
	return true
}

func (w *blockWriter) mapping(value []byte, indent int, afterDash bool) bool {
	members, _ := jsonMembers(value)
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Key, b.Key) })
	for i, member := range members {
		if !isWord(member.Key) || i > 0 && member.Key == members[i-1].Key {
			return false
		}
		w.startLine(indent, afterDash && i == 0)
		w.out = append(append(w.out, member.Key...), ':')
		if !w.memberValue(member.Value.text, indent, indent+len(member.Key)+2) {
			return false
		}
	}
	return true
}

func (w *blockWriter) memberValue(value []byte, indent, column int) bool {
	if !isCollection(value) {
		return w.scalar(value, column)
	}
	w.out = append(w.out, '\n')
	if value[0] == '{' {
		indent += 2
	}
	return w.collection(value, indent, false)
}

// isWord accepts the keys that need no quotes and that the library sorts bytewise.
func isWord(key string) bool {
	for i := range len(key) {
		if !isLetter(key[i]) {
			return false
		}
	}
	return len(key) <= maxKey && meaningOf([]byte(key)) == meansText
}

// scalar writes a value that starts at column, and ends the line.
func (w *blockWriter) scalar(value []byte, column int) bool {
	w.out = append(w.out, ' ')
	switch c := value[0]; {
	case c == '"':
		if !w.text(unquoteJSON(value), column) {
			return false
		}
	case (c == '-' || isDigit(c)) && !isInteger(value):
		return false
	default:
		w.out = append(w.out, value...)
	}
	w.out = append(w.out, '\n')
	return true
}

func (w *blockWriter) text(text []byte, column int) bool {
	for _, c := range text {
		if c < ' ' || c > '~' {
			return false
		}
	}
	if space := bytes.LastIndexByte(text, ' '); space >= 0 && column+space >= foldColumn {
		return false
	}
	switch means := meaningOf(text); {
	case means == meansUnknown:
		return false
	case means != meansText:
		w.out = append(append(append(w.out, '"'), text...), '"')
	case canBePlain(text):
		w.out = append(w.out, text...)
	case bytes.IndexByte(text, '\'') < 0:
		w.out = append(append(append(w.out, '\''), text...), '\'')
	default:
		return false
	}
	return true
}
