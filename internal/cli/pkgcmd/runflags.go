package pkgcmd

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
)

// addPlanOptions declares the flags that get an install or an upgrade past what would stop it.
func addPlanOptions(cmd *cobra.Command, options *api.RunOptions) {
	addNoHooks(cmd, options)
	addReplace(cmd, options)
	cmd.Flags().BoolVar(&options.SkipDryRun, "skip-dry-run", false, "continue even if the server's dry run fails; the checks of ownership and data still apply")
	cmd.Flags().BoolVar(&options.Rerender, "rerender", false, "render and apply the named packages although their charts and values are the same")
}

func addNoHooks(cmd *cobra.Command, options *api.RunOptions) {
	cmd.Flags().BoolVar(&options.NoHooks, "no-hooks", false, "run no hooks of the named packages")
}

func addReplace(cmd *cobra.Command, options *api.RunOptions) {
	cmd.Flags().BoolVar(&options.Replace, "replace", false, "delete and recreate objects that cannot be changed in place, and first delete old objects that block new ones; never deletes data")
}

// addKept declares the flags that are stored in a Package.
func (f *planFlags) addKept(cmd *cobra.Command) {
	cmd.Flags().BoolFunc("pre-pull", "before an upgrade changes anything, pull its new images onto the nodes; saved in the Package, and =false clears it", app.SwitchSetter(&f.prePull))
	addWait(cmd, &f.wait, "`when` to wait for the named packages' objects: before-hooks (the default), after-hooks or never; saved in the Package")
}

func addWait(cmd *cobra.Command, mode *api.WaitMode, usage string) {
	cmd.Flags().Var((*waitFlag)(mode), "wait", usage)
	_ = cmd.RegisterFlagCompletionFunc("wait", cobra.FixedCompletions(slices.Sorted(maps.Values(waitWords)), cobra.ShellCompDirectiveNoFileComp))
}

var waitWords = map[api.WaitMode]string{api.WaitBeforeHooks: "before-hooks", api.WaitAfterHooks: "after-hooks", api.WaitNever: "never"}

type waitFlag api.WaitMode

func (f *waitFlag) String() string { return waitWords[api.WaitMode(*f)] }
func (f *waitFlag) Type() string   { return "string" }

func (f *waitFlag) Set(value string) error {
	for mode, word := range waitWords {
		if value == word {
			*f = waitFlag(mode)
			return nil
		}
	}
	return errors.New("it takes before-hooks, after-hooks or never; without the flag, kubepkg waits as `helm --wait` does")
}
