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
	"github.com/kubepkg/kubepkg/internal/install/plan/rbac"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// few is how many entries of a list a plan shows without --verbose.
const few = 3

var (
	actionOrder  = []plan.Action{plan.Install, plan.Upgrade, plan.Downgrade, plan.Reconfigure, plan.Remove}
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
	table := &ui.Table{Indent: "  "}
	for _, c := range shown {
		table.Cells(
			ui.Cell{Text: string(c.Action), Style: actionStyles[c.Action]}, ui.Cell{Text: c.Package, Style: ui.Bold},
			ui.Cell{Text: versions(c)}, origin(c), ui.Cell{Text: c.Reason, Style: ui.Dim})
	}
	if len(shown) > 0 {
		p.out.Printf("\n")
	}
	for i, line := range table.Lines(p.out) {
		p.out.Printf("%s\n", line)
		p.details(shown[i]).Print(p.out)
	}
	p.printSteps(view.Steps)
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

func headline(planned *plan.Plan, view planView) string {
	counts := map[plan.Action]int{}
	for _, change := range view.Changes {
		counts[change.Action]++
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

func (p planPrinter) details(c changeView) *ui.Table {
	table := &ui.Table{Indent: "      "}
	addAll := func(title string, style ui.Style, lines ...string) {
		for _, line := range lines {
			if line != "" {
				table.Cells(ui.Cell{Text: title, Style: ui.Dim}, ui.Cell{Text: line, Style: style})
				title = ""
			}
		}
	}
	add := func(title string, style ui.Style, lines ...string) {
		if len(lines) > few+1 && !p.verbose {
			lines = append(lines[:few:few], fmt.Sprintf("and %d more (--verbose shows all)", len(lines)-few))
		}
		addAll(title, style, lines...)
	}
	for _, n := range c.Notices {
		addAll("warning", ui.Red, n.String())
	}
	add("held back", ui.Yellow, c.HeldBack)
	if c.Action == plan.Keep {
		return table
	}
	if c.Chart != "" && c.Action == plan.Install && len(c.change.Steps) == 1 {
		add("namespace", ui.Plain, c.change.Steps[0].Spec.Namespace)
		add("after", ui.Plain, p.some(c.change.After))
	}
	add("alternatives", ui.Plain, p.some(c.Alternatives))
	if c.change.PrePulls() {
		add("pulls first", ui.Plain, "its new images")
	}
	add("runs first", ui.Plain, p.some(c.Hooks))
	if c.Action != plan.Remove {
		add("changes", ui.Plain, reconfigurations(c)...)
	}
	deletedData, deleted := splitData(c.Deletes)
	leftData, left := splitData(c.Leaves)
	addAll("deletes data", ui.Red, deletedData...)
	add("deletes", ui.Plain, p.some(slices.DeleteFunc(deleted, func(name string) bool { return slices.Contains(c.DeletesFirst, name) })))
	addAll("deletes first", ui.Yellow, c.DeletesFirst...)
	addAll("replaces", ui.Yellow, c.Replaces...)
	add("grows", ui.Plain, c.Grows...)
	addAll("leaves data", ui.Yellow, leftData...)
	add("leaves", ui.Plain, p.some(left))
	addAll("leaves running", ui.Yellow, c.KeepsReleases...)
	addAll("restarts", ui.Yellow, c.Restarts...)
	add("alters", ui.Yellow, c.Alters...)
	var hooks []string
	for _, hook := range c.ChartHooks {
		hooks = append(hooks, hook.Event+" "+hook.Object)
	}
	add("runs hooks", ui.Plain, hooks...)
	if c.SkipsHooks {
		add("skips", ui.Yellow, "all hooks")
	}
	if c.Action == plan.Remove {
		var kept []string
		for _, owned := range c.change.LeftCRDs {
			if owned.Delete {
				add("deletes CRD", ui.Red, fmt.Sprintf("%s, with %s", owned.Name, ui.Count(owned.Objects, "object")))
			} else {
				kept = append(kept, owned.Name)
			}
		}
		add("keeps CRDs", ui.Plain, p.some(kept))
		return table
	}
	if c.change.Restores != nil {
		return table
	}
	if c.Action != plan.Reconfigure {
		add("CRDs", ui.Plain, p.some(c.CRDs))
	}
	if c.Action == plan.Install {
		add("declares", ui.Plain, declared(c.Permissions)...)
		add("grants", ui.Plain, grants(c.Access.Granted)...)
	} else {
		add("adds access", ui.Yellow, grants(c.Access.Added)...)
	}
	if c.Permissions != nil && (c.Action == plan.Install || len(c.Access.Added) > 0) {
		add("undeclared", ui.Yellow, grants(c.Access.Undeclared)...)
	}
	if c.Action == plan.Upgrade || c.Action == plan.Downgrade {
		switch {
		case !c.RollbackSafe:
			add("rollback", ui.Yellow, "not safe: a failure is not undone")
		case c.change.Record.NoWayBack() != "":
			add("rollback", ui.Yellow, "a failure is not undone: "+c.change.Record.NoWayBack())
		case !c.change.Target.Package.Spec.Atomic():
			add("rollback", ui.Plain, "safe, but upgrade.atomic is false")
		default:
			add("rollback", ui.Plain, "safe: a failure is undone")
		}
	}
	return table
}

func (p planPrinter) some(items []string) string {
	if p.verbose {
		return strings.Join(items, ", ")
	}
	return ui.Some(items, few)
}

func declared(permissions *api.Permissions) []string {
	if permissions == nil {
		return nil
	}
	var lines []string
	if permissions.ClusterWide {
		lines = append(lines, "cluster-wide access")
	}
	for _, rule := range permissions.Rules {
		lines = append(lines, rbac.Describe(rule))
	}
	return lines
}

func grants(all []rbac.Grant) []string {
	lines := make([]string, len(all))
	for i, grant := range all {
		lines[i] = grant.String()
	}
	return lines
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
