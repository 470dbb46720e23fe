package oracle

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// defaults is a chart's values.yaml.
func defaults(d dice) string {
	return strings.Join([]string{
		"text: " + pick(d, "text", "one", "two"),
		"replicas: " + pick(d, "replicas", "1", "2"),
		"size: " + pick(d, "size", "10", "512", "3000000"),
		"ratio: 0.5",
		"extra: true",
		"tree: " + fields("a: 1", "b: {c: x, d: z}", "list: [1, 2]", d.maybe("null", 30, "empty: null")),
		"global: {region: north}",
		"sub: " + pick(d, "sub", "{}", "{colour: green}", "{shape: null}", "{enabled: false}"),
	}, "\n") + "\n"
}

// setting is one value that a command line gives.
type setting struct{ flag, path, value string }

// settings have no path that lies below another, so their order does not matter.
var settings = []setting{
	{"--values", "text", "from a file"}, {"--values", "text", "'010'"}, {"--set", "text", "true"}, {"--set", "text", "007"}, {"--set-string", "text", "12"},
	{"--values", "size", "999999"}, {"--values", "size", "1234567"}, {"--values", "size", "12345678901"},
	{"--values", "ratio", "1.25"}, {"--values", "ratio", "2.0"}, {"--values", "ratio", "1e3"},
	{"--set", "count", "3"}, {"--set", "count", "7"}, {"--set", "count", "2000000"},
	{"--set", "replicas", "3"}, {"--values", "replicas", "2"},
	{"--set", "tree.a", "null"}, {"--values", "tree.a", "null"}, {"--set", "tree.a", "0"}, {"--values", "tree.b.c", "null"},
	{"--set", "tree.absent", "null"}, {"--values", "tree.list", "[3, null]"}, {"--set", "tree.list", "{x,z}"}, {"--values", "tree.added", "{}"},
	{"--set", "extra", "false"}, {"--values", "extra", "false"}, {"--set", "extra", "true"},
	{"--set", "sub.enabled", "false"}, {"--values", "sub.enabled", "true"}, {"--set", "other.enabled", "false"}, {"--set", "tags.optional", "false"},
	{"--set", "sub.colour", "null"}, {"--values", "other.colour", "null"}, {"--set", "other.shape", "square"},
	{"--set", "global.region", "south"}, {"--values", "global.zone", "a"}, {"--set", "global.region", "null"},
}

func (s setting) String() string {
	if s.flag == "--values" {
		return fmt.Sprintf("--values <(%s)", s.document())
	}
	return strings.Join(s.args(), " ")
}

// document is the content of a values file.
func (s setting) document() string {
	text := s.value
	for _, key := range slices.Backward(strings.Split(s.path, ".")) {
		text = "{" + key + ": " + text + "}"
	}
	return text[1 : len(text)-1]
}

func (s setting) file() string {
	return fmt.Sprintf("values-%.4x.yaml", sha256.Sum256([]byte(s.document())))
}

func (s setting) args() []string {
	switch s.flag {
	case "--values":
		return []string{s.flag, s.file()}
	case "--unset":
		return []string{s.flag, s.path}
	}
	return []string{s.flag, s.path + "=" + s.value}
}

// values are the settings that hold, by path. kubepkg keeps them between runs, and Helm is given all each time.
type values map[string]setting

func (v values) with(changes []setting) values {
	result := values{}
	maps.Copy(result, v)
	for _, s := range changes {
		if result[s.path] = s; s.flag == "--unset" {
			delete(result, s.path)
		}
	}
	return result
}

func (v values) args() (args []string) {
	for _, path := range slices.Sorted(maps.Keys(v)) {
		args = append(args, v[path].args()...)
	}
	return args
}

// same does not mind whether a value came from a file or from --set.
func (v values) same(other values) bool {
	return maps.EqualFunc(v, other, func(a, b setting) bool { return a.value == b.value })
}
