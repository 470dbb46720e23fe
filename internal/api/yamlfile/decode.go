package yamlfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// Decode fills the value that into points to, by its json tags. An unknown field is an error.
// A scalar that goes into a string keeps its spelling, so version: 1.10 is "1.10".
func (d Document) Decode(into any) ([]Warning, error) {
	r := reader{Document: d}
	value, err := r.typed(d.root, reflect.TypeOf(into), "")
	if err != nil {
		return nil, err
	}
	if err := viaJSON(value, into); err != nil {
		return nil, d.errorAt(d.root, "", "%v", err)
	}
	return r.warnings, nil
}

func viaJSON(value, into any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	return decoder.Decode(into)
}

var unmarshaler = reflect.TypeFor[json.Unmarshaler]()

// typed reads the node at path as a t.
func (r *reader) typed(node *yaml.Node, t reflect.Type, path string) (any, error) {
	if node = follow(node); isNull(node) {
		return nil, nil
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t.Kind() == reflect.Interface:
		return r.free(node, path)
	case reflect.PointerTo(t).Implements(unmarshaler):
		return r.selfDecoding(node, t, path)
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return r.typedMap(node, t, path)
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return r.typedList(node, t.Elem(), path)
	}
	return r.typedScalar(node, t, path)
}

func (r *reader) mismatch(node *yaml.Node, path, want, remedy string) error {
	return r.errorAt(node, remedy, "%s must be %s, not %s", cmp.Or(path, "the document"), want, describe(node))
}

func (r *reader) selfDecoding(node *yaml.Node, t reflect.Type, path string) (any, error) {
	value, err := r.free(node, path)
	if err != nil {
		return nil, err
	}
	if err := viaJSON(value, reflect.New(t).Interface()); err != nil {
		switch t.Name() {
		case "Duration":
			return nil, r.mismatch(node, path, "a duration such as 90s, 10m or 24h", "")
		case "Time":
			return nil, r.mismatch(node, path, "a time such as 2030-01-31T12:00:00Z", "")
		}
		return nil, r.errorAt(node, "", "%s: %v", path, err)
	}
	return value, nil
}

func (r *reader) typedScalar(node *yaml.Node, t reflect.Type, path string) (any, error) {
	if t.Kind() == reflect.String || t.Kind() == reflect.Slice {
		if node.Kind != yaml.ScalarNode {
			return nil, r.mismatch(node, path, "text", "")
		}
		return node.Value, nil
	}
	want := "a whole number"
	switch t.Kind() {
	case reflect.Bool:
		want = "true or false"
	case reflect.Float32, reflect.Float64:
		want = "a number"
	}
	if node.Kind != yaml.ScalarNode {
		return nil, r.mismatch(node, path, want, "")
	}
	value, err := r.scalar(node)
	if err != nil {
		return nil, err
	}
	if viaJSON(value, reflect.New(t).Interface()) != nil {
		remedy := ""
		if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
			remedy = "write it without quotes"
		}
		return nil, r.mismatch(node, path, want, remedy)
	}
	if number, ok := value.(json.Number); ok && strings.HasPrefix(node.Value, "0") && strings.TrimLeft(node.Value, "0") != strings.TrimLeft(string(number), "0") {
		r.warn(node, "%s: %s is read as %s", path, node.Value, number)
	}
	return value, nil
}

func (r *reader) typedList(node *yaml.Node, element reflect.Type, path string) (any, error) {
	if node.Kind != yaml.SequenceNode {
		return nil, r.mismatch(node, path, "a list", "start each element with \"- \", or put them in [ ]")
	}
	list := make([]any, 0, len(node.Content))
	for i, item := range node.Content {
		if isNull(follow(item)) {
			return nil, r.errorAt(item, "fill it in or remove it", "%s has an empty element", path)
		}
		value, err := r.typed(item, element, path+"["+strconv.Itoa(i)+"]")
		if err != nil {
			return nil, err
		}
		list = append(list, value)
	}
	return list, nil
}

func (r *reader) typedMap(node *yaml.Node, t reflect.Type, path string) (any, error) {
	if node.Kind != yaml.MappingNode {
		return nil, r.mismatch(node, path, "a map", "")
	}
	entries, err := r.entries(node, func(key *yaml.Node) (string, error) { return key.Value, nil })
	if err != nil {
		return nil, err
	}
	values := make(map[string]any, len(entries))
	for _, e := range entries {
		var field reflect.Type
		if t.Kind() == reflect.Map {
			field = t.Elem()
		} else if field = fieldsOf(t)[e.name]; field == nil {
			return nil, r.unknownField(e, t, path)
		}
		if values[e.name], err = r.typed(e.value, field, strings.TrimPrefix(path+"."+e.name, ".")); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (r *reader) unknownField(e entry, t reflect.Type, path string) error {
	known := slices.Sorted(maps.Keys(fieldsOf(t)))
	remedy := hint.DidYouMean(e.name, known)
	for _, name := range known {
		if remedy == "" && fieldsOf(fieldsOf(t)[name])[e.name] != nil {
			remedy = fmt.Sprintf("did you mean to indent it under %s?", name)
		}
	}
	remedy = cmp.Or(remedy, "the fields there are "+strings.Join(known, ", "))
	if path == "" {
		return r.errorAt(e.key, remedy, "unknown field %q", e.name)
	}
	return r.errorAt(e.key, remedy, "unknown field %q in %s", e.name, path)
}

var fieldCache sync.Map

// fieldsOf gives the fields of a struct, or of the struct that t points to or lists, by JSON name.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			for name, inner := range fieldsOf(field.Type) {
				if fields[name] == nil {
					fields[name] = inner
				}
			}
		case field.IsExported() && name != "-":
			fields[cmp.Or(name, field.Name)] = field.Type
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
