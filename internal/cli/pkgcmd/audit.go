package pkgcmd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
)

func newAuditCmd(env *app.Env) *cobra.Command {
	var format app.Format
	var flags app.SourceFlags
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List installed versions that are withdrawn or have advisories",
		Long: `Audit asks each package's repository about the version that runs, and names a command that
leads to one that is free of it. It fails if a repository cannot be asked. Your own charts
and hand-written sources have no repository, and are not covered.`,
		Example: "  kubepkg audit\n  kubepkg audit --exit-code -o json",
		GroupID: app.GroupInspect,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			engine, done, err := openEngine(cmd.Context(), env, &flags, nil, true)
			if err != nil {
				return err
			}
			defer done()
			audited, unknown, err := engine.Audit(cmd.Context())
			if err != nil {
				return err
			}
			if err := app.Report(env, format, audited, func() { printAudit(env, audited, len(unknown) == 0, flags.AdHoc()) }); err != nil {
				return err
			}
			var problems []error
			for _, name := range slices.Sorted(maps.Keys(unknown)) {
				problems = append(problems, fmt.Errorf("could not tell about %s: %w", name, unknown[name]))
			}
			if len(problems) == 0 && exitCode && len(audited) > 0 {
				return app.ErrDifferences
			}
			return status.List("some packages could not be audited", problems)
		},
	}
	flags.Add(cmd)
	app.AddOutput(cmd, &format)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with status 3 if anything is found")
	return cmd
}

func printAudit(env *app.Env, audited []intent.Audited, complete, adHoc bool) {
	out := env.Out
	if len(audited) == 0 && complete {
		out.Printf("No installed version is withdrawn, deprecated or under an advisory.\n")
	}
	for i, a := range audited {
		if i > 0 {
			out.Printf("\n")
		}
		out.Printf("%s %s\n", out.Paint(ui.Bold, a.Package), ui.Line(repo.Label(a.Version, a.Build)))
		for _, n := range a.Notices {
			out.Printf("  %s: %s\n", out.Paint(ui.Red, ui.Line(n.Title())), ui.Line(strings.TrimSpace(n.Summary+" "+n.URL)))
			if n.FreeIn != "" {
				out.Printf("    the nearest unaffected version is %s\n", ui.Line(n.FreeIn))
			} else if n.Kind != notice.Deprecated {
				out.Printf("    no unaffected version is available yet\n")
			}
		}
		advice := a.Obstacle
		if a.Command != "" {
			if advice = "run `" + a.Command + "`"; adHoc {
				advice += ", with the same --repo or --bundle"
			}
		}
		if advice != "" {
			out.Printf("  %s %s\n", out.Paint(ui.Cyan, "hint:"), ui.Line(out.Advice(advice)))
		}
	}
}

// noticePatience is short, since a list must stay quick while a repository is down.
const noticePatience = 3 * time.Second

// addNotices gives the views what the cluster's repositories say of them. The views are those of the installed packages, in order.
func addNotices(ctx context.Context, env *app.Env, observed *state.State, views []packageView) {
	ctx, cancel := context.WithTimeout(ctx, noticePatience)
	defer cancel()
	set, err := env.Sources(ctx, &app.SourceFlags{}, true, func(o *sources.Options) { o.Warn = nil })
	if err != nil {
		return
	}
	defer set.Close()
	var unknown []string
	for i, record := range observed.Installed() {
		_, views[i].Notices, err = intent.NoticesOf(ctx, intent.Input{Publication: set.Publication}, record)
		if err != nil && !errors.Is(err, sources.ErrOriginAway) && !apierrors.IsForbidden(err) {
			unknown = append(unknown, record.Name)
		}
	}
	if len(unknown) > 0 {
		env.Warn(fmt.Sprintf("could not tell whether there are advisories for %s; `kubepkg audit` says why", ui.Some(unknown, few)))
	}
}
