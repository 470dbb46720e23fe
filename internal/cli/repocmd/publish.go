package repocmd

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

func newPublishCmd(env *app.Env) *cobra.Command {
	var registry app.RegistryFlags
	cmd := &cobra.Command{
		Use:     "publish INDEX oci://REGISTRY/PATH[:TAG]",
		Short:   "Put an index, with its signatures and roots, into a registry",
		Long:    "Publish pushes the index and all that vouches for it as one artifact, so no client sees half of it.",
		Example: "  kubepkg repo publish site/index.yaml oci://registry.example.org/kubepkg/index",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := artifact.ParseOCI(args[1]); err != nil {
				return &app.UsageError{Err: err}
			}
			client, err := env.Artifacts(&registry, "")
			if err != nil {
				return err
			}
			text, err := artifact.ReadFile(args[0], trust.MaxIndexSize)
			if err != nil {
				return err
			}
			if _, err := repo.ReadIndex(text); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			files, err := trust.Companions(os.DirFS(filepath.Dir(args[0])), filepath.Base(args[0]), text, artifact.IndexName)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if len(files) == 0 {
				env.Warn(args[0] + " has no signature beside it")
			}
			files[artifact.IndexName] = text
			digest, err := client.PushSite(cmd.Context(), args[1], files)
			if err != nil {
				return err
			}
			env.Out.Printf("Published %s to %s (%s)\n", ui.Count(len(files), "file"), args[1], digest)
			return nil
		},
	}
	registry.Add(cmd)
	return cmd
}
