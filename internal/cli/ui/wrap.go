package ui

import (
	"regexp"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// unbroken matches a word with the spaces before it. What is in backquotes is one word, since people copy it.
var unbroken = regexp.MustCompile(" *(?:`[^`]*`|[^ ])+")

// Wrap breaks each line of a text between words. The first starts at a column, and indent goes before those that
// it adds. A line that is indented is kept as it is, and so is all text if the width is 0.
func Wrap(text string, column int, indent string, width int) string {
	if width == 0 {
		return text
	}
	var wrapped strings.Builder
	for line := range strings.SplitAfterSeq(text, "\n") {
		if strings.HasPrefix(line, " ") {
			wrapped.WriteString(line)
			column = 0
			continue
		}
		for i, word := range unbroken.FindAllString(line, -1) {
			if i > 0 && column+runewidth.StringWidth(strings.TrimSuffix(word, "\n")) > width {
				word, column = "\n"+indent+strings.TrimLeft(word, " "), 0
			}
			wrapped.WriteString(word)
			column += runewidth.StringWidth(word)
		}
		column = 0
	}
	return wrapped.String()
}

// Say writes a message from outside, after a label such as "error:".
func (s *Stream) Say(style Style, label, message string) {
	s.Printf("%s %s\n", s.Paint(style, label), Wrap(Text(s.Advice(message)), len(label)+1, "  ", s.Width()))
}

// Width is that of the terminal, or 0 for what is none.
func (s *Stream) Width() int {
	if !s.Terminal {
		return 0
	}
	width, _, _ := term.GetSize(s.descriptor) // A failure gives 0.
	return width
}
