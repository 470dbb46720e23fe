package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// refuseUnknownCommand is needed since cobra answers a mistyped subcommand with help and status 0.
func refuseUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return hint.With(app.Usagef("%s has no command %q", cmd.CommandPath(), args[0]), "%s", hint.DidYouMean(args[0], names))
}

// refuseUnknownTopics does the same for `help COMMAND`.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		if cmd, rest, _ := root.Find(topic); cmd.HasSubCommands() {
			return refuseUnknownCommand(cmd, rest)
		}
		return nil
	}
}

// suggestFlag adds the nearest flag to the error about an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
		return refuseUnknownCommand(cmd, cmd.Flags().Args())
	}
	if advice := insteadOfHelms(cmd, err); advice != "" {
		return hint.With(err, "%s", advice)
	}
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, "--"+flag.Name)
		}
	})
	return hint.With(err, "%s", hint.DidYouMean("--"+unknown.GetSpecifiedName(), names))
}

// Cobra's errors about a command line have no types.
var (
	wrongCount    = regexp.MustCompile(`^(accepts|requires at least) .*arg\(s\)`)
	strayArgument = regexp.MustCompile(`^unknown command (".*") for `)
	missingFlag   = regexp.MustCompile(`^required flag\(s\) "(.*)" not set$`)
	rivalFlags    = regexp.MustCompile(`none of the others can be; \[(.*)\] were all set$`)
)

// inPlainWords rewords what cobra says of a command line.
func inPlainWords(cmd *cobra.Command, err error) error {
	text, name := err.Error(), cmd.CommandPath()
	if wrongCount.MatchString(text) {
		return fmt.Errorf("%s takes %s, and got %s", name, strings.TrimPrefix(cmd.Use, cmd.Name()+" "), ui.Count(cmd.Flags().NArg(), "argument"))
	}
	if found := strayArgument.FindStringSubmatch(text); found != nil {
		return fmt.Errorf("%s takes no arguments, and got %s", name, found[1])
	}
	if found := missingFlag.FindStringSubmatch(text); found != nil {
		return fmt.Errorf("%s needs --%s", name, strings.ReplaceAll(found[1], `", "`, " and --"))
	}
	if found := rivalFlags.FindStringSubmatch(text); found != nil {
		return fmt.Errorf("--%s cannot go together", strings.ReplaceAll(found[1], " ", " and --"))
	}
	return err
}

var proposed = regexp.MustCompile("`kubepkg ([^`]+)`")

var proposedOnPlatform = regexp.MustCompile("`kubepkg (lock|diff|apply)( --[^`]*)?`")

// withPlatformFile adds the platform file of a command line to the commands that its hint proposes for the same platform.
func withPlatformFile(advice string, cmd *cobra.Command) string {
	flag := cmd.Flags().Lookup("filename")
	if flag == nil || !flag.Changed || cmd.Flags().Lookup("locked") == nil && cmd.Name() != "lock" {
		return advice
	}
	path := flag.Value.String()
	if several, ok := flag.Value.(pflag.SliceValue); ok {
		path = several.GetSlice()[0]
	}
	return proposedOnPlatform.ReplaceAllStringFunc(advice, func(command string) string {
		if strings.Contains(command, " -f ") || strings.Contains(command, "--help") {
			return command
		}
		return strings.TrimSuffix(command, "`") + " -f " + hint.Word(path) + "`"
	})
}

// withSourceFlags adds the --repo or --bundle of a command line, and the flags that go with those, to the commands that its hint proposes.
func withSourceFlags(advice string, cmd *cobra.Command) string {
	if !cmd.Flags().Changed("repo") && !cmd.Flags().Changed("bundle") {
		return advice
	}
	var given []string
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if several, ok := flag.Value.(pflag.SliceValue); ok {
			values = several.GetSlice()
		}
		for _, value := range values {
			switch {
			case !app.IsSourceFlag(flag) || value == "":
			case value == flag.NoOptDefVal:
				given = append(given, "--"+flag.Name)
			default:
				given = append(given, "--"+flag.Name+"="+hint.Word(artifact.Redact(value)))
			}
		}
	})
	return proposed.ReplaceAllStringFunc(advice, func(command string) string {
		words := strings.Fields(strings.Trim(command, "`"))[1:]
		other, _, err := cmd.Root().Find(words)
		if err != nil || other.Flags().Lookup("repo") == nil || other.Parent() != cmd.Root() || slices.Contains(words, "--help") || slices.Contains(words, "--repo") {
			return command
		}
		if other.Flags().Lookup("outdated") != nil && !slices.Contains(words, "--outdated") {
			return command // A plain list reads only the cluster.
		}
		return strings.TrimSuffix(command, "`") + " " + strings.Join(given, " ") + "`"
	})
}
