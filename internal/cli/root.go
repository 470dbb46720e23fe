// Package cli is the command line: flags in, text out.
package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/buildcmd"
	"github.com/kubepkg/kubepkg/internal/cli/bundlecmd"
	"github.com/kubepkg/kubepkg/internal/cli/checkcmd"
	"github.com/kubepkg/kubepkg/internal/cli/fleetcmd"
	"github.com/kubepkg/kubepkg/internal/cli/operatorcmd"
	"github.com/kubepkg/kubepkg/internal/cli/pkgcmd"
	"github.com/kubepkg/kubepkg/internal/cli/platformcmd"
	"github.com/kubepkg/kubepkg/internal/cli/rendercmd"
	"github.com/kubepkg/kubepkg/internal/cli/repocmd"
	"github.com/kubepkg/kubepkg/internal/cli/trustcmd"
	"github.com/kubepkg/kubepkg/internal/version"
)

// NewRoot builds the tree of commands.
func NewRoot(env *app.Env) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubepkg",
		Short: "A package manager for Kubernetes",
		Long: `kubepkg installs packages of Helm charts from signed repositories. It works out
what each one needs, shows the plan, and applies it in the right order.`,
		Example: `  kubepkg repo add main https://packages.example.org/index.yaml --public-key release.pub
  kubepkg search ingress
  kubepkg install cert-manager`,
	}
	setUpRoot(root, env)
	root.AddGroup(
		&cobra.Group{ID: app.GroupPackages, Title: "Change packages:"},
		&cobra.Group{ID: app.GroupInspect, Title: "Look at packages:"},
		&cobra.Group{ID: app.GroupPlatform, Title: "A platform in one file, for apply:"},
		&cobra.Group{ID: app.GroupPublish, Title: "Repositories and publishing:"},
		&cobra.Group{ID: app.GroupClusters, Title: "Air gaps, the operator and fleets:"},
	)
	root.AddCommand(slices.Concat(
		[]*cobra.Command{newVersionCmd(env), newCRDsCmd(env)},
		pkgcmd.Commands(env),
		platformcmd.Commands(env),
		checkcmd.Commands(env),
		rendercmd.Commands(env),
		repocmd.Commands(env),
		operatorcmd.Commands(env),
		fleetcmd.Commands(env),
		trustcmd.Commands(env),
		buildcmd.Commands(env),
		bundlecmd.Commands(env),
	)...)
	root.InitDefaultCompletionCmd()
	refuseUnknownTopics(root)
	walk(root, func(cmd *cobra.Command) {
		if !cmd.Runnable() {
			cmd.Args, cmd.RunE = refuseUnknownCommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	})
	return root
}

// newOperatorRoot is the program under the name of kubepkg 1.3's operator.
func newOperatorRoot(env *app.Env) *cobra.Command {
	root := operatorcmd.NewRunCmd(env)
	root.Use, root.Example = operatorcmd.ProgramName, strings.ReplaceAll(root.Example, "kubepkg operator run", operatorcmd.ProgramName)
	setUpRoot(root, env)
	return root
}

func setUpRoot(root *cobra.Command, env *app.Env) {
	root.SilenceUsage, root.SilenceErrors, root.Version = true, true, version.String()
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		routeLibraryLogs(env)
		return env.Prepare()
	}
	root.SetOut(env.Out)
	root.SetErr(env.Err)
	root.SetFlagErrorFunc(suggestFlag)
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version")
	arrangeHelp(root)
	env.AddFlags(root.PersistentFlags())
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}
