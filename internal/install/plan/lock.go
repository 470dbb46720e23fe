package plan

import (
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
)

// Lock gives the solution behind the plan.
func (p *Plan) Lock() (*intent.Lock, error) {
	intents, charts := make([]intent.Intent, len(p.Changes)), map[string]map[string]string{}
	for i, change := range p.Changes {
		intents[i], charts[change.Package] = change.Intent, change.unpinnedCharts()
	}
	for _, left := range p.unread {
		intents, charts[left.Package] = append(intents, left), (&Change{Intent: left}).unpinnedCharts()
	}
	return intent.LockOf(intents, charts)
}

// unpinnedCharts has, by component, the digests of the charts that run afterwards and that their source does not pin.
func (c *Change) unpinnedCharts() map[string]string {
	digests := map[string]string{}
	if latest := c.Record.Latest(); latest != nil && c.Op == intent.Leave {
		components := c.Record.Components(latest)
		for _, recorded := range latest.Spec.Components {
			if component := components[recorded.Name]; component != nil && !pins(&c.Source().Spec, component) {
				digests[recorded.Name] = recorded.ChartDigest
			}
		}
	}
	for _, step := range c.AllSteps() {
		if !pins(&c.Source().Spec, &step.Spec.Component) {
			digests[step.Name()] = step.ChartDigest
		}
	}
	return digests
}

// pins reports whether a source names a component's chart by its digest.
func pins(source *api.PackageSourceSpec, component *api.Component) bool {
	if component.Chart != nil {
		return component.Chart.Digest != ""
	}
	return source.SourceRef != nil && strings.Contains(source.SourceRef.URL, "@sha256:")
}

// checkLocked holds a step's chart to the lock file, if there is one.
func (c *Change) checkLocked(step *Step) error {
	if c.Locked != nil && c.Locked.Charts[step.Name()] == "" && !pins(&c.Source().Spec, &step.Spec.Component) {
		c.Warnf("neither its source nor the lock file pins the chart of %s; give the chart a digest, or write the lock again", step.Name())
	}
	return c.Locked.AdmitChart(step.Name(), step.ChartDigest)
}
