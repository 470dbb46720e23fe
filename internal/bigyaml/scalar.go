package bigyaml

import (
	"bytes"
	"unicode/utf8"
)

// maxKey is the longest key that the library writes on the line of its value.
const maxKey = 128

// isOrdinary reports whether text holds only printable characters and "\n", the one line break
// that this package knows.
func isOrdinary(text []byte) bool {
	for i := 0; i < len(text); i++ {
		if c := text[i]; c >= ' ' && c <= '~' || c == '\n' {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if r < 0xA0 || r == '\u2028' || r == '\u2029' || r == '\uFEFF' || r >= utf8.RuneError && r <= 0xFFFF {
			return false
		}
		i += size - 1
	}
	return true
}

// meaning is what an unquoted scalar stands for in YAML 1.1.
type meaning uint8

const (
	meansUnknown meaning = iota // left to the library
	meansText
	meansInteger
	meansTrue
	meansFalse
	meansNull
)

func meaningOf(plain []byte) meaning {
	switch string(plain) {
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return meansTrue
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return meansFalse
	case "", "~", "null", "Null", "NULL":
		return meansNull
	case "<<":
		return meansUnknown
	}
	if c := plain[0]; !isDigit(c) && c != '+' && c != '-' && c != '.' || bytes.Count(plain, []byte(".")) > 1 {
		return meansText
	}
	if isInteger(plain) {
		return meansInteger
	}
	// Hashes and signatures often start with a digit. A letter settles it, unless it may be a
	// base's prefix, an exponent, or part of a date or of ".inf".
	unsigned := bytes.TrimLeft(plain, "+-")
	if len(unsigned) < 5 || unsigned[4] == '-' || bytes.ContainsAny(unsigned, "._") ||
		unsigned[0] == '0' && bytes.ContainsAny(unsigned[1:2], "bBoOxX") {
		return meansUnknown
	}
	if bytes.ContainsFunc(unsigned, func(r rune) bool { return r < utf8.RuneSelf && isLetter(byte(r)) && r != 'e' && r != 'E' }) {
		return meansText
	}
	return meansUnknown
}

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

// isInteger accepts the decimals that fit 64 bits and read the same in JSON and YAML.
func isInteger(text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	if len(digits) == 0 || len(digits) > 18 || digits[0] == '0' && len(text) > 1 {
		return false
	}
	return !bytes.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' })
}

// canBePlain reports whether one line of ordinary text needs no quotes in block style.
func canBePlain(text []byte) bool {
	if len(text) == 0 {
		return false
	}
	switch text[0] {
	case ' ', '#', ',', '[', ']', '{', '}', '&', '*', '!', '|', '>', '\'', '"', '%', '@', '`':
		return false
	case '-', '?', '.':
		if text[0] != '.' && (len(text) == 1 || text[1] == ' ') ||
			bytes.HasPrefix(text, []byte("---")) || bytes.HasPrefix(text, []byte("...")) {
			return false
		}
	}
	if last := text[len(text)-1]; last == ' ' || last == ':' {
		return false
	}
	return bytes.IndexByte(text, ' ') < 0 || !bytes.Contains(text, []byte(": ")) && !bytes.Contains(text, []byte(" #"))
}

// cutKey splits "key: rest" where the key is text, and plain or quoted without escapes.
func cutKey(content []byte) (key, rest []byte, ok bool) {
	colon := bytes.IndexByte(content, ':')
	if colon <= 0 || colon > maxKey || colon+1 < len(content) && content[colon+1] != ' ' {
		return nil, nil, false
	}
	key, rest = content[:colon], content[colon+1:]
	if inner, quoted := unquoteSimple(key); quoted {
		return inner, rest, isOrdinary(inner)
	}
	return key, rest, canBePlain(key) && meaningOf(key) == meansText && isOrdinary(key)
}

// unquoteSimple strips the quotes from a scalar that has no escapes.
func unquoteSimple(text []byte) ([]byte, bool) {
	quote := text[0]
	if quote != '"' && quote != '\'' || len(text) < 2 || text[len(text)-1] != quote {
		return nil, false
	}
	inner := text[1 : len(text)-1]
	return inner, bytes.IndexByte(inner, quote) < 0 && (quote == '\'' || bytes.IndexByte(inner, '\\') < 0)
}
