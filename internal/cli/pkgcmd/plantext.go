package pkgcmd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// few is how many entries of a list a plan shows without --verbose.
const few = 3

var (
	actionOrder  = []plan.Action{plan.Install, plan.Adopt, plan.Upgrade, plan.Downgrade, plan.Reconfigure, plan.Remove}
	actionStyles = map[plan.Action]ui.Style{
		plan.Install: ui.Green, plan.Upgrade: ui.Cyan, plan.Downgrade: ui.Yellow, plan.Reconfigure: ui.Cyan, plan.Remove: ui.Red, plan.Keep: ui.Dim,
	}
)

type planPrinter struct {
	out     *ui.Stream
	verbose bool
}

func (p planPrinter) print(planned *plan.Plan, view planView) {
	shown := slices.DeleteFunc(slices.Clone(view.Changes), func(c changeView) bool {
		return c.Action == plan.Keep && c.HeldBack == "" && len(c.Notices) == 0 && !p.verbose
	})
	p.out.Printf("%s\n", p.out.Paint(ui.Bold, headline(planned, view)))
	if len(shown) > 1 {
		p.printDestructive(shown)
	}
	// What holds for all of many rows is said once.
	isCommon := func(of func(changeView) string) bool {
		return len(shown) > few && !slices.ContainsFunc(shown, func(c changeView) bool { return of(c) != of(shown[0]) })
	}
	oneOrigin, oneReason := isCommon(func(c changeView) string { return origin(c).Text }), isCommon(func(c changeView) string { return c.Reason })
	table := &ui.Table{Indent: "  "}
	for _, c := range shown {
		from, reason := origin(c), ui.Cell{Text: c.Reason, Style: ui.Dim}
		if oneOrigin {
			from.Text = ""
		}
		if oneReason {
			reason.Text = ""
		}
		table.Cells(ui.Cell{Text: string(c.change.Verb()), Style: actionStyles[c.Action]}, ui.Cell{Text: c.Package, Style: ui.Bold}, ui.Cell{Text: versions(c)}, from, reason)
	}
	if len(shown) > 0 {
		p.out.Printf("\n")
	}
	for i, line := range table.Lines(p.out) {
		p.out.Printf("%s\n", line)
		p.details(shown[i]).Print(p.out)
	}
	if oneOrigin && origin(shown[0]).Text != "" {
		p.out.Printf("\n  Source of all: %s\n", p.out.Paint(origin(shown[0]).Style, origin(shown[0]).Text))
	}
	p.printSteps(view)
	p.printNotes(view.Changes)
	if also := besides(planned); len(also) > 0 {
		p.out.Printf("\n%s\n", ui.Indent(ui.Text("Also: "+strings.Join(also, "\n      ")), "  "))
	}
	if view.Diff != nil && !planned.Empty() {
		printDiff(p.out, view)
	}
	if !planned.Empty() {
		p.out.Printf("\n")
	}
}

// printDestructive comes first, since in a long plan it would be buried.
func (p planPrinter) printDestructive(changes []changeView) {
	table := &ui.Table{Indent: "  "}
	for _, c := range changes {
		for _, loss := range lossesOf(c) {
			for _, what := range loss.objects {
				table.Cells(ui.Cell{Text: c.Package, Style: ui.Bold}, ui.Cell{Text: loss.title + " " + what, Style: loss.style})
			}
		}
	}
	if len(table.Lines(p.out)) > 0 {
		p.out.Printf("\n%s\n", p.out.Paint(ui.Red, "Destructive:"))
		table.Print(p.out)
	}
}

func headline(planned *plan.Plan, view planView) string {
	counts := map[plan.Action]int{}
	for _, change := range view.Changes {
		counts[change.change.Verb()]++
	}
	var parts []string
	for _, action := range actionOrder {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	switch {
	case planned.Empty() && len(view.Changes) == 1:
		return fmt.Sprintf("Nothing to do: %s is at %s.", view.Changes[0].Package, versionText(view.Changes[0].To))
	case planned.Empty() && len(view.Changes) > 1:
		var names []string
		for _, change := range slices.Backward(view.Changes) {
			names = append(names, change.Package)
		}
		return fmt.Sprintf("Nothing to do: no change to %s.", ui.Some(names, few))
	case planned.Empty():
		return "Nothing to do."
	case counts[plan.Keep] > 0:
		parts = append(parts, fmt.Sprintf("%d unchanged", counts[plan.Keep]))
	}
	return "Plan: " + cmp.Or(strings.Join(parts, ", "), "no package changes")
}

func versionText(version string) string {
	if version == api.UnversionedVersion {
		return "unversioned"
	}
	return version
}

func versions(c changeView) string {
	from, to := versionText(c.From), versionText(c.To)
	if good := c.change.Record.LastGood(); from == to && good != nil {
		if was := c.change.Record.SourceOf(good).Spec.Build; was != c.Build {
			from, to = fmt.Sprintf("%s build %d", from, was), fmt.Sprintf("build %d", c.Build)
		}
	}
	text := cmp.Or(to, from)
	if from != "" && to != "" && from != to {
		text = from + " → " + to
	}
	if was := c.change.Record.RunningVariant(); c.From != "" && was != c.Variant {
		return fmt.Sprintf("%s (%s → %s)", text, was, c.Variant)
	}
	if c.Variant != api.DefaultVariant && c.Variant != "" {
		text += " (" + c.Variant + ")"
	}
	return text
}

func origin(c changeView) ui.Cell {
	if c.Unsigned {
		return ui.Cell{Text: cmp.Or(c.Chart, c.Repository, "hand-written") + ", unsigned", Style: ui.Yellow}
	}
	return ui.Cell{Text: cmp.Or(c.Chart, c.Repository)}
}

// besides lists what a plan writes that belongs to no package.
func besides(planned *plan.Plan) []string {
	var lines []string
	if planned.State.Schema != state.SchemaCurrent && !planned.Empty() && !planned.State.CRDDeleted {
		lines = append(lines, string(planned.State.Schema)+" kubepkg's own CRDs")
	}
	was, now := planned.State.Settings, planned.Settings
	labels := func(settings state.Settings) string {
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(settings.NamespaceLabels)) {
			pairs = append(pairs, key+"="+settings.NamespaceLabels[key])
		}
		return strings.Join(pairs, ", ")
	}
	for _, setting := range [][3]string{
		{"backend", was.Backend, now.Backend}, {"mirror", was.Mirror, now.Mirror},
		{"values Secret", was.ValuesSecret, now.ValuesSecret}, {"namespace labels", labels(was), labels(now)},
		{"rewrite-images", strconv.FormatBool(was.RewriteImages), strconv.FormatBool(now.RewriteImages)},
		{"image pull Secret", was.ImagePullSecret, now.ImagePullSecret},
		{"require-signed", strconv.FormatBool(was.RequireSigned), strconv.FormatBool(now.RequireSigned)},
		{"strict-permissions", strconv.FormatBool(was.StrictPermissions), strconv.FormatBool(now.StrictPermissions)},
	} {
		if setting[1] != setting[2] {
			lines = append(lines, fmt.Sprintf("set the cluster's %s to %s", setting[0], cmp.Or(setting[2], "none")))
		}
	}
	for _, change := range planned.Changes {
		if change.Target == nil {
			continue
		}
		for _, secret := range change.Target.Secrets {
			lines = append(lines, fmt.Sprintf("create the Secret %s/%s for the secret values of %s", secret.Namespace, secret.Name, change.Package))
		}
	}
	for _, repository := range planned.Others.Repositories {
		lines = append(lines, "write the Repository "+repository.Name)
	}
	for _, source := range planned.Others.Sources {
		lines = append(lines, "write the PackageSource "+source.Name)
	}
	for _, repository := range planned.Others.PrunedRepositories {
		lines = append(lines, "delete the Repository "+repository.Name)
	}
	for _, source := range planned.Others.PrunedSources {
		lines = append(lines, "delete the PackageSource "+source.Name)
	}
	return lines
}
