package chart

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// ForTemplates copies values with their numbers as Helm gives them to templates: as float64, unless types says
// otherwise. A large whole number that has no type keeps its digits where it is printed plainly.
func ForTemplates(table map[string]any, types map[string]api.NumberType) map[string]any {
	return values.MapLeaves(table, func(pointer string, value any) any {
		number, isNumber := value.(json.Number)
		if !isNumber {
			return value
		}
		float, err := number.Float64()
		whole, notWhole := number.Int64()
		switch {
		case err != nil:
			return value
		case notWhole == nil && types[pointer] == api.NumberInt64:
			return whole
		case !values.IsLarge(number) || types[pointer] == api.NumberFloat64:
			return float
		case notWhole != nil:
			return value
		case math.Abs(float) >= firstInexact:
			return hugeNumber(whole)
		}
		return largeNumber(float)
	})
}

// NumberSamples has a value of each type of ours that ForTemplates gives, for code that sends values to another process.
func NumberSamples() []any { return []any{largeNumber(0), hugeNumber(0)} }

// firstInexact is the size from which a float64 no longer tells all whole numbers apart.
const firstInexact = 1 << 53

// largeNumber is a float64 that prints without an exponent, unless the format asks for one.
type largeNumber float64

func (n largeNumber) Format(state fmt.State, verb rune) { formatWhole(state, verb, int64(n)) }

func (n largeNumber) String() string { return strconv.FormatInt(int64(n), 10) }

// hugeNumber is a largeNumber that would lose digits as a float64.
type hugeNumber int64

func (n hugeNumber) Format(state fmt.State, verb rune) { formatWhole(state, verb, int64(n)) }

func (n hugeNumber) String() string { return strconv.FormatInt(int64(n), 10) }

func formatWhole(state fmt.State, verb rune, whole int64) {
	if format := fmt.FormatString(state, verb); strings.ContainsRune("eEfFgG", verb) {
		fmt.Fprintf(state, format, float64(whole))
	} else {
		fmt.Fprintf(state, format, whole)
	}
}

// HelmNumbers copies a value that came from ForTemplates, for code that knows only Go's own types of numbers.
func HelmNumbers(value any) any {
	switch value := value.(type) {
	case largeNumber:
		return float64(value)
	case hugeNumber:
		return int64(value)
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, inner := range value {
			copied[key] = HelmNumbers(inner)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, inner := range value {
			copied[i] = HelmNumbers(inner)
		}
		return copied
	}
	return value
}

// LargeAsIntegers copies values that came from ForTemplates, with each large number that has no type as an
// int64. It reports whether there was one.
func LargeAsIntegers(table map[string]any) (_ map[string]any, found bool) {
	copied := values.MapLeaves(table, func(_ string, value any) any {
		if large, isLarge := value.(largeNumber); isLarge {
			found = true
			return int64(large)
		}
		return value
	})
	return copied, found
}
