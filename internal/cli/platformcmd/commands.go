// Package platformcmd has the commands that lock a platform file, make one, and turn one into something else. None writes to a cluster.
package platformcmd

import (
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
)

// Commands returns lock, export and import.
func Commands(env *app.Env) []*cobra.Command {
	importing := &cobra.Command{Use: "import", Short: "Write a platform file for the releases of a cluster or a helmfile", GroupID: app.GroupPlatform}
	importing.AddCommand(newImportClusterCmd(env), newImportHelmfileCmd(env))
	return []*cobra.Command{newLockCmd(env), newExportCmd(env), importing}
}
