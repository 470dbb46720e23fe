package pkgcmd

import (
	"cmp"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/plan/diff"
)

const (
	// maxComment is a little under the 65,536 characters of a comment on GitHub.
	maxComment = 64_000
	// maxListed bounds each list but that of what is destructive.
	maxListed = 100
)

// markdownOf writes a plan for a pull request. All text that a chart or a file can choose stands in code, where it means nothing.
func markdownOf(title, headline string, besides []string, view planView) string {
	var out strings.Builder
	if out.WriteString("### kubepkg"); title != "" {
		out.WriteString(": " + code(title))
	}
	out.WriteString("\n\n")
	changes := slices.DeleteFunc(slices.Clone(view.Changes), func(c changeView) bool { return c.Action == plan.Keep })
	if len(changes)+len(besides) == 0 {
		out.WriteString("**No changes.**\n")
	} else {
		fmt.Fprintf(&out, "**%s.** Objects: %d to create, %d to update, %d to delete.\n", headline, view.Diff.Created, view.Diff.Updated, view.Diff.Deleted)
	}
	list := func(heading string, limit int, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&out, "\n#### %s\n\n- %s\n", heading, strings.Join(items[:min(len(items), limit)], "\n- "))
		}
		if len(items) > limit {
			fmt.Fprintf(&out, "- and %d more\n", len(items)-limit)
		}
	}
	inCode := func(texts []string) (items []string) {
		for _, text := range texts {
			items = append(items, code(text))
		}
		return items
	}
	destructive := destructiveIn(changes)
	list("Destructive", len(destructive), destructive)
	var left, held, steps []string
	for _, step := range view.Steps {
		steps = append(steps, code(stepText(step)))
	}
	list(stepsTitle(view), len(steps), steps)
	for _, c := range view.Changes {
		data, _ := splitData(c.Leaves)
		for _, obj := range data {
			left = append(left, code(c.Package)+" leaves "+code(obj))
		}
		if c.HeldBack != "" && c.change.Op == intent.Leave {
			held = append(held, code(c.Package)+": "+code(c.HeldBack))
		}
	}
	list("Data left behind", maxListed, left)
	list("Differs from the file", maxListed, held)
	list("Not checked", maxListed, inCode(view.Unchecked))
	if len(changes) > 0 {
		out.WriteString("\n| Action | Package | Version | Restarts |\n|---|---|---|---|\n")
	}
	for _, c := range changes {
		// In a table a bar ends the cell, even inside code.
		cell := strings.NewReplacer("|", `\|`).Replace
		fmt.Fprintf(&out, "| %s | %s | %s | %s |\n", c.change.Verb(), cell(code(c.Package)), cell(code(versions(c))), cell(ui.Some(inCode(c.Restarts), few)))
	}
	list("Also", maxListed, inCode(besides))
	list("Warnings", maxListed, inCode(view.Warnings))
	writeDiffs(&out, changes)
	return out.String()
}

// destructiveIn lists the loss of data first.
func destructiveIn(changes []changeView) []string {
	var losses, others []string
	for _, c := range changes {
		add := func(to *[]string, what string, objects []string) {
			for _, obj := range objects {
				*to = append(*to, fmt.Sprintf("%s %s %s", code(c.Package), what, code(obj)))
			}
		}
		data, deleted := splitData(c.Deletes)
		add(&losses, "**deletes data:**", data)
		for _, owned := range c.change.LeftCRDs {
			if owned.Delete {
				add(&losses, fmt.Sprintf("**deletes %s** with the CRD", ui.Count(owned.Objects, "object")), []string{owned.Name})
			}
		}
		switch {
		case c.Action == plan.Remove && c.change.Hidden:
			losses = append(losses, code(c.Package)+" **is removed, with any data that it has**")
		case c.Action == plan.Remove:
			others = append(others, fmt.Sprintf("%s is removed, with %s", code(c.Package), ui.Count(len(deleted), "object")))
		default:
			add(&others, "deletes", deleted)
		}
		if add(&others, "deletes and recreates", c.Replaces); c.Action == plan.Downgrade {
			add(&others, "is downgraded:", []string{versions(c)})
		}
	}
	return append(losses, others...)
}

// writeDiffs folds one diff for each package, and leaves out the objects that a comment has no room for.
func writeDiffs(out *strings.Builder, changes []changeView) {
	omitted := 0
	for _, c := range changes {
		var text strings.Builder
		for _, obj := range slices.SortedStableFunc(slices.Values(c.Diff), func(a, b diff.Object) int { return cmp.Compare(rank[a.Action], rank[b.Action]) }) {
			part := ui.Text(fmt.Sprintf("# %s %s\n%s", obj.Action, ui.Line(obj.Object), obj.Diff))
			if out.Len()+text.Len()+len(part) > maxComment {
				omitted++
			} else {
				text.WriteString(part)
			}
		}
		if text.Len() > 0 {
			fence := fenceFor(text.String(), 3)
			fmt.Fprintf(out, "\n<details><summary><code>%s</code>: %s</summary>\n\n%sdiff\n%s%[3]s\n\n</details>\n", html.EscapeString(c.Package), ui.Count(len(c.Diff), "object"), fence, text.String())
		}
	}
	if omitted > 0 {
		fmt.Fprintf(out, "\nThere is no room for %s. `kubepkg diff` shows all.\n", ui.Count(omitted, "more object"))
	}
}

var (
	rank      = map[diff.Action]int{diff.Delete: 0, diff.Update: 1, diff.Create: 2}
	backticks = regexp.MustCompile("`+")
)

// fenceFor is longer than any run of backticks in a text.
func fenceFor(text string, shortest int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		shortest = max(shortest, len(run)+1)
	}
	return strings.Repeat("`", shortest)
}

func code(text string) string {
	text = ui.Line(strings.Join(strings.Fields(text), " "))
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
