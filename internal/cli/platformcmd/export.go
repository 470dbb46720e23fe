package platformcmd

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/platform/export"
)

func newExportCmd(env *app.Env) *cobra.Command {
	var (
		flags          app.PlatformFlags
		sources        app.SourceFlags
		format, output string
	)
	formats := map[string]func(context.Context, export.Input) ([]byte, error){"manifests": export.Manifests, "helmfile": export.Helmfile}
	cmd := &cobra.Command{
		Use:   "export --format manifests|helmfile",
		Short: "Write a platform as manifests for the operator, or as a helmfile",
		Long: `Write one environment of a platform file at its locked versions, with no cluster.
Nothing that is encrypted is written in the clear.`,
		Example: `  kubepkg export --format manifests --env production --locked -o clusters/production.yaml
  kubepkg export --format helmfile -o helmfile.yaml`,
		GroupID: app.GroupPlatform,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if formats[format] == nil {
				return app.Usagef("--format must be manifests or helmfile")
			}
			read, err := env.ReadPlatform(cmd.Context(), &flags, &sources)
			if err != nil {
				return err
			}
			session, planned, err := env.ImaginePlatform(cmd.Context(), read, &flags, &sources, nil)
			if err != nil {
				return err
			}
			defer session.Set.Close()
			for _, warning := range planned.Warnings {
				env.Warn(warning)
			}
			if err := planned.Err(); err != nil {
				env.Warn("without a cluster, " + err.Error())
			}
			text, err := formats[format](cmd.Context(), export.Input{Platform: session.Platform, Plan: planned, Dir: filepath.Dir(output), Warn: env.Warn})
			if err != nil {
				return err
			}
			return env.WriteOutput(output, text)
		},
	}
	flags.AddFile(cmd)
	flags.AddEnvironment(cmd)
	flags.AddLocked(cmd)
	flags.AddImagined(cmd)
	sources.Add(cmd)
	cmd.Flags().StringVar(&format, "format", "", "`what` to write: manifests or helmfile")
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `file` to write (default standard output)")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"manifests", "helmfile"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
