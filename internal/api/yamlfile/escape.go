package yamlfile

import (
	"encoding/json"
	"fmt"
	"regexp"

	sigsyaml "sigs.k8s.io/yaml"
)

// unprintable matches the characters that may stand in JSON as they are, and that YAML refuses or takes for line ends.
var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{2028}\x{2029}\x{feff}\x{fffe}\x{ffff}]`)

// EscapeJSON spells JSON so that a YAML parser reads the same from it.
func EscapeJSON(text []byte) []byte {
	return unprintable.ReplaceAllFunc(text, func(character []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, []rune(string(character))[0])
	})
}

// Marshal writes a value as YAML, by its json tags. Unlike the library's own, it takes any text.
func Marshal(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return sigsyaml.JSONToYAML(EscapeJSON(text))
}
