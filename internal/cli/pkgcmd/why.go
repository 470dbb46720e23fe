package pkgcmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

type whyView struct {
	Name      string `json:"name"`
	Version   string `json:"version"`
	Requested bool   `json:"requested"`
	// Chains lead from the package to one that was requested, by the shortest way through each requirer.
	Chains [][]link `json:"chains"`
}

type link struct {
	Package  string `json:"package"`
	Version  string `json:"version"`
	Requires string `json:"requires"`
}

func newWhyCmd(env *app.Env) *cobra.Command {
	var format app.Format
	cmd := &cobra.Command{
		Use:               "why NAME",
		Short:             "Say why a package is installed",
		Example:           "  kubepkg why cert-manager",
		GroupID:           app.GroupInspect,
		Args:              onePackage,
		ValidArgsFunction: env.CompleteInstalled,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := findInstalled(cmd.Context(), env, args[0])
			if err != nil {
				return err
			}
			view := whyView{Name: p.record.Name, Version: p.choice.Version, Requested: !p.record.Package.IsDependency(), Chains: [][]link{}}
			for _, requirer := range slices.Concat(p.choice.RequiredBy, unmetRequirers(p.graph, p.choice)) {
				view.Chains = append(view.Chains, chainFrom(p.graph, requirer))
			}
			return app.Report(env, format, view, func() { printWhy(env.Out, view) })
		},
	}
	app.AddOutput(cmd, &format)
	return cmd
}

// unmetRequirers are those that ask for the package, and for another version of it than runs.
func unmetRequirers(graph *resolve.Solution, required resolve.Choice) (requirers []resolve.Requirer) {
	for _, other := range graph.Choices {
		for _, variant := range other.Variants {
			for _, r := range variant.Requires {
				if variant.Name == other.Variant && r.Package == required.Name && !r.Optional && !slices.Contains(other.Needs, required.Name) {
					requirers = append(requirers, resolve.Requirer{Name: other.Name, Version: other.Version, Requirement: r})
				}
			}
		}
	}
	return requirers
}

// chainFrom searches breadth first for a package that was requested. If there is none, it gives the first link alone.
func chainFrom(graph *resolve.Solution, first resolve.Requirer) []link {
	linkOf := func(r resolve.Requirer) link { return link{r.Name, r.Version, r.Requirement.String()} }
	seen := map[string]bool{first.Name: true}
	for queue := [][]link{{linkOf(first)}}; len(queue) > 0; queue = queue[1:] {
		chain := queue[0]
		last, _ := graph.Choice(chain[len(chain)-1].Package)
		if !last.Dependency {
			return chain
		}
		for _, requirer := range last.RequiredBy {
			if !seen[requirer.Name] {
				seen[requirer.Name] = true
				queue = append(queue, append(slices.Clone(chain), linkOf(requirer)))
			}
		}
	}
	return []link{linkOf(first)}
}

func printWhy(out *ui.Stream, v whyView) {
	name := out.Paint(ui.Bold, strings.TrimSpace(v.Name+" "+v.Version))
	switch {
	case v.Requested && len(v.Chains) == 0:
		out.Printf("%s was requested, and nothing requires it.\n", name)
	case v.Requested:
		out.Printf("%s was requested, and:\n", name)
	case len(v.Chains) == 0:
		out.Printf("%s came as a dependency, and nothing requires it any more.\n%s\n", name, out.Advice("`kubepkg remove --autoremove` removes it."))
	default:
		out.Printf("%s is installed because:\n", name)
	}
	for _, chain := range v.Chains {
		for depth, link := range chain {
			out.Printf("%s%s\n", strings.Repeat("  ", depth+1), ui.Line(strings.TrimSpace(link.Package+" "+link.Version)+" requires "+link.Requires))
		}
	}
}
