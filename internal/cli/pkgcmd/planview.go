package pkgcmd

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/plan/diff"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
)

// planView is the JSON of a plan. Its keys are a contract.
type planView struct {
	Changes  []changeView  `json:"changes"`
	Warnings []string      `json:"warnings"`
	Diff     *diff.Summary `json:"diffSummary,omitempty"`
	// Steps are set if the request takes several plans. FirstStep says that the changes are only those of the first.
	Steps     []intent.Step `json:"steps,omitempty"`
	FirstStep bool          `json:"firstStep,omitempty"`
	// Unchecked says what diff could not check.
	Unchecked []string `json:"unchecked,omitempty"`
}

type changeView struct {
	Package    string      `json:"package"`
	Action     plan.Action `json:"action"`
	From       string      `json:"from"`
	To         string      `json:"to"`
	Build      int32       `json:"build"`
	Variant    string      `json:"variant"`
	Repository string      `json:"repository"`
	Reason     string      `json:"reason"`

	// Chart is where the chart of a package comes from that was made of one.
	Chart        string               `json:"chart,omitempty"`
	Unsigned     bool                 `json:"unsigned,omitempty"`
	RollbackSafe bool                 `json:"rollbackSafe,omitempty"`
	HeldBack     string               `json:"heldBack,omitempty"`
	Notices      []notice.Notice      `json:"notices,omitempty"`
	Notes        []notice.ReleaseNote `json:"releaseNotes,omitempty"`
	Alternatives []string             `json:"alternatives,omitempty"`
	Hooks        []string             `json:"hooks,omitempty"`
	CRDs         []string             `json:"crds,omitempty"`
	Permissions  *api.Permissions     `json:"permissions,omitempty"`
	Access       plan.Access          `json:"access,omitzero"`
	Diff         []diff.Object        `json:"diff,omitempty"`
	impactView

	change *plan.Change
}

// show prints a plan and its warnings, or returns its problems.
func show(ctx context.Context, env *app.Env, planned *plan.Plan, format app.Format, withDiff bool) error {
	view, err := planViewOf(ctx, env, planned, withDiff)
	if err != nil {
		return err
	}
	return app.Report(env, format, view, func() {
		planPrinter{out: env.Out, verbose: env.Verbose}.print(planned, view)
		for _, warning := range view.Warnings {
			env.Warn(warning)
		}
		for _, limit := range view.Unchecked {
			env.Warn("not checked: " + limit)
		}
	})
}

// planViewOf returns a plan's problems, if it has any, and then prints its warnings.
func planViewOf(ctx context.Context, env *app.Env, planned *plan.Plan, withDiff bool) (planView, error) {
	view := planView{Changes: []changeView{}, Warnings: append([]string{}, planned.AllWarnings()...), Steps: planned.Steps, FirstStep: planned.Goal != nil, Unchecked: planned.Unchecked}
	if err := planned.Err(); err != nil {
		for _, warning := range view.Warnings {
			env.Warn(warning)
		}
		return view, err
	}
	for _, change := range planned.Changes {
		entry := viewOf(change)
		entry.impactView = impactOf(change, planned.Redactor)
		view.Changes = append(view.Changes, entry)
	}
	if !withDiff {
		return view, nil
	}
	diffs, err := planned.Diffs(ctx)
	if err != nil {
		return view, err
	}
	for i := range diffs {
		view.Changes[i].Diff = diffs[i]
	}
	view.Diff = new(diff.Summarize(slices.Concat(diffs...)))
	return view, nil
}

func viewOf(change *plan.Change) changeView {
	view := changeView{
		Package: change.Package, Action: change.Action, From: change.From(), Variant: change.Variant(), Reason: change.Reason,
		HeldBack: change.HeldBack, Notices: change.Notices, Notes: change.Notes, Alternatives: change.Alternatives, Access: change.Access, change: change,
	}
	source := change.Source()
	if source == nil {
		if running := change.Record.Running(); running != nil {
			view.From, view.Repository = cmp.Or(view.From, running.Spec.VersionOrUnversioned()), running.Labels[api.LabelRepository]
			view.Chart = chartOf(running)
		}
		for _, owned := range change.LeftCRDs {
			view.CRDs = append(view.CRDs, owned.Name)
		}
		return view
	}
	view.To, view.Build, view.Repository = source.Spec.VersionOrUnversioned(), source.Spec.Build, source.Labels[api.LabelRepository]
	view.Unsigned, view.Chart = source.IsUnsigned(), chartOf(source)
	view.RollbackSafe, view.Permissions = source.Spec.RollbackSafe(), source.Spec.Permissions
	view.CRDs = slices.Clone(source.Spec.CRDs)
	for _, step := range change.Steps {
		if step.Rendered != nil {
			view.CRDs = slices.Concat(view.CRDs, object.CRDNames(step.Rendered.CRDs), object.CRDNames(step.Rendered.Objects))
		}
	}
	slices.Sort(view.CRDs)
	view.CRDs = slices.Compact(view.CRDs)
	for _, hook := range change.Hooks {
		if !hook.Unchanged {
			view.Hooks = append(view.Hooks, hook.Name())
		}
	}
	return view
}

func chartOf(source *api.PackageSource) string {
	if source.OwnChart() == nil {
		return ""
	}
	return source.ChartLocation()
}
