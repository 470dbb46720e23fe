package pkgcmd

import (
	"strings"

	"github.com/kubepkg/kubepkg/internal/cli/ui"
)

var diffStyles = map[byte]ui.Style{'+': ui.Green, '-': ui.Red, '@': ui.Dim}

func printDiff(out *ui.Stream, view planView) {
	for _, change := range view.Changes {
		for _, obj := range change.Diff {
			out.Printf("\n%s\n", out.Paint(ui.Bold, ui.Line(change.Package+": "+string(obj.Action)+" "+obj.Object)))
			var lines strings.Builder
			for line := range strings.Lines(obj.Diff) {
				lines.WriteString("  " + out.Paint(diffStyles[line[0]], strings.TrimSuffix(line, "\n")) + "\n")
			}
			out.Printf("%s", &lines)
		}
	}
	summary := view.Diff
	out.Printf("\nObjects: %d to create, %d to update, %d to delete\n", summary.Created, summary.Updated, summary.Deleted)
	table := &ui.Table{Indent: "  "}
	callOut := func(title string, style ui.Style, objects []string) {
		for _, obj := range objects {
			table.StyledRow(style, title, obj)
			title = ""
		}
	}
	callOut("deletes stored data", ui.Red, summary.Volumes)
	callOut("restarts", ui.Yellow, summary.Restarts)
	callOut("changes CRDs", ui.Yellow, summary.CRDs)
	table.Print(out)
}
