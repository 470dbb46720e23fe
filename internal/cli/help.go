package cli

import (
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubepkg/kubepkg/internal/cli/app"
)

// helpWidth is where the descriptions of flags wrap.
const helpWidth = 110

// Cobra keeps them in a global map.
var addTemplateFuncs = sync.OnceFunc(func() {
	cobra.AddTemplateFunc("ownFlags", describeOwnFlags)
	cobra.AddTemplateFunc("wrapped", describeFlags)
})

// arrangeHelp lists a command's own flags ahead of the source flags, which are many and the same everywhere.
func arrangeHelp(root *cobra.Command) {
	addTemplateFuncs()
	root.SetUsageTemplate(strings.NewReplacer(
		".LocalFlags.FlagUsages", "ownFlags .", ".InheritedFlags.FlagUsages", "wrapped .InheritedFlags",
		"{{if .Runnable}}", "{{if not .HasAvailableSubCommands}}",
	).Replace(root.UsageTemplate()))
}

func describeFlags(flags *pflag.FlagSet) string { return flags.FlagUsagesWrapped(helpWidth) }

func describeOwnFlags(cmd *cobra.Command) string {
	var own, sources pflag.FlagSet
	own.SortFlags, sources.SortFlags = true, true
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if app.IsSourceFlag(flag) {
			sources.AddFlag(flag)
		} else {
			own.AddFlag(flag)
		}
	})
	if !sources.HasFlags() {
		return describeFlags(&own)
	}
	return describeFlags(&own) + "\nSource Flags:\n" + describeFlags(&sources)
}
