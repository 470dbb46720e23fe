package values

import (
	"encoding/json"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
)

// firstExponent is the smallest whole number that a template prints with an exponent if it is a float.
const firstExponent = 1_000_000

// IsLarge reports whether a number is whole, and would be printed with an exponent as a float.
func IsLarge(number json.Number) bool {
	float, err := number.Float64()
	return err == nil && math.Abs(float) >= firstExponent && !strings.ContainsAny(number.String(), ".eE")
}

// MapLeaves copies a table, and replaces all but its maps and lists by what change returns. change also
// gets the JSON Pointer to the value.
func MapLeaves(table map[string]any, change func(pointer string, value any) any) map[string]any {
	mapped, _ := mapLeaves("", table, change).(map[string]any)
	return mapped
}

func mapLeaves(pointer string, value any, change func(string, any) any) any {
	switch value := value.(type) {
	case map[string]any:
		mapped := make(map[string]any, len(value))
		for key, inner := range value {
			mapped[key] = mapLeaves(pointer+"/"+pointerEscaper.Replace(key), inner, change)
		}
		return mapped
	case []any:
		mapped := make([]any, len(value))
		for i, inner := range value {
			mapped[i] = mapLeaves(pointer+"/"+strconv.Itoa(i), inner, change)
		}
		return mapped
	}
	return change(pointer, value)
}

// Leaves gives all but the maps and lists of a table, by their JSON Pointers.
func Leaves(table map[string]any) map[string]any {
	leaves := map[string]any{}
	MapLeaves(table, func(pointer string, value any) any {
		leaves[pointer] = value
		return nil
	})
	return leaves
}

// TypesInEffect leaves out the types that change nothing for these values. It returns nil if none is left.
func TypesInEffect(table map[string]any, types map[string]api.NumberType) map[string]api.NumberType {
	if len(types) == 0 {
		return nil
	}
	leaves, kept := Leaves(table), maps.Clone(types)
	maps.DeleteFunc(kept, func(pointer string, numberType api.NumberType) bool {
		number, _ := leaves[pointer].(json.Number)
		_, notWhole := number.Int64()
		return numberType == api.NumberInt64 && notWhole != nil || numberType == api.NumberFloat64 && !IsLarge(number)
	})
	if len(kept) == 0 {
		return nil
	}
	return kept
}
