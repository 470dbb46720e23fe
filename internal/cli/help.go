package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
)

// helpWidth is that of the narrowest terminal in common use.
const helpWidth = 80

// Cobra keeps them in a global map.
var addTemplateFuncs = sync.OnceFunc(func() {
	cobra.AddTemplateFunc("ownFlags", describeOwnFlags)
	cobra.AddTemplateFunc("wrapped", describeFlags)
	cobra.AddTemplateFunc("reflowed", reflow)
})

// arrangeHelp sorts a command's flags into groups, with the common ones first.
func arrangeHelp(root *cobra.Command) {
	addTemplateFuncs()
	root.SetHelpTemplate(strings.Replace(root.HelpTemplate(), "{{. | ", "{{reflowed . | ", 1))
	root.SetUsageTemplate(strings.NewReplacer(
		".LocalFlags.FlagUsages", "ownFlags .", ".InheritedFlags.FlagUsages", "wrapped .InheritedFlags",
		"{{if .Runnable}}", "{{if not .HasAvailableSubCommands}}",
	).Replace(root.UsageTemplate()))
}

// softBreak is a line's end inside a paragraph.
var softBreak = regexp.MustCompile(`(\S)\n(\S)`)

func reflow(text string) string {
	return ui.Wrap(softBreak.ReplaceAllString(text, "$1 $2"), 0, "", helpWidth)
}

// describeFlags puts a description below its flag if the flag is long, so that one long name does not squeeze all of them.
func describeFlags(flags *pflag.FlagSet) string {
	const column = 30
	indent := strings.Repeat(" ", column)
	var text strings.Builder
	flags.VisitAll(func(flag *pflag.Flag) {
		var alone pflag.FlagSet
		alone.AddFlag(flag)
		name, usage, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "   ")
		if flag.Shorthand == "" {
			name = "    " + name
		}
		if name = fmt.Sprintf("  %-*s  ", column-4, name); len(name) > column {
			name = strings.TrimRight(name, " ") + "\n" + indent
		}
		if !flag.Hidden {
			text.WriteString(name + ui.Wrap(usage, column, indent, helpWidth) + "\n")
		}
	})
	return text.String()
}

type flagGroup struct {
	title string
	has   func(*pflag.Flag) bool
}

func named(names string) func(*pflag.Flag) bool {
	return func(flag *pflag.Flag) bool { return slices.Contains(strings.Fields(names), flag.Name) }
}

// flagGroups follow the common flags, in this order. A flag goes into the last group that has it.
var flagGroups = []flagGroup{
	{"More Flags", func(*pflag.Flag) bool { return true }},
	{"Values and Patches", named("set-file set-json set-literal set-string unset patch unpatch")},
	{"Cluster Settings", named("backend values-secret namespace-label require-signed strict-permissions rewrite-images image-pull-secret")},
	{"Source Flags", app.IsSourceFlag},
}

var isCommon = named("yes namespace name values set filename env diff dry-run timeout output variant latest exit-code prune help")

func describeOwnFlags(cmd *cobra.Command) string {
	// Few flags read best as one list.
	const many = 12
	own := 0
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !app.IsSourceFlag(flag) {
			own++
		}
	})
	isGrouped := own > many && cmd.Flags().Lookup("repo") != nil
	common, grouped := &pflag.FlagSet{}, make([]pflag.FlagSet, len(flagGroups))
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		into := common
		for i, group := range flagGroups {
			if group.has(flag) && (app.IsSourceFlag(flag) || isGrouped && !isCommon(flag)) {
				into = &grouped[i]
			}
		}
		into.AddFlag(flag)
	})
	text := describeFlags(common)
	for i, group := range flagGroups {
		if grouped[i].HasAvailableFlags() {
			text += "\n" + group.title + ":\n" + describeFlags(&grouped[i])
		}
	}
	return text
}
