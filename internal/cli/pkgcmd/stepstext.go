package pkgcmd

import (
	"fmt"
	"strings"

	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/intent"
)

// noteLines is how much of one version's notes a plan shows without --verbose.
const noteLines = 12

func (p planPrinter) printSteps(view planView) {
	if len(view.Steps) == 0 {
		return
	}
	p.out.Printf("\n%s\n", stepsTitle(view))
	for i, step := range view.Steps {
		p.out.Printf("  %d. %s\n", i+1, ui.Line(stepText(step)))
	}
}

func stepsTitle(view planView) string {
	if view.FirstStep {
		return fmt.Sprintf("The upgrade takes %d steps, each with a plan of its own. This is the first.", len(view.Steps))
	}
	return fmt.Sprintf("The upgrade takes %d steps. This plan shows their combined result.", len(view.Steps))
}

func stepText(step intent.Step) string {
	var moves []string
	for _, move := range step {
		if move.To == "" {
			moves = append(moves, move.Package+" is removed")
		} else {
			moves = append(moves, move.Package+" "+strings.TrimPrefix(move.From+" → "+move.To, " → "))
		}
	}
	return strings.Join(moves, ", ")
}

func (p planPrinter) printNotes(changes []changeView) {
	for _, c := range changes {
		for _, note := range c.Notes {
			lines := strings.Split(ui.Text(strings.ReplaceAll(note.Text, "\r\n", "\n")), "\n")
			if len(lines) > noteLines+1 && !p.verbose {
				lines = append(lines[:noteLines], fmt.Sprintf("and %d more lines (--verbose shows all)", len(lines)-noteLines))
			}
			title := ui.Line(fmt.Sprintf("Release notes of %s %s:", c.Package, note.Version))
			p.out.Printf("\n%s\n%s\n", p.out.Paint(ui.Bold, title), ui.Indent(strings.Join(lines, "\n"), "  "))
		}
	}
}
