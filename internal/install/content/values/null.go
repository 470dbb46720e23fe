package values

import (
	"slices"
	"strconv"
	"strings"
)

var (
	pointerEscaper   = strings.NewReplacer("~", "~0", "/", "~1")
	pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")
)

// ApplyNullPaths returns values with null at each JSON Pointer, and with maps on the way where there were none.
func ApplyNullPaths(values map[string]any, pointers []string) map[string]any {
	result := Merge(values)
	for _, pointer := range pointers {
		withNull(result, Steps(pointer))
	}
	return result
}

// Steps are the keys and indexes of a JSON Pointer.
func Steps(pointer string) []string {
	steps := strings.Split(strings.TrimPrefix(pointer, "/"), "/")
	for i, step := range steps {
		steps[i] = pointerUnescaper.Replace(step)
	}
	return steps
}

func withNull(value any, steps []string) any {
	if len(steps) == 0 {
		return nil
	}
	if list, ok := value.([]any); ok {
		if i, err := strconv.Atoi(steps[0]); err == nil {
			if i >= 0 && i < len(list) {
				list[i] = withNull(list[i], steps[1:])
			}
			return list
		}
	}
	table, ok := value.(map[string]any)
	if !ok {
		table = map[string]any{}
	}
	table[steps[0]] = withNull(table[steps[0]], steps[1:])
	return table
}

// SplitNulls is the inverse of ApplyNullPaths: it moves the nulls of values into sorted pointers.
// Those inside lists stay, since a patch replaces a list whole.
func SplitNulls(values map[string]any) (rest map[string]any, pointers []string) {
	rest = Merge(values)
	pointers = takeNulls(rest, "")
	slices.Sort(pointers)
	return rest, pointers
}

func takeNulls(table map[string]any, prefix string) (pointers []string) {
	for key, value := range table {
		pointer := prefix + "/" + pointerEscaper.Replace(key)
		switch value := value.(type) {
		case nil:
			pointers = append(pointers, pointer)
			delete(table, key)
		case map[string]any:
			inner := takeNulls(value, pointer)
			if len(inner) > 0 && len(value) == 0 {
				delete(table, key)
			}
			pointers = append(pointers, inner...)
		}
	}
	return pointers
}
