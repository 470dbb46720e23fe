package fleetcmd

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
)

func newApproveCmd(env *app.Env) *cobra.Command {
	var change string
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Approve a set's waiting gate, or its removal from all clusters",
		Long: `Approve answers the one question that "set status" shows. The answer holds for the
current change only.`,
		Example:           "  kubepkg set approve platform",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: complete(env, &api.PackageSetList{}),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, set, err := findSet(cmd.Context(), env, args[0])
			if err != nil {
				return err
			}
			paused := meta.FindStatusCondition(set.Status.Conditions, api.ConditionRolloutPaused)
			switch {
			case set.Status.PendingApproval == "" || paused == nil || paused.ObservedGeneration != set.Generation:
				return hint.With(fmt.Errorf("set %s is not waiting for approval", set.Name), "`kubepkg set status %s` shows what it waits for", set.Name)
			case change != "" && change != set.Status.Change:
				return hint.With(fmt.Errorf("set %s is at change %s, not %s", set.Name, set.Status.Change, ui.Line(change)), "review it with `kubepkg set status %s`", set.Name)
			}
			patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]string{api.AnnotationApproved: set.Status.PendingApproval}}})
			if err != nil {
				return err
			}
			what := "change " + set.Status.Change + " of " + set.Name
			if held := heldClusters(set); len(held) > 0 {
				what = fmt.Sprintf("removing %s from %s", set.Name, ui.Some(held, 5))
			}
			if err := s.Client.Patch(cmd.Context(), set, client.RawPatch(types.MergePatchType, patch)); err != nil {
				return fmt.Errorf("approve %s: %w", set.Name, err)
			}
			env.Out.Printf("Approved %s\n", ui.Line(what))
			return nil
		},
	}
	cmd.Flags().StringVar(&change, "change", "", "approve only if the set is still at the change with this `id`")
	app.AcceptYes(cmd)
	return cmd
}

func heldClusters(set *api.PackageSet) (names []string) {
	for _, c := range set.Status.Clusters {
		if c.Phase == api.ClusterHeld {
			names = append(names, c.Name)
		}
	}
	return names
}
