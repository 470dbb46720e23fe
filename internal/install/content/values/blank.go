package values

import "strings"

// Blank is Text for the secrets of several Redactors at once, and for the given spans of bytes.
func Blank(text string, spans [][2]int, redactors ...*Redactor) string {
	hidden := make([]bool, len(text))
	for _, span := range spans {
		for i := span[0]; i < span[1]; i++ {
			hidden[i] = true
		}
	}
	for _, r := range redactors {
		for i, secret := range r.find(text) {
			hidden[i] = hidden[i] || secret
		}
	}
	return without(text, hidden)
}

// without replaces each run of hidden bytes by Redacted.
func without(text string, hidden []bool) string {
	var out strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			out.WriteString(Redacted)
		}
	}
	return out.String()
}
