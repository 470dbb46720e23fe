package pkgcmd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install"
	"github.com/kubepkg/kubepkg/internal/install/apply"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

// changer shows a plan, asks, and applies it.
type changer struct {
	env         *app.Env
	yes, diff   bool
	timeout     time.Duration
	concurrency int
	// format, if set, is that of the plan, which is then all that goes to standard output.
	format app.Format
	// exact refuses to plan again when the cluster has changed.
	exact bool
	// dryRun shows the plan and stops, and toApply then says how to go on.
	dryRun  bool
	toApply string
	// onAgreed, if set, is called before the plan that meets the request is applied.
	onAgreed func(*plan.Plan) error
}

func (c *changer) addFlags(cmd *cobra.Command) {
	app.AddYes(cmd, &c.yes)
	c.addRunFlags(cmd)
	addDiff(cmd, &c.diff)
}

func (c *changer) addDryRun(cmd *cobra.Command) {
	c.toApply = "Leave out --dry-run to apply the plan."
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show the plan, and change nothing")
}

func (c *changer) addRunFlags(cmd *cobra.Command) {
	app.AddOutput(cmd, &c.format)
	flags := cmd.Flags()
	flags.DurationVar(&c.timeout, "timeout", 0, "how long each package has to become ready, or to be removed (default its upgrade.timeout, else 10m)")
	flags.IntVar(&c.concurrency, "concurrency", apply.DefaultConcurrency, "how many components to apply at a time, not counting those that wait for readiness")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if c.timeout < 0 || c.concurrency < 1 {
			return app.Usagef("--timeout and --concurrency must be above zero")
		}
		return nil
	}
}

func addDiff(cmd *cobra.Command, diff *bool) {
	cmd.Flags().BoolVar(diff, "diff", false, "show how each object would change")
}

func (c *changer) onWait(holder *lease.Holder) {
	c.env.Infof("Waiting for %s, which holds the cluster's lock...", holder)
}

// meet plans a request and applies it.
func (c *changer) meet(ctx context.Context, sources *app.SourceFlags, named *app.ChartFlags, request intent.Request) error {
	engine, done, err := openEngine(ctx, c.env, sources, named, true)
	if err != nil {
		return err
	}
	defer done()
	_, err = c.run(ctx, engine, func() (*plan.Plan, error) { return engine.Plan(ctx, request) })
	return err
}

// run returns the plan that was applied, or only shown.
func (c *changer) run(ctx context.Context, engine *install.Engine, makePlan func() (*plan.Plan, error)) (*plan.Plan, error) {
	if engine.Timeout, engine.Whole = c.timeout, c.dryRun; c.dryRun {
		return c.preview(ctx, makePlan)
	}
	hasStepped := false
	round := install.Round{Plan: makePlan, OnWait: c.onWait, Apply: func(planned *plan.Plan) error {
		if err := c.review(ctx, planned); err != nil && hasStepped {
			return fmt.Errorf("the earlier steps stay applied; in this one: %w", err)
		} else if err != nil {
			return err
		}
		if c.onAgreed != nil && len(planned.Steps) == 0 {
			if err := c.onAgreed(planned); err != nil {
				return err
			}
		}
		err := c.apply(ctx, engine, planned)
		hasStepped = hasStepped || err == nil
		return err
	}}
	if !c.exact {
		round.OnStale = func(stale *state.StaleError) { c.env.Infof("Planning again: %s.", strings.Join(stale.Changed, "; ")) }
	}
	return engine.Converge(ctx, round)
}

func (c *changer) preview(ctx context.Context, makePlan func() (*plan.Plan, error)) (*plan.Plan, error) {
	planned, err := makePlan()
	if err != nil {
		return nil, err
	}
	if err := show(ctx, c.env, planned, c.format, c.diff); err != nil {
		return nil, err
	}
	if !planned.Empty() {
		c.env.Infof("Nothing was changed. %s", c.toApply)
	}
	return planned, nil
}

// review shows a plan, and asks whether to apply it.
func (c *changer) review(ctx context.Context, planned *plan.Plan) error {
	if err := show(ctx, c.env, planned, c.format, c.diff); err != nil || planned.Empty() {
		return err
	}
	return c.env.Confirm(ctx, c.yes, "Apply this plan?")
}

func (c *changer) apply(ctx context.Context, engine *install.Engine, planned *plan.Plan) error {
	started := time.Now()
	progress := ui.NewProgress(c.env.Err)
	outcomes, err := engine.Apply(ctx, planned, install.ApplyOptions{
		Events: func(event status.Event) {
			switch event.Phase {
			case status.PhaseWorking:
				progress.Update(event.Label, event.Detail)
			case status.PhaseSucceeded:
				progress.Finish(event.Label, ui.Green, "✓", event.Detail)
			case status.PhaseWarning:
				c.env.Warn(event.Label + ": " + event.Detail)
			default:
				progress.Finish(event.Label, ui.Red, "✗", event.Detail)
			}
		},
		Concurrency: c.concurrency, Timeout: c.timeout, OnWait: c.onWait, Warn: c.env.Warn,
		OnHandover: func() { c.env.Infof("The operator applies the plan.") },
	})
	progress.Close()
	if err != nil {
		return err
	}
	out := c.env.Out
	if c.format != "" {
		out = c.env.Err
	}
	printNotes(out, outcomes, c.env.Verbose)
	if summary := summarize(outcomes); summary != "" && outcomes.Err() == nil {
		out.Printf("Done: %s in %s.\n", summary, ui.Elapsed(time.Since(started)))
	} else if summary != "" {
		out.Printf("Partly done: %s.\n", summary)
	} else if !planned.Empty() && outcomes.Err() == nil {
		out.Printf("Done.\n")
	}
	return outcomes.Err()
}

// printNotes leaves out those of later changes, which mostly repeat what the install said.
func printNotes(out *ui.Stream, outcomes apply.Outcomes, all bool) {
	for _, outcome := range outcomes {
		if outcome.Change.Verb() != plan.Install && !all {
			continue
		}
		for _, component := range slices.Sorted(maps.Keys(outcome.Notes)) {
			if notes := strings.Trim(outcome.Notes[component], "\n"); strings.TrimSpace(notes) != "" && outcome.Result == status.Applied {
				out.Printf("%s\n%s\n\n", out.Paint(ui.Bold, "Notes from "+outcome.Change.Label(component)+":"), ui.Indent(ui.Text(notes), "  "))
			}
		}
	}
}

var pastTense = map[plan.Action]string{
	plan.Install: "installed", plan.Adopt: "adopted", plan.Upgrade: "upgraded", plan.Downgrade: "downgraded", plan.Reconfigure: "reconfigured", plan.Remove: "removed",
}

func summarize(outcomes apply.Outcomes) string {
	counts := map[string]int{}
	var order []string
	for _, outcome := range outcomes {
		word := pastTense[outcome.Change.Verb()]
		if outcome.Result == status.Restored {
			word = "rolled back"
		}
		if outcome.Err != nil || word == "" {
			continue
		}
		if counts[word]++; counts[word] == 1 {
			order = append(order, word)
		}
	}
	for i, word := range order {
		order[i] = fmt.Sprintf("%d %s", counts[word], word)
	}
	return strings.Join(order, ", ")
}
