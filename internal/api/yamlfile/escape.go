package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
	sigsyaml "sigs.k8s.io/yaml"
)

// unprintable is true of the characters that may stand in JSON as they are, and that YAML refuses or takes for line ends.
func unprintable(r rune) bool {
	return 0x7f <= r && r <= 0x9f || r == 0x2028 || r == 0x2029 || r == 0xfeff || r == 0xfffe || r == 0xffff
}

// EscapeJSON spells JSON so that a YAML parser reads the same from it.
func EscapeJSON(text []byte) []byte {
	escaped := make([]byte, 0, len(text))
	for {
		at := bytes.IndexFunc(text, unprintable)
		if at < 0 {
			return append(escaped, text...)
		}
		r, size := utf8.DecodeRune(text[at:])
		escaped, text = fmt.Appendf(append(escaped, text[:at]...), `\u%04x`, r), text[at+size:]
	}
}

// Marshal writes a value as YAML, by its json tags. Unlike the library's own, it takes any text.
func Marshal(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return sigsyaml.JSONToYAML(EscapeJSON(text))
}

// MarshalObject is Marshal for what was decoded from JSON, which needs no detour through it.
func MarshalObject(content map[string]any) ([]byte, error) { return yamlv2.Marshal(content) }
