package buildcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
)

func newPushCmd(env *app.Env) *cobra.Command {
	var flags app.RegistryFlags
	var origin artifact.Origin
	var followLinks bool
	cmd := &cobra.Command{
		Use:     "push DIR oci://REGISTRY/PATH[:TAG]",
		Short:   "Push a package tree, and print the url for its sourceRef",
		Example: "  kubepkg push packages oci://registry.example.org/trees/platform:1.4.0",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := artifact.ParseOCI(args[1]); err != nil {
				return &app.UsageError{Err: err}
			}
			client, err := env.Artifacts(&flags, "")
			if err != nil {
				return err
			}
			files, err := readTree(args[0], followLinks)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			published, err := client.PushTree(cmd.Context(), args[1], files, origin)
			if err != nil {
				return err
			}
			published.Reference.Tag = ""
			env.Out.Printf("%s\n", published.Reference.URL())
			return nil
		},
	}
	flags.Add(cmd)
	cmd.Flags().BoolVar(&followLinks, "follow-links", false, "pack a copy of what each link inside the tree points to")
	cmd.Flags().StringVar(&origin.Source, "source", "", "the `URL` of the tree's origin, for the artifact's annotations")
	cmd.Flags().StringVar(&origin.Revision, "revision", "", "the origin's `revision`, for the artifact's annotations")
	return cmd
}

func readTree(dir string, followLinks bool) (artifact.Files, error) {
	errEmpty := errors.New("there are no files")
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errEmpty
	} else if err != nil {
		return nil, err
	}
	defer root.Close()
	tree := root.FS()
	if followLinks {
		tree = artifact.FollowLinks(root)
	}
	files, err := artifact.ReadFiles(tree)
	switch {
	case errors.Is(err, artifact.ErrNotRegular) && !followLinks:
		return nil, hint.With(err, "--follow-links packs a copy of what each link inside the tree points to")
	case err == nil && len(files) == 0:
		return nil, errEmpty
	}
	return files, err
}
