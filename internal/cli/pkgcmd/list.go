package pkgcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// packageView is the JSON of an installed package. Its keys are a contract.
type packageView struct {
	Name     string `json:"name"`
	Version  string `json:"version"`
	Variant  string `json:"variant"`
	Revision int64  `json:"revision"`
	Ready    bool   `json:"ready"`
	Reason   string `json:"reason"`

	Message    string `json:"message,omitempty"`
	Constraint string `json:"constraint,omitempty"`
	Repository string `json:"repository,omitempty"`
	Dependency bool   `json:"dependency,omitempty"`
	// Held is rollback or lock.
	Held      string `json:"held,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
	// Wanted, Latest and HeldBack are for --outdated.
	Wanted   string `json:"wanted,omitempty"`
	Latest   string `json:"latest,omitempty"`
	HeldBack string `json:"heldBack,omitempty"`
}

func packageViewOf(record *state.Record) packageView {
	pkg := record.Package
	view := packageView{
		Name: record.Name, Version: pkg.Status.Version, Variant: record.RunningVariant(), Revision: pkg.Status.CurrentRevision,
		Reason: api.ReasonProgressing, Message: "not applied yet",
		Constraint: pkg.Spec.Version, Dependency: pkg.IsDependency(), Held: record.Held(), Suspended: pkg.Spec.Suspend,
	}
	if good := record.LastGood(); good != nil {
		view.Version, view.Variant, view.Revision = good.Spec.Version, cmp.Or(good.Spec.Variant, api.DefaultVariant), good.Spec.Revision
	}
	if source := record.Running(); source != nil {
		view.Repository = source.Labels[api.LabelRepository]
	}
	ready := record.Ready()
	switch {
	case record.Terminating() && (ready == nil || ready.Reason != api.ReasonTerminating):
		view.Reason, view.Message = api.ReasonTerminating, fmt.Sprintf("`kubepkg remove %s` finishes the removal", record.Name)
	case ready == nil:
	case ready.ObservedGeneration != 0 && ready.ObservedGeneration < pkg.Generation && !record.Terminating() && !pkg.Spec.Suspend:
		view.Message = "its Package changed and is not applied yet"
	default:
		view.Ready, view.Reason, view.Message = ready.Status == metav1.ConditionTrue, ready.Reason, ready.Message
	}
	return view
}

func (v packageView) status() ui.Cell {
	switch {
	case v.Reason == api.ReasonSucceeded:
		return ui.Cell{Text: "ready", Style: ui.Green}
	case v.Ready:
		return ui.Cell{Text: "ready, rolled back", Style: ui.Green}
	case v.Reason == api.ReasonProgressing || v.Reason == api.ReasonTerminating:
		return ui.Cell{Text: strings.ToLower(v.Reason), Style: ui.Yellow}
	}
	return ui.Cell{Text: v.Reason, Style: ui.Red}
}

func (v packageView) marks() []string {
	var marks []string
	if v.Dependency {
		marks = append(marks, "dependency")
	}
	if v.Held != "" {
		marks = append(marks, "held by "+v.Held)
	}
	if v.Suspended {
		marks = append(marks, "suspended")
	}
	return marks
}

// readRecords reads our own objects alone, which takes fewer rights and requests than all of the state.
func readRecords(ctx context.Context, env *app.Env) (*state.State, error) {
	from, err := env.Store()
	if err != nil {
		return nil, err
	}
	var objects state.Objects
	if err := objects.List(ctx, from); err != nil {
		_, unreachable := from.Cluster.Version(ctx)
		return nil, cmp.Or(unreachable, err)
	}
	return state.New(objects), nil
}

func newListCmd(env *app.Env) *cobra.Command {
	var format app.Format
	var sources app.SourceFlags
	var outdated bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the installed packages",
		Example: "  kubepkg list\n  kubepkg list --outdated -o json",
		GroupID: app.GroupInspect,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			observed, err := readRecords(cmd.Context(), env)
			if err != nil {
				return err
			}
			views := []packageView{}
			for _, record := range observed.Installed() {
				views = append(views, packageViewOf(record))
			}
			if outdated {
				return listOutdated(cmd.Context(), env, &sources, format, views)
			}
			return app.Report(env, format, views, func() { printList(env, views) })
		},
	}
	sources.Add(cmd)
	var sourceFlags []*pflag.Flag
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { sourceFlags = append(sourceFlags, flag) })
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if i := slices.IndexFunc(sourceFlags, func(flag *pflag.Flag) bool { return flag.Changed }); i >= 0 && !outdated {
			return app.Usagef("--%s goes with --outdated: a plain list reads no repository", sourceFlags[i].Name)
		}
		return nil
	}
	app.AddOutput(cmd, &format)
	cmd.Flags().BoolVar(&outdated, "outdated", false, "list only those with a newer version, and what upgrade would take")
	return cmd
}

func printList(env *app.Env, views []packageView) {
	if len(views) == 0 {
		env.Infof("No package is installed.")
		return
	}
	table := ui.NewTable("NAME", "VERSION", "VARIANT", "REVISION", "STATUS", "NOTE")
	for _, v := range views {
		notes, revision := v.marks(), "-"
		if !v.Ready {
			notes = append(notes, firstLine(v.Message))
		}
		if v.Revision > 0 {
			revision = strconv.FormatInt(v.Revision, 10)
		}
		table.Cells(ui.Cell{Text: v.Name}, ui.Cell{Text: cmp.Or(versionText(v.Version), "-")}, ui.Cell{Text: v.Variant},
			ui.Cell{Text: revision}, v.status(), ui.Cell{Text: strings.Join(notes, ", "), Style: ui.Dim})
	}
	table.Print(env.Out)
}

// firstLine shortens a message for a table; `status` shows all of it.
func firstLine(message string) string {
	const limit = 100
	line, _, _ := strings.Cut(message, "\n")
	if runes := []rune(line); len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return line
}

func listOutdated(ctx context.Context, env *app.Env, sources *app.SourceFlags, format app.Format, views []packageView) error {
	engine, done, err := openEngine(ctx, env, sources, true)
	if err != nil {
		return err
	}
	defer done()
	updates, err := engine.Outdated(ctx)
	if err != nil {
		return err
	}
	outdated := []packageView{}
	table := ui.NewTable("NAME", "VERSION", "CONSTRAINT", "WANTED", "LATEST", "NOTE")
	for _, v := range views {
		update, newer := updates[v.Name]
		if !newer {
			continue
		}
		v.Wanted, v.Latest, v.HeldBack = update.Wanted.Version, update.Latest.Version, update.HeldBack
		outdated = append(outdated, v)
		offered := func(candidate resolve.Candidate) string {
			if candidate.Version == v.Version && candidate.Build > 0 {
				return fmt.Sprintf("%s build %d", candidate.Version, candidate.Build)
			}
			return candidate.Version
		}
		table.Row(v.Name, versionText(v.Version), cmp.Or(v.Constraint, "-"), offered(update.Wanted), offered(update.Latest), v.HeldBack)
	}
	return app.Report(env, format, outdated, func() {
		if len(outdated) == 0 {
			env.Infof("Every package is at its newest version.")
			return
		}
		table.Print(env.Out)
	})
}
