package yamlfile

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Tidy writes a value for people to keep: by its json tags, with a struct's fields in their order. A list or a map is on one
// line if it is short, and if oneLine, which may be nil, allows that for its path of keys.
func Tidy(value any, oneLine func(path []string) bool) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(EscapeJSON(text), &document); err != nil {
		return nil, err
	}
	restyle(document.Content[0], nil, oneLine)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(&document)
	return out.Bytes(), err
}

var (
	// plainText starts with a letter, a path's first character or a version, so that no reader takes it for a number, a time or a null.
	plainText = regexp.MustCompile(`^([A-Za-z/]|\.\.?/|\d+\.\d+\.\d)[ -~]*$`)
	blockText = regexp.MustCompile(`^[!-~][ -~]*(\n[ -~]*)+$`)
)

// restyle returns the width of a node on one line.
func restyle(node *yaml.Node, path []string, oneLine func([]string) bool) (own int) {
	const width = 120
	if node.Kind == yaml.ScalarNode {
		if _, isBoolean := booleans[node.Value]; plainText.MatchString(node.Value) && !isBoolean || blockText.MatchString(node.Value) {
			node.Style = 0
		}
		return len(node.Value) + strings.Count(node.Value, "\n")*width
	}
	for i, child := range node.Content {
		key := ""
		if node.Kind == yaml.MappingNode {
			key = node.Content[i-i%2].Value
		}
		own += restyle(child, append(slices.Clip(path), key), oneLine) + len(", ")
	}
	if node.Style = 0; oneLine != nil && own <= width && oneLine(path) {
		node.Style = yaml.FlowStyle
	}
	return own
}

// Replace puts a text in place of the scalar at a path of keys, and changes nothing else but an encoding of UTF-16.
func Replace(name string, data []byte, path []string, text string) ([]byte, error) {
	document, err := Only(name, data)
	if err != nil {
		return nil, err
	}
	body, mark := Text(data), []byte("\ufeff")
	if node := document.find(path); node != nil {
		lines := slices.Collect(bytes.Lines(body))
		line := []rune(string(lines[min(node.Line, len(lines))-1]))
		column := min(node.Column-1, len(line))
		before, rest := string(line[:column]), string(line[column:])
		// An anchor or a tag may stand before the text.
		at := regexp.MustCompile(`^([&!]\S+\s+)*["']?()`).FindStringSubmatchIndex(rest)[4]
		if _, isNumber := parseNumber(text); node.Style == 0 && (isNumber || !plainText.MatchString(text) && !strings.ContainsAny(text[:1], "~^")) {
			text = strconv.Quote(text)
		}
		if strings.HasPrefix(rest[at:], node.Value) {
			lines[node.Line-1] = []byte(before + rest[:at] + text + rest[at+len(node.Value):])
			if bytes.HasPrefix(data, mark) {
				lines = slices.Insert(lines, 0, mark)
			}
			return bytes.Join(lines, nil), nil
		}
	}
	return nil, &Error{document.Locate(path...), strings.Join(path, ".") + " is not written as one plain or quoted line", "set it to " + text + " by hand"}
}
