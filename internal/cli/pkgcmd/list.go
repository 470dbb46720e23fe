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

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

func newListCmd(env *app.Env) *cobra.Command {
	var format app.Format
	var sources app.SourceFlags
	var outdated bool
	var lockFile string
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the installed packages",
		Example: "  kubepkg list\n  kubepkg list --outdated -o json",
		GroupID: app.GroupInspect,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			observed, releasesRead, err := readWithReleases(cmd.Context(), env)
			if err != nil {
				return err
			}
			views := []packageView{}
			for _, record := range observed.Installed() {
				views = append(views, packageViewOf(record, releasesRead))
			}
			if outdated {
				return listOutdated(cmd.Context(), env, &sources, format, views)
			}
			if lockFile != "" {
				return writeRunningLock(env, observed, lockFile)
			}
			addNotices(cmd.Context(), env, observed, views)
			warnOfBroken(env, observed)
			return app.Report(env, format, views, func() { printList(env, views) })
		},
	}
	sources.Add(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if app.IsSourceFlag(flag) && !outdated {
				err = app.Usagef("--%s goes with --outdated: a plain list reads only the cluster's repositories", flag.Name)
			}
		})
		return err
	}
	app.AddOutput(cmd, &format)
	cmd.Flags().BoolVar(&outdated, "outdated", false, "list only those with a newer version, and what upgrade would take")
	cmd.Flags().StringVar(&lockFile, "write-lock", "", "write the versions that run to a lock `file`, for bundle create --from")
	cmd.MarkFlagsMutuallyExclusive("write-lock", "outdated")
	cmd.MarkFlagsMutuallyExclusive("write-lock", "output")
	return cmd
}

func writeRunningLock(env *app.Env, observed *state.State, path string) error {
	var running []intent.Intent
	for _, record := range observed.Installed() {
		if good := record.LastGood(); good != nil {
			running = append(running, intent.Intent{Package: record.Name, Op: intent.Restore, Record: record, Restores: good})
		}
	}
	lock, err := intent.LockOf(running, nil)
	if err != nil {
		return err
	}
	return writeLock(env, path, lock)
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
	if slices.ContainsFunc(views, func(v packageView) bool { return len(v.Notices) > 0 }) {
		env.Infof("`kubepkg audit` explains the warnings, and how to get rid of them.")
	}
}

func listOutdated(ctx context.Context, env *app.Env, sources *app.SourceFlags, format app.Format, views []packageView) error {
	engine, done, err := openEngine(ctx, env, sources, nil, true)
	if err != nil {
		return err
	}
	defer done()
	updates, err := engine.Outdated(ctx)
	if err != nil {
		return err
	}
	outdated, unknown := []packageView{}, 0
	table := ui.NewTable("NAME", "VERSION", "CONSTRAINT", "WANTED", "LATEST", "NOTE")
	for _, v := range views {
		update, newer := updates[v.Name]
		if !newer {
			continue
		}
		if update.Unknown != "" {
			unknown++
			env.Warn(fmt.Sprintf("could not tell whether %s has a newer version: %s", v.Name, update.Unknown))
			continue
		}
		v.Wanted, v.Latest, v.HeldBack = update.Wanted.Version, update.Latest.Version, update.HeldBack
		outdated = append(outdated, v)
		offered := func(candidate resolve.Candidate) string {
			if candidate.Version == v.Version {
				return api.VersionLabel(candidate.Version, candidate.Build)
			}
			return candidate.Version
		}
		table.Row(v.Name, versionText(v.Version), cmp.Or(v.Constraint, "-"), offered(update.Wanted), offered(update.Latest), v.HeldBack)
	}
	return app.Report(env, format, outdated, func() {
		switch {
		case len(outdated) > 0:
			table.Print(env.Out)
		case len(views) == 0:
			env.Infof("No package is installed.")
		case unknown == 0:
			env.Infof("Every package is at its newest version.")
		case unknown < len(views):
			env.Infof("No newer version was found for the others.")
		}
	})
}

// warnOfBroken tells of the requirements that a failure or an edit has left unmet.
func warnOfBroken(env *app.Env, observed *state.State) {
	graph, err := intent.Graph(observed)
	if err != nil {
		return // A plan reports a source that cannot be read.
	}
	for _, choice := range graph.Choices {
		if choice.Broken != "" {
			env.Warn(choice.Broken)
		}
	}
}
