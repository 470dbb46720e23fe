package fleetcmd

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

// pauseSchema is the oldest CRD schema whose operator knows of pauses.
const pauseSchema = 5

func newPauseCmd(env *app.Env) *cobra.Command {
	return pausing(env, `true`, "%s is paused. Clusters that have started will finish, and no other cluster starts.\n", &cobra.Command{
		Use: "pause NAME", Short: "Pause a set's rollout", Example: "  kubepkg set pause platform",
	})
}

func newResumeCmd(env *app.Env) *cobra.Command {
	return pausing(env, `null`, "%s is resumed.\n", &cobra.Command{
		Use: "resume NAME", Short: "Resume a set's rollout", Example: "  kubepkg set resume platform",
	})
}

// pausing makes a command set spec.paused to a value in JSON.
func pausing(env *app.Env, value, done string, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), complete(env, &api.PackageSetList{})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, set, err := findSet(cmd.Context(), env, args[0])
		if err != nil {
			return err
		}
		if err := lease.RefuseOlderOperator(cmd.Context(), hub.Cluster, hub.Group, pauseSchema, "a pause"); err != nil {
			return err
		}
		if err := hub.Client.Patch(cmd.Context(), set, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"paused":%s}}`, value))); err != nil {
			return fmt.Errorf("%s %s: %w", cmd.Name(), set.Name, err)
		}
		env.Out.Printf(done, set.Name)
		return nil
	}
	app.AcceptYes(cmd)
	return cmd
}
