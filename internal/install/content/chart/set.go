package chart

import (
	"cmp"

	"helm.sh/helm/v3/pkg/strvals"
)

// ParseSet applies an argument of Helm's --set to values.
func ParseSet(argument string, values map[string]any) error {
	return strvals.ParseInto(argument, values)
}

// ParseSetString applies an argument of Helm's --set-string to values.
func ParseSetString(argument string, values map[string]any) error {
	return strvals.ParseIntoString(argument, values)
}

// ParseSetJSON applies an argument of Helm's --set-json to values.
func ParseSetJSON(argument string, values map[string]any) error {
	return strvals.ParseJSON(argument, values)
}

// ParseSetFile applies an argument of Helm's --set-file to values.
func ParseSetFile(argument string, values map[string]any, read func(path string) (string, error)) error {
	// The parser drops the reader's error for an element of a list.
	var failure error
	err := strvals.ParseIntoFile(argument, values, func(path []rune) (any, error) {
		text, err := read(string(path))
		failure = cmp.Or(failure, err)
		return text, err
	})
	return cmp.Or(failure, err)
}

// ParseSetLiteral applies an argument of Helm's --set-literal to values.
func ParseSetLiteral(argument string, values map[string]any) error {
	return strvals.ParseLiteralInto(argument, values)
}
