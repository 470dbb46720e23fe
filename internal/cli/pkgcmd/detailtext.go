package pkgcmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/plan/rbac"
)

// loss is what a change destroys in one way.
type loss struct {
	title   string
	style   ui.Style
	objects []string
}

func lossesOf(c changeView) []loss {
	data, _ := splitData(c.Deletes)
	var definitions []string
	for _, owned := range c.change.LeftCRDs {
		if owned.Delete {
			definitions = append(definitions, fmt.Sprintf("%s, with %s", owned.Name, ui.Count(owned.Objects, "object")))
		}
	}
	return []loss{{"deletes data", ui.Red, data}, {"deletes CRD", ui.Red, definitions}, {"deletes first", ui.Yellow, c.DeletesFirst}, {"replaces", ui.Yellow, c.Replaces}}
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
	for _, loss := range lossesOf(c) {
		addAll(loss.title, loss.style, loss.objects...)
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
		add("changes", ui.Plain, p.reconfigurations(c)...)
	}
	_, deleted := splitData(c.Deletes)
	leftData, left := splitData(c.Leaves)
	add("deletes", ui.Plain, p.some(slices.DeleteFunc(deleted, func(name string) bool { return slices.Contains(c.DeletesFirst, name) })))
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
			if !owned.Delete {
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
	if asked, granted := declared(c.Permissions), c.Access.Granted; c.Action == plan.Install && len(asked)+len(granted) > few+1 && !p.verbose {
		scope := ""
		if c.Permissions != nil && c.Permissions.ClusterWide {
			scope = "cluster-wide; "
		}
		add("access", ui.Plain, fmt.Sprintf("%sdeclares %s, and grants %d (--verbose lists them)", scope, ui.Count(len(asked), "right"), len(granted)))
	} else if c.Action == plan.Install {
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
			add("on failure", ui.Yellow, "not rolled back: "+c.To+" is not marked rollback-safe")
		case c.change.Record.NoWayBack() != "":
			add("on failure", ui.Yellow, "not rolled back: "+c.change.Record.NoWayBack())
		case !c.change.Target.Package.Spec.Atomic():
			add("on failure", ui.Plain, "not rolled back: upgrade.atomic is false")
		default:
			add("on failure", ui.Plain, "rolled back")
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
