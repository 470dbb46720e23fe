package pkgcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/inspect"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	pkgstatus "github.com/kubepkg/kubepkg/internal/install/status"
)

type statusView struct {
	packageView
	Needs      []string                  `json:"needs,omitempty"`
	NeededBy   []string                  `json:"neededBy,omitempty"`
	Broken     string                    `json:"broken,omitempty"`
	Available  string                    `json:"availableVersion,omitempty"`
	Drift      string                    `json:"drift,omitempty"`
	Diagnosis  string                    `json:"diagnosis,omitempty"`
	Retry      *api.RetryStatus          `json:"retry,omitempty"`
	Components []inspect.ComponentHealth `json:"components"`
	Leftovers  []objectView              `json:"leftovers,omitempty"`
}

func newStatusCmd(env *app.Env) *cobra.Command {
	var format app.Format
	cmd := &cobra.Command{
		Use:               "status NAME",
		Short:             "Show a package's components, their health, and what is wrong",
		Example:           "  kubepkg status shop",
		GroupID:           app.GroupInspect,
		Args:              onePackage,
		ValidArgsFunction: env.CompleteInstalled,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := findInstalled(cmd.Context(), env, args[0])
			if err != nil {
				return err
			}
			warnOfUnread(env, p.record)
			view, err := statusOf(cmd.Context(), p)
			if err != nil {
				return err
			}
			return app.Report(env, format, view, func() {
				printStatus(env.Out, view)
				printLeftovers(env.Out, view)
			})
		},
	}
	app.AddOutput(cmd, &format)
	return cmd
}

func statusOf(ctx context.Context, p installedPackage) (statusView, error) {
	components, err := inspect.Health(ctx, p.store, p.state.Settings, p.record)
	if err != nil {
		return statusView{}, err
	}
	status := &p.record.Package.Status
	view := statusView{
		packageView: packageViewOf(p.record, true), Needs: p.choice.Needs, Broken: p.choice.Broken,
		Diagnosis: pkgstatus.DiagnosisOf(status), Retry: status.Retry, Components: append([]inspect.ComponentHealth{}, components...),
	}
	leftovers, err := inspect.Leftovers(ctx, p.store, p.state, p.record)
	if err != nil {
		return statusView{}, err
	}
	if len(leftovers) > 0 {
		redactor := observe.Redactor(ctx, p.store, p.state.Settings, p.record)
		for _, left := range leftovers {
			view.Leftovers = append(view.Leftovers, objectViewOf(left, redactor))
		}
	}
	for _, requirer := range p.choice.RequiredBy {
		view.NeededBy = append(view.NeededBy, requirer.Name)
	}
	view.NeededBy, view.Available = slices.Compact(view.NeededBy), status.AvailableVersion
	if held := meta.FindStatusCondition(status.Conditions, api.ConditionHeldBack); held != nil {
		view.HeldBack = held.Message
	}
	if meta.IsStatusConditionTrue(status.Conditions, api.ConditionDrifted) {
		view.Drift = meta.FindStatusCondition(status.Conditions, api.ConditionDrifted).Message
	}
	return view, nil
}

func printStatus(out *ui.Stream, v statusView) {
	status := v.status()
	if v.Ready && slices.ContainsFunc(v.Components, func(c inspect.ComponentHealth) bool { return !c.Healthy }) {
		status = ui.Cell{Text: "applied, but not healthy now", Style: ui.Red}
	}
	out.Printf("%s: %s\n", out.Paint(ui.Bold, strings.TrimSpace(v.Name+" "+versionText(v.Version))), out.Paint(status.Style, status.Text))
	if v.Reason != api.ReasonSucceeded {
		out.Printf("%s\n", ui.Indent(ui.Text(out.Advice(v.Message)), "  "))
	}
	if v.Diagnosis != "" {
		out.Printf("%s\n", ui.Indent(ui.Text(v.Diagnosis), "  "))
	}
	facts := &ui.Table{Indent: "  "}
	fact := func(title, text string) {
		if text != "" {
			facts.Cells(ui.Cell{Text: title, Style: ui.Dim}, ui.Cell{Text: text})
		}
	}
	if v.Revision > 0 {
		fact("revision", strconv.FormatInt(v.Revision, 10))
	}
	fact("variant", v.Variant)
	fact("constraint", v.Constraint)
	if fact("chart", v.Chart); v.Chart == "" {
		fact("repository", v.Repository)
	}
	fact("available", v.Available)
	fact("note", strings.Join(v.marks(), ", "))
	fact("needs", strings.Join(v.Needs, ", "))
	fact("needed by", strings.Join(v.NeededBy, ", "))
	fact("broken", v.Broken)
	fact("held back", v.HeldBack)
	fact("drift", v.Drift)
	if v.Retry != nil && v.Retry.NextAttempt != nil {
		fact("next try", fmt.Sprintf("%s, after %s", v.Retry.NextAttempt.UTC().Format(time.RFC3339), ui.Count(int(v.Retry.Attempts), "failure")))
	}
	out.Printf("\n")
	facts.Print(out)
	if len(v.Components) == 0 {
		return
	}
	table := ui.NewTable("COMPONENT", "RELEASE", "CHART", "STATUS", "HEALTH")
	for _, c := range v.Components {
		health := ui.Cell{Text: "healthy", Style: ui.Green}
		if !c.Healthy {
			health = ui.Cell{Text: "not healthy", Style: ui.Red}
		}
		table.Cells(ui.Cell{Text: c.Name}, ui.Cell{Text: c.Release.String()}, ui.Cell{Text: cmp.Or(c.Chart, "-")}, ui.Cell{Text: c.Status}, health)
	}
	lines := table.Lines(out)
	out.Printf("\n%s\n", lines[0])
	for i, c := range v.Components {
		out.Printf("%s\n", lines[i+1])
		for _, problem := range c.Problems {
			out.Printf("  %s\n", ui.Line(problem))
		}
		for _, warning := range c.Warnings {
			out.Printf("  %s %s\n", out.Paint(ui.Yellow, "warning:"), ui.Line(warning))
		}
	}
}

func printLeftovers(out *ui.Stream, v statusView) {
	if len(v.Leftovers) == 0 {
		return
	}
	data, others := splitData(v.Leftovers)
	out.Printf("\n%s\n", out.Paint(ui.Bold, "Leftovers"))
	for _, left := range slices.Concat(data, others) {
		out.Printf("  %s\n", ui.Line(left))
	}
	out.Printf("A later revision reuses them if it renders them. To delete them, pass --delete-data or remove the package.\n")
}
