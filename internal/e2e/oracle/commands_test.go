package oracle

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// helmProgram is the Helm to compare with. The zero value is the one that the other tests use.
type helmProgram struct {
	path   string
	isFour bool
}

// suited gives a step that can be taken now, since earlier ones may have failed.
func (p *pair) suited(s step) step {
	switch {
	case p.halfRemoved:
		return step{verb: remove, flags: []string{"--no-hooks"}}
	case s.verb == byHelm, !p.adopted && p.adoptionRefused:
		return step{edits: s.edits, verb: byHelm, chart: s.chart, settings: s.settings}
	case !p.adopted:
		return step{edits: s.edits, verb: adopt}
	case s.verb == rollback && len(p.rollbackTargets()) > 0, s.verb == remove && len(p.ours.now.records) > 0:
		s.chart, s.settings = nil, nil
		return s
	}
	s.verb = install
	return s
}

// commands fills in the turn's Helm command, and returns that of kubepkg's side.
func (p *pair) commands(t *turn) []string {
	past := p.ours.now.records
	ours := append([]string{string(t.verb), name}, t.flags...)
	switch t.verb {
	case byHelm:
		t.values = p.kept.with(t.settings)
		t.helmArgs = p.helmUpgrade(t, false)
		return t.helmArgs
	case adopt:
		running := past[len(past)-1]
		if good := past.lastGood(); good >= 0 {
			running = past[good]
		}
		t.chart = p.charts[slices.IndexFunc(p.charts, func(c *chart) bool { return c.version == running.Chart.Metadata.Version })]
		t.values = p.given[running.Version]
		t.helmArgs = p.helmUpgrade(t, false)
	case install:
		t.values = p.kept.with(t.settings)
		t.unchanged = p.runs(t.chart.version, t.values)
		t.helmArgs = p.helmUpgrade(t, p.atomic && len(p.goodRevisions()) > 0)
		ours[1] += "@" + t.chart.version
		for _, s := range t.settings {
			ours = append(ours, s.args()...)
		}
	case rollback:
		earlier := p.rollbackTargets()
		target := earlier[t.back%len(earlier)]
		t.target = target.BackendRevision(name)
		t.unchanged = p.runs(target.Spec.Version, p.given[t.target])
		t.helmArgs = []string{"rollback", name, fmt.Sprint(t.target), "--wait", "--wait-for-jobs"}
		ours = append(ours, "--to", fmt.Sprint(target.Spec.Revision), "--force")
	case remove:
		t.helmArgs = []string{"uninstall", name, "--wait"}
	}
	if t.has("--no-hooks") {
		t.helmArgs = append(t.helmArgs, "--no-hooks")
	}
	return ours
}

func (p *pair) helmUpgrade(t *turn, atomic bool) []string {
	p.impatient = p.impatient || t.chart.flaw.takesTimeout()
	// Checking manifests against the server's schema is most of Helm's work, and the charts have no unknown fields.
	args := append([]string{"upgrade", "--install", name, t.chart.archive(), "--reset-values", "--wait", "--wait-for-jobs", "--disable-openapi-validation"}, t.values.args()...)
	if atomic {
		return append(args, "--atomic")
	}
	return args
}

// runs reports whether the newest revision has succeeded with that version and those values.
func (p *pair) runs(version string, v values) bool {
	past := p.ours.now.records
	return len(past) > 0 && past.lastGood() == len(past)-1 && past.newest().Chart.Metadata.Version == version && p.given[past.newest().Version].same(v)
}

// goodRevisions are the package's revisions that succeeded, oldest first.
func (p *pair) goodRevisions() []api.PackageRevision {
	revisions, err := p.Store.Revisions(p.T.Context())
	p.Must(err)
	slices.SortFunc(revisions, func(a, b api.PackageRevision) int { return cmp.Compare(a.Spec.Revision, b.Spec.Revision) })
	return slices.DeleteFunc(revisions, func(r api.PackageRevision) bool { return !r.Good() })
}

func (p *pair) rollbackTargets() []api.PackageRevision {
	newest := p.ours.now.records.newest().Version
	return slices.DeleteFunc(p.goodRevisions(), func(r api.PackageRevision) bool { return r.BackendRevision(name) == newest })
}

func (p *pair) timeout() string {
	if p.impatient {
		return "--timeout=20s"
	}
	return "--timeout=50s"
}

func (p *pair) startHelm(s *side, args []string) *world.Process {
	cmd := p.ToolCommand("helm", slices.Concat(args, []string{"--namespace", s.namespace, p.timeout()})...)
	cmd.Path = cmp.Or(p.helm.path, cmd.Path)
	return p.Launch(cmd)
}

func (p *pair) startKubepkg(args []string) *world.Process {
	return p.Start(append(args, "--yes", p.timeout())...)
}
