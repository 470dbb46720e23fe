package fleetcmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/rollout"
)

// setPlan is the JSON of `set plan`, for one set.
type setPlan struct {
	Name     string                `json:"name"`
	Change   string                `json:"change"`
	Clusters []rollout.ClusterPlan `json:"clusters"`
	// Pace says how the change would go from cluster to cluster.
	Pace []string `json:"pace,omitempty"`
}

func (p setPlan) changes() bool {
	return slices.ContainsFunc(p.Clusters, func(c rollout.ClusterPlan) bool { return len(c.Edits) > 0 })
}

func newPlanCmd(env *app.Env) *cobra.Command {
	var format app.Format
	var file string
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what the PackageSets in a file would do to each cluster",
		Long: `Compare the PackageSets in a file with what each cluster has from them, and change
nothing. It asks only the hub, so it shows packages, versions and fields, and no objects.`,
		Example: "  kubepkg set plan -f platform.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plans, err := planSets(cmd.Context(), env, file)
			if err != nil {
				return err
			}
			err = app.Report(env, format, plans, func() {
				for _, plan := range plans {
					printPlan(env.Out, plan)
				}
			})
			if err == nil && exitCode && slices.ContainsFunc(plans, setPlan.changes) {
				return app.ErrDifferences
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&file, "filename", "f", "", "the `file` with the sets, or - for standard input")
	_ = cmd.MarkFlagRequired("filename")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 3 if any cluster would change")
	app.AddOutput(cmd, &format)
	return cmd
}

func planSets(ctx context.Context, env *app.Env, file string) (plans []setPlan, err error) {
	var stored api.PackageSetList
	var clusters api.ClusterList
	hub, err := listInto(ctx, env, &stored)
	if err != nil {
		return nil, err
	}
	sets, err := readSets(env, file, hub.Group)
	if err != nil {
		return nil, err
	}
	if _, err := listInto(ctx, env, &clusters); err != nil {
		return nil, err
	}
	for _, set := range sets {
		var before *api.PackageSet
		if i := slices.Index(namesIn(&stored), set.Name); i >= 0 {
			before = &stored.Items[i]
			// `kubectl apply` leaves a pause alone that the file does not mention.
			set.Status, set.Spec.Paused = before.Status, set.Spec.Paused || before.Spec.Paused
		}
		next, err := rollout.Desire(set)
		if err != nil {
			return nil, hint.With(fmt.Errorf("%s: PackageSet %s: %w", file, set.Name, err), "fix the file; `kubectl explain packageset.spec` lists the fields")
		}
		plan := setPlan{Name: set.Name, Change: next.Change, Clusters: append([]rollout.ClusterPlan{}, rollout.Preview(before, next, clusters.Items)...)}
		plan.Pace = paceOf(&set.Spec, plan.Clusters)
		plans = append(plans, plan)
	}
	return plans, nil
}

func readSets(env *app.Env, file, group string) (sets []*api.PackageSet, err error) {
	var data []byte
	if file == "-" {
		data, err = yamlfile.ReadAll("standard input", os.Stdin)
	} else {
		data, err = yamlfile.Read(file)
	}
	if err != nil {
		return nil, err
	}
	documents, err := yamlfile.Parse(file, data)
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		if document.Field("kind") != "PackageSet" || !strings.HasPrefix(document.Field("apiVersion"), group+"/") {
			continue
		}
		set := &api.PackageSet{}
		warnings, err := document.Decode(set)
		if err != nil {
			return nil, err
		}
		for _, warning := range warnings {
			env.Warn(warning.String())
		}
		sets = append(sets, set)
	}
	if len(sets) == 0 {
		return nil, hint.With(fmt.Errorf("%s has no PackageSet", file), "one starts with `apiVersion: %s` and `kind: PackageSet`", api.GroupVersion(group))
	}
	return sets, nil
}

func paceOf(spec *api.PackageSetSpec, clusters []rollout.ClusterPlan) (lines []string) {
	pace := cmp.Or(spec.Rollout, &api.Rollout{})
	if spec.Paused {
		lines = append(lines, "The set is paused, so no cluster starts.")
	}
	switch {
	case spec.Rollout == nil:
		lines = append(lines, "All clusters get it at once.")
	case pace.Canary == nil:
	case slices.ContainsFunc(clusters, func(c rollout.ClusterPlan) bool { return c.Canary }):
		lines = append(lines, "The canaries go first.")
	default:
		lines = append(lines, "No cluster matches rollout.canary, so none starts.")
	}
	if pace.Soak != nil {
		lines = append(lines, fmt.Sprintf("Each cluster must stay healthy for %s.", pace.Soak.Duration))
	}
	for i, gate := range pace.Gates {
		lines = append(lines, fmt.Sprintf("The gate %s must open.", rollout.GateName(i, gate)))
	}
	if pace.MaxInProgress > 0 {
		lines = append(lines, fmt.Sprintf("It works on %s at a time.", ui.Count(int(pace.MaxInProgress), "cluster")))
	}
	return lines
}

// printPlan shows clusters together that get the same.
func printPlan(out *ui.Stream, plan setPlan) {
	out.Printf("%s, change %s\n", out.Paint(ui.Bold, ui.Line(plan.Name)), plan.Change)
	if len(plan.Clusters) == 0 {
		out.Printf("It selects no cluster.\n")
		return
	}
	for rest := slices.Clone(plan.Clusters); len(rest) > 0; {
		first, names := rest[0], []string{}
		rest = slices.DeleteFunc(rest, func(c rollout.ClusterPlan) bool {
			alike := c.Canary == first.Canary && c.Leaves == first.Leaves && api.EqualJSON(c.Edits, first.Edits)
			if alike {
				names = append(names, c.Cluster)
			}
			return alike
		})
		title := strings.Join(names, ", ")
		if first.Canary {
			title += " (canary)"
		} else if first.Leaves {
			title += " (no longer selected)"
		}
		out.Printf("\n%s\n", out.Paint(ui.Bold, ui.Line(title)))
		printEdits(out, first.Edits)
	}
	if plan.changes() && len(plan.Pace) > 0 {
		out.Printf("\n%s\n", ui.Text(strings.Join(plan.Pace, "\n")))
	}
}

func printEdits(out *ui.Stream, edits []rollout.Edit) {
	if len(edits) == 0 {
		out.Printf("  no change\n")
	}
	table := &ui.Table{Indent: "  "}
	for _, edit := range edits {
		action, name, note := ui.Cell{Text: edit.Action}, edit.Name, ui.Some(edit.Fields, 4)
		if edit.Kind != "Package" {
			name = strings.ToLower(edit.Kind) + " " + name
		} else if edit.Action == "remove" {
			action.Style, note = ui.Red, "with its data, unless its dataPolicy is Retain"
		}
		versions := strings.Join(slices.DeleteFunc([]string{edit.From, edit.To}, func(text string) bool { return text == "" }), " → ")
		table.Cells(action, ui.Cell{Text: name}, ui.Cell{Text: versions}, ui.Cell{Text: note})
	}
	table.Print(out)
}
