// Package inspect looks at what is installed: its health, its drift, and what a later Kubernetes would break.
//
// A package's record goes in, and a report with its secrets hidden comes out. Nothing is written,
// except by Drift.Fix, whose caller must be the cluster's writer.
package inspect

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/diagnosis"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// ComponentHealth is how one component stands now.
type ComponentHealth struct {
	Name    string      `json:"name"`
	Release release.Ref `json:"release"`
	// Status is the release's, or "missing".
	Status   string `json:"status"`
	Revision int    `json:"revision,omitempty"`
	Chart    string `json:"chart,omitempty"`
	Healthy  bool   `json:"healthy"`
	// Problems name each object that is not healthy, and why.
	Problems []string `json:"problems,omitempty"`
	// Warnings are about objects that count as healthy all the same.
	Warnings []string `json:"warnings,omitempty"`
}

// Health looks at the live objects of a package's newest revision. It leaves out the components whose releases the user may not read.
func Health(ctx context.Context, from *store.Store, settings state.Settings, record *state.Record) ([]ComponentHealth, error) {
	latest := record.Latest()
	if latest == nil {
		return nil, nil
	}
	releases, err := observe.Backend(from, settings)
	if err != nil {
		return nil, err
	}
	redactor, definitions := observe.Redactor(ctx, from, settings, record), record.Components(latest)
	components := slices.DeleteFunc(slices.Clone(latest.Spec.Components), func(c api.RevisionComponent) bool { return slices.Contains(record.Unread, c.Namespace) })
	all := make([]ComponentHealth, len(components))
	return all, redactor.Error(kube.Each(components, func(i int, component api.RevisionComponent) error {
		entry := &all[i]
		*entry = ComponentHealth{Name: component.Name, Release: state.RefOf(component), Status: "missing"}
		rel, err := releases.Get(ctx, entry.Release, 0)
		if err != nil || rel == nil {
			return err
		}
		entry.Status, entry.Revision, entry.Chart = string(rel.Status), rel.Revision, rel.ChartName+"-"+rel.ChartVersion
		rules, err := rulesOf(definitions[component.Name])
		if err != nil {
			return err
		}
		findings, err := health.Check(ctx, from.Cluster, rel.Objects, rules)
		secrets := diagnosis.BlankerOf(rel)
		for _, finding := range findings {
			finding.Message = secrets.Text(finding.Message)
			if text := redactor.Text(finding.String()); finding.Warning {
				entry.Warnings = append(entry.Warnings, text)
			} else {
				entry.Problems = append(entry.Problems, text)
			}
		}
		entry.Healthy = rel.Status == release.Deployed && len(entry.Problems) == 0
		return err
	}))
}

// rulesOf takes nil for a component whose source is not on record.
func rulesOf(definition *api.Component) (*health.Rules, error) {
	return health.Compile(cmp.Or(definition, &api.Component{}).Install)
}
