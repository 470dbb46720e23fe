package yamlfile

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Values reads the document as Helm reads a values file, except that numbers are json.Number
// and keep every digit.
func (d Document) Values() (map[string]any, []Warning, error) {
	if d.root.Kind != yaml.MappingNode {
		return nil, nil, d.errorAt(d.root, "write values as `key: value`, with a space after the colon", "values must be a map, not %s", describe(d.root))
	}
	r := reader{Document: d, asHelm: true}
	values, err := r.freeMap(d.root)
	return values, r.warnings, err
}

// reader turns nodes into what encoding/json would have decoded.
type reader struct {
	Document
	// asHelm lets the last of a map's equal keys win, where otherwise they are an error.
	asHelm   bool
	warnings []Warning
}

func (r *reader) warn(node *yaml.Node, format string, args ...any) {
	r.add(Warning{Position: Position{r.File, node.Line}, Message: fmt.Sprintf(format, args...)})
}

func (r *reader) warnOfLoss(node *yaml.Node, format string, args ...any) {
	r.add(Warning{Position: Position{r.File, node.Line}, Message: fmt.Sprintf(format, args...), Lost: true})
}

func (r *reader) add(warning Warning) {
	// An anchor is read once for each alias.
	const recent = 64
	if !slices.Contains(r.warnings[max(0, len(r.warnings)-recent):], warning) {
		r.warnings = append(r.warnings, warning)
	}
}

// free reads a value that has no schema. key is the name that it stands under.
func (r *reader) free(node *yaml.Node, key string) (any, error) {
	switch node = follow(node); node.Kind {
	case yaml.MappingNode:
		return r.freeMap(node)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = r.free(item, key); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	value, err := r.scalar(node)
	if err == nil && surprising(key, node.Value, value) {
		r.warn(node, "%s: %s is read as %v; write \"%s\" if it is text", key, node.Value, value, node.Value)
	}
	return value, err
}

func (r *reader) freeMap(node *yaml.Node) (map[string]any, error) {
	list := func(node *yaml.Node) ([]entry, error) { return r.entries(node, r.freeKey) }
	if r.asHelm {
		list = r.helmEntries
	}
	entries, err := list(node)
	if err != nil {
		return nil, err
	}
	values := make(map[string]any, len(entries))
	for _, e := range entries {
		if values[e.name], err = r.free(e.value, e.name); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// helmEntries lists a map as Helm reads it, from top to bottom. A key replaces an equal one above it, and
// so does one that << brings.
func (r *reader) helmEntries(node *yaml.Node) ([]entry, error) {
	var entries []entry
	index, own := map[string]int{}, map[string]bool{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		found, err := r.entriesOfKey(key, node.Content[i+1])
		if err != nil {
			return nil, err
		}
		for _, e := range found {
			if own[e.name] {
				r.warnOfLoss(key, "this replaces the key %s on line %d, whose value is lost", e.name, entries[index[e.name]].key.Line)
			}
			own[e.name] = !isMerge(key)
			if at, taken := index[e.name]; taken {
				entries[at] = e
			} else {
				index[e.name], entries = len(entries), append(entries, e)
			}
		}
	}
	return entries, nil
}

// entriesOfKey gives the one entry of a key or, for <<, those that it brings, with those that win last.
func (r *reader) entriesOfKey(key, value *yaml.Node) ([]entry, error) {
	if !isMerge(key) {
		name, err := r.nameOf(key, r.freeKey)
		return []entry{{name, key, value}}, err
	}
	sources, err := r.mapsToMerge(key, value)
	if err != nil {
		return nil, err
	}
	var entries []entry
	for _, source := range slices.Backward(sources) {
		inherited, err := r.helmEntries(source)
		if err != nil {
			return nil, err
		}
		entries = append(entries, inherited...)
	}
	return entries, nil
}

func (r *reader) freeKey(key *yaml.Node) (string, error) {
	value, err := r.scalar(key)
	if err != nil {
		return "", err
	}
	if value == nil {
		return "", r.errorAt(key, "put the key in quotes", "the key %q is read as null", key.Value)
	}
	name := fmt.Sprint(value)
	if name != key.Value {
		r.warn(key, "the key %s is read as %s; write \"%s\" to keep it", key.Value, name, key.Value)
	}
	return name, nil
}

// booleans are those of YAML 1.1, which Helm and kubectl read.
var booleans = map[string]bool{
	"true": true, "True": true, "TRUE": true, "false": false, "False": false, "FALSE": false,
	"yes": true, "Yes": true, "YES": true, "y": true, "Y": true, "on": true, "On": true, "ON": true,
	"no": false, "No": false, "NO": false, "n": false, "N": false, "off": false, "Off": false, "OFF": false,
}

// Boolean reports what Helm and kubectl make of a word without quotes, and whether that is a boolean.
func Boolean(word string) (meaning, isBoolean bool) {
	meaning, isBoolean = booleans[word]
	return meaning, isBoolean
}

var (
	decimal      = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
	notFinite    = regexp.MustCompile(`^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
	markedNumber = regexp.MustCompile(`^[-+]?0[xob]|^[1-9][0-9]{0,2}(_[0-9]{3})+$`)
)

// scalar gives nil, a bool, a json.Number or a string.
func (r *reader) scalar(node *yaml.Node) (any, error) {
	text := node.Value
	if node.Style&yaml.TaggedStyle != 0 {
		switch node.ShortTag() {
		case "!!null", "!!bool", "!!int", "!!float":
		case "!!binary":
			data, err := base64.StdEncoding.DecodeString(text)
			if err != nil {
				return nil, r.errorAt(node, "", "the !!binary value is not base64")
			}
			return string(data), nil
		default:
			return text, nil
		}
	} else if node.Style != 0 {
		return text, nil
	}
	if isNull(node) {
		return nil, nil
	}
	if value, ok := booleans[text]; ok {
		return value, nil
	}
	if notFinite.MatchString(text) {
		return nil, r.errorAt(node, "put it in quotes", "%s is not a number that JSON can hold", text)
	}
	if number, ok := parseNumber(text); ok {
		return number, nil
	}
	return text, nil
}

func parseNumber(text string) (json.Number, bool) {
	if text == "" || !strings.Contains("+-.0123456789", text[:1]) {
		return "", false
	}
	plain := strings.ReplaceAll(text, "_", "")
	if n, err := strconv.ParseInt(plain, 0, 64); err == nil {
		return json.Number(strconv.FormatInt(n, 10)), true
	}
	f, err := strconv.ParseFloat(plain, 64)
	if err != nil || math.IsInf(f, 0) || !decimal.MatchString(plain) {
		return "", false
	}
	encoded, err := json.Marshal(f)
	return json.Number(encoded), err == nil
}

// surprising reports whether a chart would print value unlike the text that it was written as.
func surprising(key, text string, value any) bool {
	switch value := value.(type) {
	case bool:
		return !strings.EqualFold(text, strconv.FormatBool(value)) && !slices.Contains([]string{"yes", "no", "on", "off"}, text)
	case json.Number:
		fileMode := strings.HasPrefix(text, "0") && strings.HasSuffix(strings.ToLower(key), "mode")
		return string(value) != text && !fileMode && !markedNumber.MatchString(text)
	}
	return false
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a map"
	case yaml.SequenceNode:
		return "a list"
	}
	if len(node.Value) > 40 {
		return "text"
	}
	return strconv.Quote(node.Value)
}
