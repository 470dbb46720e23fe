package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// helmHabits say what to do in place of a flag that Helm has, and that these commands lack.
var helmHabits = []struct {
	commands, flags []string
	advice          string
}{
	{[]string{"install", "upgrade", "plan", "template", "show"}, []string{"version"}, "a version follows the name, as in `kubepkg install NAME@1.2.3`"},
	{[]string{"install", "upgrade"}, []string{"atomic", "rollback-on-failure"}, "`kubepkg install CHART --rollback-safe` has failed upgrades of a chart rolled back from then on"},
	{[]string{"install", "upgrade"}, []string{"create-namespace"}, "leave it out, since a missing namespace is always created"},
	{[]string{"install", "upgrade"}, []string{"reuse-values", "reset-then-reuse-values"}, "leave it out, since values are always kept"},
	{[]string{"install", "upgrade"}, []string{"reset-values"}, "values are kept until you drop them, with `kubepkg install NAME --unset PATH`"},
	{[]string{"install", "upgrade"}, []string{"force"}, "--replace recreates the objects that cannot be updated"},
	{[]string{"install", "upgrade"}, []string{"install", "i"}, "`kubepkg install` installs a package, and also changes one that is installed"},
	{[]string{"upgrade"}, []string{"set", "set-string", "set-json", "set-file", "set-literal", "values", "f"}, "give new values to `kubepkg install NAME`, which also changes an installed package"},
	{
		[]string{"list", "status", "history", "rollback", "upgrade", "remove", "test", "values", "manifest", "notes", "hooks"}, []string{"namespace", "n", "all-namespaces", "A"},
		"leave it out, since a package has one name in the whole cluster",
	},
}

// insteadOfHelms returns the advice for an error about one of Helm's flags, or "".
func insteadOfHelms(cmd *cobra.Command, err error) string {
	if invalid, found := errors.AsType[*pflag.InvalidValueError](err); found && invalid.GetFlag().Name == "dry-run" {
		return "--dry-run takes no value, and always checks with the API server"
	}
	if unknown, found := errors.AsType[*pflag.NotExistError](err); found {
		for _, habit := range helmHabits {
			if slices.Contains(habit.commands, cmd.Name()) && slices.Contains(habit.flags, unknown.GetSpecifiedName()) {
				return habit.advice
			}
		}
	}
	return ""
}
