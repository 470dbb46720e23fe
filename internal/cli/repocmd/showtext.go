package repocmd

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/plan/rbac"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

const maxVersions = 12

// facts is a table of labels, each with any number of lines.
type facts struct{ *ui.Table }

func newFacts() facts {
	table := ui.NewTable()
	table.Indent = "  "
	return facts{table}
}

func (f facts) add(label string, lines ...string) {
	for _, line := range lines {
		if line != "" {
			f.Cells(ui.Cell{Text: label, Style: ui.Dim}, ui.Cell{Text: line})
			label = ""
		}
	}
}

func printPackage(out *ui.Stream, r *showReport) {
	out.Printf("%s %s\n", out.Paint(ui.Bold, r.Name), ui.Line(repo.Label(r.Version, r.Build)))
	if r.Description != "" {
		out.Printf("%s\n", ui.Indent(ui.Text(strings.TrimSpace(r.Description)), "  "))
	}
	repository, rollback := cmp.Or(r.Chart, r.Repository), "not safe"
	if !r.Signed {
		repository += " (unsigned)"
	}
	if r.RollbackSafe() {
		rollback = "safe"
	}
	out.Printf("\n")
	f := newFacts()
	f.add("repository", repository)
	f.add("also in", strings.Join(r.Others, ", "))
	f.add("home", r.Home)
	f.add("versions", ui.Some(r.Versions, maxVersions))
	f.add("withdrawn", ui.Some(r.Withdrawn, maxVersions))
	f.add("installed", r.Installed)
	for _, n := range r.Notices {
		f.add("warning", n.String(), n.URL)
	}
	f.add("upgrades from", r.UpgradeFrom)
	f.add("provides", strings.Join(r.Provides, ", "))
	f.add("conflicts", strings.Join(r.Conflicts, ", "))
	f.add("CRDs", r.CRDs...)
	f.add("permissions", permissions(r.Permissions)...)
	f.add("rollback", rollback)
	f.add("images", r.Images...)
	f.Print(out)
	if notes := strings.TrimSpace(r.Notes); notes != "" {
		out.Printf("\nrelease notes\n%s\n", ui.Indent(ui.Text(notes), "  "))
	}
	for _, variant := range r.Variants {
		out.Printf("\nvariant %s\n", out.Paint(ui.Bold, ui.Line(variant.Name)))
		f := newFacts()
		f.add("requires", requirements(variant)...)
		f.add("components", components(variant)...)
		f.Print(out)
	}
}

func permissions(p *api.Permissions) []string {
	if p == nil {
		return []string{"none declared"}
	}
	lines := []string{"its own namespaces"}
	if p.ClusterWide {
		lines[0] = "cluster-wide"
	}
	for _, rule := range p.Rules {
		lines = append(lines, rbac.Describe(rule))
	}
	return lines
}

func requirements(variant api.Variant) []string {
	lines := slices.Clone(variant.DependsOn)
	for _, r := range variant.Requires {
		line := resolve.Requirement{Package: r.Package, Capability: r.Capability, Version: r.Version, Variant: r.Variant}.String()
		if r.Capability != "" {
			line += " (capability)"
		}
		if r.Optional {
			line += " (optional)"
		}
		if len(r.Components) > 0 {
			line += ", with values for " + strings.Join(slices.Sorted(maps.Keys(r.Components)), ", ")
		}
		lines = append(lines, line)
	}
	return lines
}

func components(variant api.Variant) []string {
	var lines []string
	for _, c := range variant.Components {
		line := c.Name + ": " + c.Path + " in the package tree"
		if c.Chart != nil {
			line = c.Name + ": " + artifact.ChartRef(*c.Chart).String()
		}
		switch {
		case c.Install == nil:
			line += ", not installed"
		case c.Install.Privileged:
			line += ", in the privileged namespace " + c.Install.Namespace
		default:
			line += ", in namespace " + c.Install.Namespace
		}
		if c.IsHook() {
			line += ", only before an upgrade"
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return []string{"none"}
	}
	return lines
}
