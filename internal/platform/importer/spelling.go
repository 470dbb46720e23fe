package importer

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

// spelling undoes what helmfile does to a values template that it embeds. Helm gets the rendered text, where an unquoted no is false
// and a date is text. helmfile parses it by other rules, and so prints the first as text and the second as a time. Only the template
// tells which words had quotes.
type spelling struct {
	template string
	// unsure are the keys that the template writes both ways.
	unsure []string
}

var (
	midnight = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)T00:00:00Z$`)
	// quotes matches the rest of a line whose value comes out in quotes.
	quotes = regexp.MustCompile(`^(["'|>]|!!str)|\{\{.*(quote|toYaml|toJson)`)
)

func (s *spelling) asHelmReads(key string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		table := map[string]any{}
		for inner, item := range value {
			item = s.asHelmReads(inner, item)
			if meaning, isWord := yamlfile.Boolean(inner); isWord && s.has(`(^|[\s{,])`+inner+`\s*:`) {
				inner = strconv.FormatBool(meaning)
			}
			table[inner] = item
		}
		return table
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = s.asHelmReads("", item)
		}
		return list
	case string:
		if meaning, isWord := yamlfile.Boolean(value); isWord && s.isBare(key, value) {
			return meaning
		}
		if date := midnight.FindStringSubmatch(value); date != nil && !strings.Contains(s.template, value) && strings.Contains(s.template, date[1]) {
			return date[1]
		}
	}
	return value
}

func (s *spelling) has(pattern string) bool {
	return regexp.MustCompile(`(?m)` + pattern).MatchString(s.template)
}

// isBare reports whether a word stands without quotes under a key or, for "", in a list.
func (s *spelling) isBare(key, word string) bool {
	if strings.EqualFold(word, "true") || strings.EqualFold(word, "false") {
		return false // helmfile reads these as Helm does.
	}
	before := `(?:^\s*-\s|[\[,])`
	if key != "" {
		before = `(?:^|[\s{,])["']?` + regexp.QuoteMeta(key) + `["']?\s*:`
	}
	var bare, quoted bool
	for _, match := range regexp.MustCompile(`(?m)`+before+`[ \t]*([^,\[\]\n]*)`).FindAllStringSubmatch(s.template, -1) {
		rest := match[1]
		if literal := strings.Trim(strings.SplitN(rest, " #", 2)[0], "\"'} \r"); literal == word || strings.Contains(rest, "{{") {
			quoted, bare = quoted || quotes.MatchString(rest), bare || !quotes.MatchString(rest)
		}
	}
	if bare && quoted {
		s.unsure = append(s.unsure, key+": "+word)
	}
	return bare && !quoted
}
