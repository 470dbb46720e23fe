package install

import (
	"context"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/health"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/values"
)

// Redactor knows the secret values that a package's revisions refer to, as far as they can still be read.
func Redactor(ctx context.Context, from *store.Store, settings store.Settings, record *state.Record) *values.Redactor {
	redactor := &values.Redactor{}
	readSecrets(ctx, values.NewResolver(from.Cluster.Typed.CoreV1(), settings.ValuesSecret, redactor), record, record.Latest(), record.LastGood())
	return redactor
}

// readSecrets lets the resolver's redactor learn the secret values of revisions, which may be nil.
func readSecrets(ctx context.Context, resolver *values.Resolver, record *state.Record, revisions ...*api.PackageRevision) {
	// A reference that cannot be read has nothing to hide, and must not keep the others from being read.
	_, _ = resolver.Resolve(ctx, values.Layers{})
	for _, revision := range revisions {
		if revision == nil || revision.Spec.Snapshot == nil {
			continue
		}
		snapshot := revision.Spec.Snapshot
		variant := snapshot.Source.Variant(revision.Spec.Variant)
		for name, component := range Components(record, revision) {
			for _, ref := range snapshot.Package.Components[values.OverrideKey(&snapshot.Package, variant, variant.Component(name))].ValuesFrom {
				one := api.ComponentOverride{ValuesFrom: []api.ValuesReference{ref}}
				_, _ = resolver.Resolve(ctx, values.Layers{SkipPlatform: true, Override: one, Namespace: component.Install.Namespace})
			}
		}
	}
}

// ComponentHealth is how one component stands now.
type ComponentHealth struct {
	Name    string      `json:"name"`
	Release backend.Ref `json:"release"`
	// Status is the release's, or "missing".
	Status   string `json:"status"`
	Revision int    `json:"revision,omitempty"`
	Chart    string `json:"chart,omitempty"`
	Healthy  bool   `json:"healthy"`
	// Problems name each object that is not healthy, and why.
	Problems []string `json:"problems,omitempty"`
}

// Inspect looks at the live objects of a package's newest revision.
func Inspect(ctx context.Context, from *store.Store, observed *state.State, record *state.Record) ([]ComponentHealth, error) {
	latest := record.Latest()
	if latest == nil {
		return nil, nil
	}
	releases, err := Backend(from, observed.Settings)
	if err != nil {
		return nil, err
	}
	redactor, definitions := Redactor(ctx, from, observed.Settings, record), Components(record, latest)
	all := make([]ComponentHealth, len(latest.Spec.Components))
	return all, redactor.Error(kube.Each(latest.Spec.Components, func(i int, component api.RevisionComponent) error {
		entry := &all[i]
		*entry = ComponentHealth{Name: component.Name, Release: state.RefOf(component), Status: "missing"}
		release, err := releases.Get(ctx, entry.Release, 0)
		if err != nil || release == nil {
			return err
		}
		entry.Status, entry.Revision, entry.Chart = string(release.Status), release.Revision, release.ChartName+"-"+release.ChartVersion
		var rules *health.Rules
		if definition := definitions[component.Name]; definition != nil {
			if rules, err = health.Compile(definition.Install); err != nil {
				return err
			}
		}
		findings, err := health.Check(ctx, from.Cluster, release.Objects, rules)
		for _, finding := range findings {
			entry.Problems = append(entry.Problems, redactor.Text(finding.String()))
		}
		entry.Healthy = release.Status == backend.Deployed && len(findings) == 0
		return err
	}))
}
