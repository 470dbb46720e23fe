// Package bigyaml reads and writes YAML documents too large to hold as one tree.
//
// A document is cut into pieces by indentation, and only the leaves that the caller asks for are
// converted. Pieces in the style that sigs.k8s.io/yaml writes are converted directly; every other
// piece goes to that library, so the result is always the library's.
package bigyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
)

// document is what the pieces of one text share.
type document struct {
	text []byte
	// aliased counts the bytes that aliases have added so far.
	aliased atomic.Int64
}

type form uint8

const (
	formDocument form = iota // a whole YAML document
	formMember               // "key: value", with the lines that belong to it
	formItem                 // "- value", with the lines that belong to it
	formJSON                 // a valid JSON value
)

// Piece is one value in a document, not yet decoded. Pieces may be used concurrently.
type Piece struct {
	doc  *document
	form form
	text []byte
	// body is the block collection inside text, if the value may be one.
	body []byte
}

// Member is one key of a mapping, with its value.
type Member struct {
	Key   string
	Value Piece
}

// Walk hands the root of a YAML or JSON document to visit. A piece may make sense only as part of
// the whole (it uses an anchor from another, say); then visit is called again on the whole.
func Walk(text []byte, visit func(root Piece) error) error {
	text, err := normalize(text)
	if err != nil {
		return err
	}
	if trimmed := bytes.TrimSpace(text); bytes.HasPrefix(trimmed, []byte("{")) && json.Valid(trimmed) {
		return visit(Piece{form: formJSON, text: trimmed})
	}
	err = visit(Piece{doc: &document{text: text}, text: text, body: afterDocumentStart(text)})
	var syntax *SyntaxError
	if !errors.As(err, &syntax) || syntax.whole || len(text) > MaxTree {
		return err
	}
	whole, err := Piece{doc: &document{text: text}, text: text}.JSON(nil)
	if err != nil {
		return err
	}
	return visit(Piece{form: formJSON, text: whole})
}

// Members lists a mapping in the document's order. Null is an empty mapping.
func (p Piece) Members() ([]Member, error) {
	members, ok := p.splitMapping()
	if !ok {
		value, err := p.JSON(nil)
		if err != nil {
			return nil, err
		}
		if members, ok = jsonMembers(value); !ok {
			return nil, errors.New("expected a mapping")
		}
	}
	seen := make(map[string]bool, len(members))
	for _, member := range members {
		if seen[member.Key] {
			return nil, fmt.Errorf("key %q appears twice", member.Key)
		}
		seen[member.Key] = true
	}
	return members, nil
}

// Items lists a sequence. Null is an empty sequence.
func (p Piece) Items() ([]Piece, error) {
	if items, ok := p.splitSequence(); ok {
		return items, nil
	}
	value, err := p.JSON(nil)
	if err != nil {
		return nil, err
	}
	items, ok := jsonItems(value)
	if !ok {
		return nil, errors.New("expected a list")
	}
	return items, nil
}

// Decode stores the value as json.Unmarshal would.
func (p Piece) Decode(into any) error {
	value, err := p.JSON(nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(value, into)
}

// JSON returns the value as JSON, in scratch where that is large enough.
// The result must not be changed: it may be a part of the document.
func (p Piece) JSON(scratch []byte) ([]byte, error) {
	if p.form == formJSON {
		return p.text, nil
	}
	value, direct := blockToJSON(scratch[:0], p.text)
	if direct && p.form == formItem {
		return value[1 : len(value)-1], nil
	}
	if !direct {
		var err error
		if value, err = p.convertTree(); err != nil {
			return nil, err
		}
	}
	switch p.form {
	case formMember:
		if members, _ := jsonMembers(value); len(members) == 1 {
			return members[0].Value.text, nil
		}
	case formItem:
		if items, _ := jsonItems(value); len(items) == 1 {
			return items[0].text, nil
		}
	default:
		return value, nil
	}
	return nil, p.syntaxError(errors.New("line 1: the indentation does not show where this value ends"))
}

// linesBefore counts the document's lines above the piece.
func (p Piece) linesBefore() int {
	offset := cap(p.doc.text) - cap(p.text)
	return bytes.Count(p.doc.text[:offset], newline)
}
