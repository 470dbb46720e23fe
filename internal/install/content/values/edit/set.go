package edit

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// The forms of the arguments, for hints.
const (
	formOfSet     = `PATH=VALUE, with \, for a comma in the value and \. for a dot in a key`
	formOfJSON    = `PATH=JSON, such as 'ports=[80,443]' or 'name="text"'`
	formOfFile    = `PATH=FILE, with the name of a text file`
	formOfLiteral = `PATH=TEXT`
)

// parser applies an argument of one of Helm's flags to a table.
type parser func(argument string, table map[string]any) error

func setter(parseInto parser, form string) parser {
	return func(argument string, table map[string]any) error {
		alone := map[string]any{}
		err := parseInto(argument, alone)
		if err == nil && len(alone) == 0 {
			err = errors.New("the path is empty")
		}
		if err != nil {
			path, _, _ := strings.Cut(argument, "=")
			return hint.With(fmt.Errorf("cannot set %q: %w", path, err), "write %s", form)
		}
		// Parsing into what is there lets list[1]=x keep list[0], but fails where the shape changes.
		if parseInto(argument, values.Merge(table)) != nil {
			values.MergeInto(table, alone)
			return nil
		}
		return parseInto(argument, table)
	}
}

// longNumber matches the whole numbers that a float64 may round.
var longNumber = regexp.MustCompile(`-?[0-9]{16,}`)

// setJSON also takes a whole object in place of PATH=JSON, as Helm 4 does.
func setJSON(argument string, table map[string]any) error {
	if strings.HasPrefix(strings.TrimSpace(argument), "{") {
		layer, err := values.Decode([]byte(argument))
		if err != nil || !json.Valid([]byte(argument)) {
			return hint.With(errors.New("--set-json: the object is not valid JSON"), "write one object, or %s", formOfJSON)
		}
		values.MergeInto(table, layer)
		return nil
	}
	if err := setter(chart.ParseSetJSON, formOfJSON)(argument, table); err != nil {
		return err
	}
	// Helm's parser gives a float64 for each number, so the digits are taken from the argument again.
	exact := map[float64]json.Number{}
	for _, digits := range longNumber.FindAllString(argument, -1) {
		if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
			exact[float64(whole)] = json.Number(strconv.FormatInt(whole, 10))
		}
	}
	maps.Copy(table, values.MapLeaves(table, func(_ string, value any) any {
		if float, isFloat := value.(float64); isFloat && exact[float] != "" {
			return exact[float]
		}
		return value
	}))
	return nil
}

func (s *editing) parseSetFile(argument string, table map[string]any) error {
	return chart.ParseSetFile(argument, table, func(path string) (string, error) {
		data, err := s.readOnce(path)
		if err == nil && !utf8.Valid(data) {
			err = fmt.Errorf("%s is not UTF-8 text, which is all that a Package can hold", path)
		}
		return string(data), err
	})
}
