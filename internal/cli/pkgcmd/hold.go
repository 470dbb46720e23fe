package pkgcmd

import (
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

func newHoldCmd(env *app.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hold NAME...",
		Short: "Keep packages at their versions, until unhold",
		Long: `Keep packages at their versions, until unhold. Neither upgrade, nor a package that
needs a newer one, nor the operator moves them. Their values can still be changed,
and they can still be rolled back or removed.`,
		Example: "  kubepkg hold postgres",
	}
	return holding(cmd, env, true, func(record *state.Record) {
		env.Out.Printf("%s is held at %s.\n", record.Name, versionText(record.Running().Spec.VersionOrUnversioned()))
	})
}

func newUnholdCmd(env *app.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unhold NAME...",
		Short:   "Allow upgrades of held packages again",
		Long:    "Allow upgrades of held packages again. If the operator runs, it then follows their constraints.",
		Example: "  kubepkg unhold postgres",
	}
	return holding(cmd, env, false, func(record *state.Record) {
		if record.Package.IsHeld() {
			env.Out.Printf("%s is no longer held.\n", record.Name)
		} else if record.Held() == "" {
			env.Out.Printf("%s was not held.\n", record.Name)
		}
		if by := record.Held(); by != "" {
			env.Infof("A %s holds %s; `kubepkg upgrade %[2]s` lifts that.", by, record.Name)
		}
	})
}

func holding(cmd *cobra.Command, env *app.Env, held bool, report func(*state.Record)) *cobra.Command {
	cmd.GroupID, cmd.Args, cmd.ValidArgsFunction = app.GroupPackages, needsPackages, env.CompleteInstalled
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		on, err := env.Store()
		if err != nil {
			return err
		}
		records, err := install.SetHeld(cmd.Context(), on, names, held)
		for _, record := range records {
			report(record)
		}
		return err
	}
	app.AcceptYes(cmd)
	return cmd
}
