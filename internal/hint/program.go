package hint

import (
	"regexp"
	"strings"
)

// command matches the program's name where it starts a command line: after a backquote, after a
// colon or a pipe, or on an indented line of its own. In prose it is the product's name, and stays.
var command = regexp.MustCompile("(?m)(`|: |\\| |^ +)kubepkg( [a-z])")

// AsProgram rewrites the commands that text proposes for a user who runs kubepkg by another name, such as "kubectl pkg".
func AsProgram(text, program string) string {
	return command.ReplaceAllString(text, "${1}"+program+"${2}")
}

// plainWord allows the tilde of NAME@~1.2, which no shell expands.
var plainWord = regexp.MustCompile(`^(@~|[\w@%+=:,./-])+$`)

// Word quotes a text for a shell, where a command in a hint needs that.
func Word(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
