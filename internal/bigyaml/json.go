package bigyaml

import (
	"bytes"
	"encoding/json"
)

// The functions here cut valid JSON without copying it, which encoding/json cannot do.

func jsonMembers(value []byte) ([]Member, bool) {
	if value[0] != '{' {
		return nil, value[0] == 'n'
	}
	var members []Member
	for rest := skipPunctuation(value[1:]); rest[0] != '}'; {
		var key, member []byte
		key, rest = cutJSON(rest)
		member, rest = cutJSON(rest)
		members = append(members, Member{string(unquoteJSON(key)), Piece{form: formJSON, text: member}})
	}
	return members, true
}

func jsonItems(value []byte) ([]Piece, bool) {
	if value[0] != '[' {
		return nil, value[0] == 'n'
	}
	var items []Piece
	for rest := skipPunctuation(value[1:]); rest[0] != ']'; {
		var item []byte
		item, rest = cutJSON(rest)
		items = append(items, Piece{form: formJSON, text: item})
	}
	return items, true
}

func skipPunctuation(text []byte) []byte {
	for len(text) > 0 && (text[0] <= ' ' || text[0] == ',' || text[0] == ':') {
		text = text[1:]
	}
	return text
}

// cutJSON cuts the first value off the inside of a collection.
func cutJSON(text []byte) (value, rest []byte) {
	end := 0
	for depth := 0; end == 0 || depth > 0; end++ {
		switch text[end] {
		case '"':
			for end++; text[end] != '"'; end++ {
				if text[end] == '\\' {
					end++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		default:
			if depth == 0 {
				end += bytes.IndexAny(text, ",]} \t\r\n") - 1
			}
		}
	}
	return text[:end], skipPunctuation(text[end:])
}

func unquoteJSON(quoted []byte) []byte {
	var text string
	if bytes.IndexByte(quoted, '\\') >= 0 && json.Unmarshal(quoted, &text) == nil {
		return []byte(text)
	}
	return quoted[1 : len(quoted)-1]
}

// appendJSONString quotes ordinary text as json.Marshal does.
func appendJSONString(out, text []byte) []byte {
	out = append(out, '"')
	copied := 0
	for i, c := range text {
		if escape := jsonEscapes[c]; escape != "" {
			out = append(append(out, text[copied:i]...), escape...)
			copied = i + 1
		}
	}
	return append(append(out, text[copied:]...), '"')
}

var jsonEscapes = [256]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '<': `\u003c`, '>': `\u003e`, '&': `\u0026`}
