// Package fleetcmd holds the commands for a hub's Clusters and PackageSets.
package fleetcmd

import (
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
)

// Commands returns `cluster` and `set`.
func Commands(env *app.Env) []*cobra.Command {
	cluster := &cobra.Command{Use: "cluster", Short: "Register the members of a fleet with its hub", GroupID: app.GroupClusters}
	cluster.AddCommand(newAddCmd(env), newClusterListCmd(env), newRemoveCmd(env))
	set := &cobra.Command{Use: "set", Short: "Follow and steer the rollouts of PackageSets", GroupID: app.GroupClusters}
	set.AddCommand(newSetListCmd(env), newStatusCmd(env), newPlanCmd(env), newApproveCmd(env), newPauseCmd(env), newResumeCmd(env), newRollbackCmd(env))
	return []*cobra.Command{cluster, set}
}
