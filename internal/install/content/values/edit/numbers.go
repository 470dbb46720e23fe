package edit

import (
	"encoding/json"
	"maps"
	"strconv"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// typedNumber is a stored number with its type. It takes the type along when it moves in a list, and
// loses it when it is replaced.
type typedNumber struct {
	json.Number
	of api.NumberType
}

// withTypes joins the numbers of a table with their types.
func withTypes(table map[string]any, types map[string]api.NumberType) map[string]any {
	return values.MapLeaves(table, func(pointer string, value any) any {
		if number, isNumber := value.(json.Number); isNumber && types[pointer] != "" {
			return typedNumber{number, types[pointer]}
		}
		return value
	})
}

// splitTypes is the inverse of withTypes, and also takes the type of each integer from --set. It keeps
// those of the earlier types that are about a value from valuesFrom, which is not in the table.
func splitTypes(table map[string]any, earlier api.ComponentOverride) (map[string]any, map[string]api.NumberType, error) {
	inline, err := values.Inline(earlier)
	if err != nil {
		return nil, nil, err
	}
	types := map[string]api.NumberType{}
	if len(earlier.ValuesFrom) > 0 {
		maps.Copy(types, earlier.NumberTypes)
	}
	for pointer := range values.Leaves(inline) {
		delete(types, pointer)
	}
	table = values.MapLeaves(table, func(pointer string, value any) any {
		delete(types, pointer)
		switch value := value.(type) {
		case typedNumber:
			types[pointer] = value.of
			return value.Number
		case int64:
			types[pointer] = api.NumberInt64
			return json.Number(strconv.FormatInt(value, 10))
		}
		return value
	})
	if len(types) == 0 {
		types = nil
	}
	return table, types, nil
}
