// Package yamlfile reads YAML and JSON as people write it, and says where a mistake is.
//
// Encodings, line ends, comments, anchors and empty documents make no difference to the result.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds a file, which is parsed as one tree.
const MaxSize = 16 << 20

// Position is a place in a file. Line is 0 when it is not known.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Error is a mistake in a file.
type Error struct {
	Position
	Message string
	Remedy  string
}

// EndsDocumentEarly reports whether an error of Parse lies inside the last document that it returned.
// The parser ends a document at a line that is indented less than its first one.
func EndsDocumentEarly(err error) bool {
	mistake, found := errors.AsType[*Error](err)
	return found && strings.HasSuffix(mistake.Message, "did not find expected <document start>")
}

func (e *Error) Error() string { return e.Position.String() + ": " + e.Message }

// Hint returns the next step.
func (e *Error) Hint() string { return e.Remedy }

// Warning marks something that is read differently from how it was probably meant.
type Warning struct {
	Position
	Message string
	// Lost says that a value is dropped, and not only read in another way.
	Lost bool
}

func (w Warning) String() string { return w.Position.String() + ": " + w.Message }

// Document is one document of a file that is not empty.
type Document struct {
	Position
	root *yaml.Node
}

// Read returns the bytes of a file or pipe, up to MaxSize.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(path, file)
}

// ReadAll is Read for an open stream, which errors call name.
func ReadAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > MaxSize {
		return nil, tooLarge(name)
	}
	return data, nil
}

func tooLarge(name string) error {
	return &Error{Position{File: name}, fmt.Sprintf("the file is larger than %d MiB", MaxSize>>20), "split it into several files"}
}

// Text turns UTF-8, or UTF-16 with a byte-order mark, into UTF-8 without one.
func Text(data []byte) []byte {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return data
	}
	return text
}

// Parse splits data into its documents. Errors call it name. With an error in a later document, it returns those before it.
func Parse(name string, data []byte) ([]Document, error) {
	if len(data) > MaxSize {
		return nil, tooLarge(name)
	}
	// Files that were joined with cat keep their marks.
	text := bytes.ReplaceAll(Text(data), []byte("\n\ufeff"), []byte("\n"))
	if err := checkEncoding(name, text); err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(text)))
	expansion := newExpansion(len(text))
	var documents []Document
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return documents, syntaxError(name, text, err)
		}
		if len(node.Content) == 0 || isNull(node.Content[0]) {
			continue
		}
		document := Document{Position{name, node.Content[0].Line}, node.Content[0]}
		if err := expansion.add(document); err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// Unmarshal decodes a file of exactly one document into a pointer, as Document.Decode does.
func Unmarshal[T any](name string, data []byte, into *T) ([]Warning, error) {
	document, err := Only(name, data)
	if err != nil {
		return nil, err
	}
	return document.Decode(into)
}

// Only is Parse for a file of exactly one document.
func Only(name string, data []byte) (Document, error) {
	documents, err := Parse(name, data)
	switch {
	case err != nil:
		return Document{}, err
	case len(documents) == 0:
		return Document{}, &Error{Position: Position{File: name}, Message: "the file is empty"}
	case len(documents) > 1:
		return Document{}, &Error{documents[1].Position, "a second document starts here, and the file may hold only one", "move it to a file of its own"}
	}
	return documents[0], nil
}

func checkEncoding(name string, text []byte) error {
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		return nil
	}
	at := Position{File: name}
	for line := range bytes.Lines(text) {
		at.Line++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			break
		}
	}
	return &Error{at, "the text is neither UTF-8 nor UTF-16 with a byte-order mark", "save the file as UTF-8"}
}

var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|\\.`)

// jsonAsYAML spells out the escapes that JSON has and the YAML parser lacks, and adds those that only YAML needs.
func jsonAsYAML(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	// Valid JSON has raw tabs only between tokens, where YAML may take them for indentation.
	text = bytes.ReplaceAll(text, []byte("\t"), []byte(" "))
	return EscapeJSON(jsonEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
		var plain string
		if len(escape) == 2 && escape[1] != '/' || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &plain) != nil {
			return escape
		}
		return []byte(plain)
	}))
}

var (
	parserMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	hardSpace     = regexp.MustCompile(`(?m)(^ *|:|-)\x{a0}`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)
)

func syntaxError(name string, text []byte, err error) error {
	problem := &Error{Position: Position{File: name}, Message: err.Error()}
	if match := parserMessage.FindStringSubmatch(err.Error()); match != nil {
		problem.Line, _ = strconv.Atoi(match[1])
		problem.Message = "not valid YAML: " + match[2]
	}
	problem.Remedy = "check the indentation there, and quote text that holds ': ' or starts with a symbol"
	if EndsDocumentEarly(problem) {
		problem.Remedy = "check that the first line is not indented further than the lines below it"
	}
	if tab := tabIndent.FindIndex(text); tab != nil {
		problem.Remedy = fmt.Sprintf("line %d is indented with a tab; YAML needs spaces", bytes.Count(text[:tab[0]], []byte("\n"))+1)
	}
	if space := hardSpace.FindIndex(text); space != nil {
		problem.Remedy = fmt.Sprintf("line %d has a non-breaking space; YAML needs plain ones", bytes.Count(text[:space[0]], []byte("\n"))+1)
	}
	return problem
}

// HasExtension reports whether a file is named as YAML or JSON.
func HasExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
