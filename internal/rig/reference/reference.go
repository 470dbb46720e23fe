// Package reference writes the references in docs/ from the commands and the CRDs.
package reference

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli"
	"github.com/kubepkg/kubepkg/internal/cli/app"
)

//go:generate go test . -update

const notice = "<!-- Written by `make generate`. Edit the code, not this file. -->\n"

// cell makes text safe for a table.
func cell(text string) string {
	return strings.NewReplacer("|", `\|`, "<", "&lt;").Replace(strings.Join(strings.Fields(text), " "))
}

// CLI describes every command.
func CLI() string {
	root := cli.NewRoot(app.NewEnv(strings.NewReader(""), io.Discard, io.Discard))
	sources := &cobra.Command{}
	new(app.SourceFlags).Add(sources)
	var page strings.Builder
	page.WriteString(notice + `# Commands

Results go to standard output, and all else to standard error. The exit status is 0 when done,
1 when failed or refused, 2 for wrong usage, and 3 for differences under ` + "`--exit-code`" + `.

| Command | Does |
|---|---|
`)
	commands := runnable(root)
	for _, cmd := range commands {
		name := strings.TrimPrefix(cmd.CommandPath(), "kubepkg ")
		fmt.Fprintf(&page, "| [%s](#%s) | %s |\n", name, strings.ReplaceAll(name, " ", "-"), cell(cmd.Short))
	}
	page.WriteString("\n## Flags of every command\n")
	writeFlags(&page, root.PersistentFlags(), nil)
	page.WriteString("\n## Source flags\n\nThey say where packages are looked up. Without `--repo`, the cluster's Repositories are used.\n")
	writeFlags(&page, sources.Flags(), nil)
	for _, cmd := range commands {
		fmt.Fprintf(&page, "\n## %s\n\n```\n%s\n```\n\n", strings.TrimPrefix(cmd.CommandPath(), "kubepkg "), strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		page.WriteString(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")) + "\n")
		if cmd.Example != "" {
			fmt.Fprintf(&page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
		}
		if repo := cmd.Flags().Lookup("repo"); repo != nil && app.IsSourceFlag(repo) {
			page.WriteString("\nIt takes the [source flags](#source-flags).\n")
		}
		writeFlags(&page, cmd.LocalNonPersistentFlags(), app.IsSourceFlag)
	}
	return page.String()
}

func runnable(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		switch {
		case !cmd.IsAvailableCommand():
		case cmd.Name() == "completion":
			cmd.Use, cmd.Long = "completion bash|fish|powershell|zsh", ""
			commands = append(commands, cmd)
		case cmd.HasAvailableSubCommands():
			commands = append(commands, runnable(cmd)...)
		default:
			commands = append(commands, cmd)
		}
	}
	return commands
}

func writeFlags(page *strings.Builder, flags *pflag.FlagSet, except func(*pflag.Flag) bool) {
	header := "\n| Flag | Meaning |\n|---|---|\n"
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || except != nil && except(flag) {
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + argument)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		fmt.Fprintf(page, "%s| `%s` | %s |\n", header, strings.ReplaceAll(name, "|", `\|`), cell(usage))
		header = ""
	})
}

// elsewhere are the fields whose inside is described in another place.
var elsewhere = map[string]string{
	"spec.snapshot.source":     "a PackageSource's spec",
	"spec.snapshot.package":    "a Package's spec",
	"spec.packages[].spec":     "a Package's spec",
	"spec.repositories[].spec": "a Repository's spec",
	"spec.clusterSelector":     "label selector",
	"spec.rollout.canary":      "label selector",
	"spec.permissions.rules":   "list of RBAC rules",
	"status.conditions":        "list of conditions",
}

// API describes every field of the six kinds.
func API() (string, error) {
	crds, err := api.CRDs(api.DefaultGroup)
	if err != nil {
		return "", err
	}
	var page strings.Builder
	fmt.Fprintf(&page, notice+"# API\n\nAll kinds are cluster-scoped, in `%s` or the group of `--api-group`. The versions %s are deprecated, and have the same schema.\n",
		api.GroupVersion(api.DefaultGroup), strings.Join(api.DeprecatedVersions, " and "))
	for _, crd := range crds {
		schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Fprintf(&page, "\n## %s\n\n%s", crd.Spec.Names.Kind, cell(schema.Description))
		if names := crd.Spec.Names.ShortNames; len(names) > 0 {
			fmt.Fprintf(&page, " Short names: `%s`.", strings.Join(names, "`, `"))
		}
		page.WriteString("\n\n| Field | Type | Meaning |\n|---|---|---|\n")
		for _, part := range []string{"spec", "status"} {
			writeFields(&page, part, schema.Properties[part])
		}
	}
	return page.String(), nil
}

func writeFields(page *strings.Builder, path string, schema apiextensionsv1.JSONSchemaProps) {
	switch {
	case elsewhere[path] != "":
	case schema.Items != nil:
		writeFields(page, path+"[]", *schema.Items.Schema)
	case schema.AdditionalProperties != nil:
		writeFields(page, path+".*", *schema.AdditionalProperties.Schema)
	default:
		for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
			field := schema.Properties[name]
			kind := cmp.Or(elsewhere[path+"."+name], typeOf(field))
			if slices.Contains(schema.Required, name) {
				kind += ", required"
			}
			fmt.Fprintf(page, "| `%s.%s` | %s | %s |\n", path, name, kind, cell(field.Description))
			writeFields(page, path+"."+name, field)
		}
	}
}

func typeOf(schema apiextensionsv1.JSONSchemaProps) string {
	var choices []string
	for _, choice := range schema.Enum {
		choices = append(choices, "`"+strings.Trim(string(choice.Raw), `"`)+"`")
	}
	switch {
	case choices != nil:
		return strings.Join(choices, " or ")
	case schema.Items != nil:
		return "list of " + typeOf(*schema.Items.Schema)
	case schema.AdditionalProperties != nil:
		return "map of " + typeOf(*schema.AdditionalProperties.Schema)
	case schema.Format == "date-time":
		return "time"
	}
	return cmp.Or(schema.Type, "free-form")
}
