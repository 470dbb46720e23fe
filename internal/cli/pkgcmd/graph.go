package pkgcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

type node struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Variant string `json:"variant"`
	Needs   []edge `json:"needs"`
}

type edge struct {
	Package string `json:"package"`
	// Via is the capability or the constraint, if there is one.
	Via      string `json:"via,omitempty"`
	Optional bool   `json:"optional,omitempty"`
}

var graphFormats = map[string]func(*ui.Stream, []node){"tree": printTree, "dot": printDot, "mermaid": printMermaid}

func newGraphCmd(env *app.Env) *cobra.Command {
	var format app.Format
	var drawing string
	cmd := &cobra.Command{
		Use:     "graph",
		Short:   "Draw which installed package needs which",
		Example: "  kubepkg graph\n  kubepkg graph --format dot | dot -Tsvg > platform.svg",
		GroupID: app.GroupInspect,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			draw := graphFormats[drawing]
			if draw == nil {
				return app.Usagef("--format %q is not tree, dot or mermaid", drawing)
			}
			all, err := readInstalled(cmd.Context(), env)
			if err != nil {
				return err
			}
			nodes := nodesOf(all.graph)
			return app.Report(env, format, nodes, func() {
				if draw(env.Out, nodes); len(nodes) == 0 {
					env.Infof("No package is installed.")
				}
			})
		},
	}
	app.AddOutput(cmd, &format)
	cmd.Flags().StringVar(&drawing, "format", "tree", "the `style` to draw in: tree, dot or mermaid")
	cmd.MarkFlagsMutuallyExclusive("format", "output")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"tree", "dot", "mermaid"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func nodesOf(graph *resolve.Solution) []node {
	via := map[[2]string]string{}
	for _, choice := range graph.Choices {
		for _, by := range choice.RequiredBy {
			via[[2]string{by.Name, choice.Name}] = cmp.Or(by.Requirement.Capability, by.Requirement.Version)
		}
	}
	nodes := []node{}
	for _, choice := range graph.Choices {
		n := node{Name: choice.Name, Version: choice.Version, Variant: choice.Variant, Needs: []edge{}}
		for _, name := range slices.Sorted(slices.Values(choice.After)) {
			n.Needs = append(n.Needs, edge{Package: name, Via: via[[2]string{choice.Name, name}], Optional: !slices.Contains(choice.Needs, name)})
		}
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

func (n node) label() string {
	label := strings.TrimSpace(n.Name + " " + n.Version)
	if n.Variant != api.DefaultVariant {
		label += " (" + n.Variant + ")"
	}
	return ui.Line(label)
}

func (e edge) label() string {
	if e.Optional {
		return "optional"
	}
	return ui.Line(e.Via)
}

// printTree shows what a package needs only the first time that it comes up.
func printTree(out *ui.Stream, nodes []node) {
	byName, needed, shown := map[string]node{}, map[string]bool{}, map[string]bool{}
	for _, n := range nodes {
		byName[n.Name] = n
		for _, e := range n.Needs {
			needed[e.Package] = true
		}
	}
	var draw func(n node, note, lead, indent string)
	draw = func(n node, note, lead, indent string) {
		again := shown[n.Name] && len(n.Needs) > 0
		if shown[n.Name] = true; again {
			note = strings.TrimPrefix(note+", see above", ", ")
		}
		out.Printf("%s\n", strings.TrimRight(lead+n.label()+"  "+out.Paint(ui.Dim, note), " "))
		for i, e := range n.Needs {
			switch {
			case again:
			case i == len(n.Needs)-1:
				draw(byName[e.Package], e.label(), indent+"└── ", indent+"    ")
			default:
				draw(byName[e.Package], e.label(), indent+"├── ", indent+"│   ")
			}
		}
	}
	for _, n := range nodes {
		if !needed[n.Name] {
			draw(n, "", "", "")
		}
	}
}

func printDot(out *ui.Stream, nodes []node) {
	out.Printf("digraph packages {\n  rankdir=LR;\n  node [shape=box];\n")
	for _, n := range nodes {
		out.Printf("  %q [label=%q];\n", n.Name, n.label())
		for _, e := range n.Needs {
			out.Printf("  %q -> %q [label=%q, style=%s];\n", n.Name, e.Package, e.label(), map[bool]string{true: "dashed", false: "solid"}[e.Optional])
		}
	}
	out.Printf("}\n")
}

// printMermaid numbers its nodes, since a package's name may be one of Mermaid's keywords.
func printMermaid(out *ui.Stream, nodes []node) {
	quote := func(text string) string {
		return `"` + strings.NewReplacer("#", "#35;", `"`, "#quot;", "<", "#lt;", ">", "#gt;", "|", "#124;", "`", "#96;").Replace(text) + `"`
	}
	ids := map[string]string{}
	out.Printf("graph LR\n")
	for i, n := range nodes {
		ids[n.Name] = "p" + strconv.Itoa(i)
		out.Printf("  %s[%s]\n", ids[n.Name], quote(n.label()))
	}
	for _, n := range nodes {
		for _, e := range n.Needs {
			arrow := map[bool]string{true: "-.->", false: "-->"}[e.Optional]
			if e.label() != "" {
				arrow += fmt.Sprintf("|%s|", quote(e.label()))
			}
			out.Printf("  %s %s %s\n", ids[n.Name], arrow, ids[e.Package])
		}
	}
}
