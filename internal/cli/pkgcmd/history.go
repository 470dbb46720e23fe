package pkgcmd

import (
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
)

// revisionView is the JSON of a revision. Its keys are a contract.
type revisionView struct {
	Revision int64     `json:"revision"`
	Version  string    `json:"version"`
	Phase    api.Phase `json:"phase"`

	Variant      string    `json:"variant,omitempty"`
	Created      time.Time `json:"created"`
	RestoredFrom int64     `json:"restoredFrom,omitempty"`
	Message      string    `json:"message,omitempty"`
}

var phaseStyles = map[api.Phase]ui.Style{api.PhaseApplied: ui.Green, api.PhaseFailed: ui.Red, api.PhaseApplying: ui.Yellow}

func newHistoryCmd(env *app.Env) *cobra.Command {
	var format app.Format
	cmd := &cobra.Command{
		Use:               "history NAME",
		Short:             "List a package's revisions, newest first",
		Example:           "  kubepkg history shop",
		GroupID:           app.GroupInspect,
		Args:              onePackage,
		ValidArgsFunction: env.CompleteInstalled,
		RunE: func(cmd *cobra.Command, args []string) error {
			observed, err := readRecords(cmd.Context(), env)
			if err != nil {
				return err
			}
			record, err := observed.Find(args[0])
			if err != nil {
				return err
			}
			views := []revisionView{}
			table := ui.NewTable("REVISION", "VERSION", "VARIANT", "PHASE", "CREATED", "NOTE")
			for _, revision := range slices.Backward(record.Revisions) {
				v := revisionView{
					Revision: revision.Spec.Revision, Version: revision.Spec.Version, Phase: revision.Status.Phase, Variant: revision.Spec.Variant,
					Created: revision.CreationTimestamp.UTC(), RestoredFrom: revision.Spec.RestoredFrom, Message: revision.Status.Message,
				}
				if v.Phase == "" {
					v.Phase = api.PhaseApplying
				}
				views = append(views, v)
				table.Cells(ui.Cell{Text: strconv.FormatInt(v.Revision, 10)}, ui.Cell{Text: versionText(v.Version)}, ui.Cell{Text: v.Variant},
					ui.Cell{Text: string(v.Phase), Style: phaseStyles[v.Phase]}, ui.Cell{Text: v.Created.Format(time.RFC3339)}, ui.Cell{Text: firstLine(v.Message)})
			}
			return app.Report(env, format, views, func() { table.Print(env.Out) })
		},
	}
	app.AddOutput(cmd, &format)
	return cmd
}
