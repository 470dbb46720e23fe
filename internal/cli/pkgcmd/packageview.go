package pkgcmd

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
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
	// Chart is where the chart of a package comes from that was made of one.
	Chart      string `json:"chart,omitempty"`
	Dependency bool   `json:"dependency,omitempty"`
	// Held is user, rollback or lock.
	Held      string `json:"held,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
	// Unread are the namespaces in which its releases could not be checked.
	Unread  []string        `json:"unread,omitempty"`
	Notices []notice.Notice `json:"notices,omitempty"`
	// Wanted, Latest and HeldBack are for --outdated.
	Wanted   string `json:"wanted,omitempty"`
	Latest   string `json:"latest,omitempty"`
	HeldBack string `json:"heldBack,omitempty"`
}

func packageViewOf(record *state.Record, releasesRead bool) packageView {
	pkg := record.Package
	view := packageView{
		Name: record.Name, Version: pkg.Status.Version, Variant: record.RunningVariant(), Revision: pkg.Status.CurrentRevision,
		Constraint: pkg.Spec.Version, Dependency: pkg.IsDependency(), Held: record.Held(), Suspended: pkg.Spec.Suspend, Unread: record.Unread,
	}
	if pkg.IsHeld() {
		view.Held = "user"
	}
	if good := record.LastGood(); good != nil {
		view.Version, view.Variant, view.Revision = good.Spec.Version, cmp.Or(good.Spec.Variant, api.DefaultVariant), good.Spec.Revision
	}
	if source := record.Running(); source != nil {
		view.Repository, view.Chart = source.Labels[api.LabelRepository], chartOf(source)
	}
	ready := status.Current(record, releasesRead)
	view.Ready, view.Reason, view.Message = ready.Status == metav1.ConditionTrue, ready.Reason, ready.Message
	return view
}

func (v packageView) status() ui.Cell {
	switch {
	case v.Reason == api.ReasonSucceeded:
		return ui.Cell{Text: "ready", Style: ui.Green}
	case v.Ready:
		return ui.Cell{Text: "ready, rolled back", Style: ui.Green}
	case v.Reason == api.ReasonUpgradeFailed && v.Revision == 0:
		return ui.Cell{Text: "install failed", Style: ui.Red}
	case v.Reason == api.ReasonProgressing || v.Reason == api.ReasonTerminating:
		return ui.Cell{Text: strings.ToLower(v.Reason), Style: ui.Yellow}
	}
	return ui.Cell{Text: v.Reason, Style: ui.Red}
}

func (v packageView) marks() []string {
	var marks []string
	for _, n := range v.Notices {
		if mark := n.Title(); n.FreeIn == "" {
			marks = append(marks, mark)
		} else {
			marks = append(marks, mark+" → "+n.FreeIn)
		}
	}
	if v.Dependency {
		marks = append(marks, "dependency")
	}
	if v.Held != "" {
		marks = append(marks, "held by "+v.Held)
	}
	if v.Suspended {
		marks = append(marks, "suspended")
	}
	if len(v.Unread) > 0 {
		marks = append(marks, "not checked")
	}
	return marks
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
