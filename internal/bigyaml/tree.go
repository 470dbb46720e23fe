package bigyaml

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"
)

const (
	// MaxTree is the most text that is ever parsed as one tree.
	MaxTree = 8 << 20
	// maxAliased is the most that aliases may add to a document.
	maxAliased = 16 << 20
)

// ErrBomb is the error of a document whose aliases expand past the limit.
var ErrBomb = fmt.Errorf("its YAML aliases expand to more than %d MiB", maxAliased>>20)

// SyntaxError is YAML that cannot be read, with its line in the whole document.
type SyntaxError struct {
	message string
	// whole says that the piece was the entire document, so more context cannot help.
	whole bool
}

func (e *SyntaxError) Error() string { return e.message }

var linePattern = regexp.MustCompile(`line \d+`)

func (p Piece) syntaxError(cause error) error {
	message := strings.Join(strings.Fields(strings.TrimPrefix(cause.Error(), "yaml: ")), " ")
	above := p.linesBefore()
	message = linePattern.ReplaceAllStringFunc(message, func(match string) string {
		line, _ := strconv.Atoi(strings.TrimPrefix(match, "line "))
		return "line " + strconv.Itoa(line+above)
	})
	return &SyntaxError{message: message, whole: p.form == formDocument}
}

// normalize gives UTF-8 with "\n" line ends. Text that is so already is not copied.
func normalize(text []byte) ([]byte, error) {
	if len(text) > 0 && text[0] >= 0xEF {
		var err error
		if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
			return nil, err
		}
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		// A carriage return is a line break by itself too.
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), newline), []byte("\r"), newline)
	}
	return text, nil
}

// convertTree leaves the piece to the library.
func (p Piece) convertTree() ([]byte, error) {
	if len(p.text) > MaxTree {
		return nil, fmt.Errorf("line %d: over %d MiB of YAML that is not in block style; write it in block style or as JSON", p.linesBefore()+1, MaxTree>>20)
	}
	if bytes.IndexByte(p.text, '&') >= 0 && bytes.IndexByte(p.text, '*') >= 0 {
		var root yamlv3.Node
		if err := yamlv3.Unmarshal(p.text, &root); err != nil {
			return nil, p.syntaxError(err)
		}
		if added := expandedSize(&root, map[*yamlv3.Node]int64{}) - int64(len(p.text)); p.doc.aliased.Add(max(added, 0)) > maxAliased {
			return nil, ErrBomb
		}
	}
	value, err := yaml.YAMLToJSONStrict(p.text)
	if err != nil && bytes.Contains(p.text, []byte("<<")) {
		// The strict form takes a merged key's override for a duplicate. The newer parser tells the two apart.
		if err = yamlv3.Unmarshal(p.text, new(any)); err == nil {
			value, err = yaml.YAMLToJSON(p.text)
		}
	}
	if err != nil {
		return nil, p.syntaxError(err)
	}
	if len(value) == 0 {
		return nil, errors.New("no value")
	}
	return value, nil
}

// expandedSize estimates a node's text with its aliases written out, without writing them out.
func expandedSize(node *yamlv3.Node, known map[*yamlv3.Node]int64) int64 {
	const tooLarge = 1 << 40
	if node.Alias != nil {
		node = node.Alias
	}
	if size, ok := known[node]; ok {
		return size
	}
	if node.Anchor != "" {
		known[node] = tooLarge // What an anchor that holds itself comes to.
	}
	size := int64(len(node.Value)) + 2
	for _, child := range node.Content {
		size = min(size+expandedSize(child, known), tooLarge)
	}
	if node.Anchor != "" {
		known[node] = size
	}
	return size
}
