package ui

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

// Cell is one entry of a Table.
type Cell struct {
	Text  string
	Style Style
}

// Table aligns columns by what a terminal shows. It makes every cell safe.
type Table struct {
	// Indent goes before each row.
	Indent string
	rows   [][]Cell
}

// NewTable starts a table, with a header if any titles are given.
func NewTable(titles ...string) *Table {
	t := &Table{}
	if len(titles) > 0 {
		t.StyledRow(Bold, titles...)
	}
	return t
}

// Row adds a row of plain cells.
func (t *Table) Row(texts ...string) { t.StyledRow(Plain, texts...) }

// StyledRow adds a row whose cells share a style.
func (t *Table) StyledRow(style Style, texts ...string) {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i] = Cell{Text: text, Style: style}
	}
	t.Cells(cells...)
}

// Cells adds a row.
func (t *Table) Cells(cells ...Cell) {
	for i := range cells {
		cells[i].Text = Line(cells[i].Text)
	}
	t.rows = append(t.rows, cells)
}

// Lines gives each row as it would be printed. A column that is empty throughout takes no room.
func (t *Table) Lines(out *Stream) []string {
	widths := map[int]int{}
	for _, row := range t.rows {
		for i := range row {
			row[i].Text = out.Advice(row[i].Text)
			widths[i] = max(widths[i], runewidth.StringWidth(row[i].Text))
		}
	}
	lines, width := make([]string, len(t.rows)), out.Width()
	for n, row := range t.rows {
		var line strings.Builder
		column := len(t.Indent)
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			text := cell.Text
			if i == len(row)-1 {
				text = wrapCell(text, column, len(t.Indent)+6, width)
			}
			line.WriteString(out.Paint(cell.Style, text))
			line.WriteString(strings.Repeat(" ", widths[i]-runewidth.StringWidth(cell.Text)+2))
			column += widths[i] + 2
		}
		lines[n] = t.Indent + strings.TrimRight(line.String(), " ")
	}
	return lines
}

// wrapCell keeps a row's last cell in its column, unless that leaves it too little room.
func wrapCell(text string, column, leastIndent, width int) string {
	const leastRoom = 30
	if width == 0 || width-column >= leastRoom || column+runewidth.StringWidth(text) <= width {
		return Wrap(text, column, strings.Repeat(" ", column), width)
	}
	indent := strings.Repeat(" ", leastIndent)
	return "\n" + indent + Wrap(text, leastIndent, indent, width)
}

// Print writes the table.
func (t *Table) Print(out *Stream) {
	if len(t.rows) > 0 {
		out.Printf("%s\n", strings.Join(t.Lines(out), "\n"))
	}
}
